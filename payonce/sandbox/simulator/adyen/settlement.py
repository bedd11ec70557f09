"""The one place where money moves: a row of the open batch for Adyen's side, and a movement for the tests."""

from datetime import datetime

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.adyen import errors, methods, notifications, objects
from payonce.sandbox.simulator.adyen.notifications import ZONE
from payonce.sandbox.simulator.records import ControlError, Json, Movement, MovementKind, Payout
from payonce.sandbox.simulator.wire import Reply

PREFIX = "/reports/download/"
COMPANY = "SandboxCompany"
DEFAULT_MERCHANT = "SandboxMerchant"

NO_DECIMALS = "CVE DJF GNF IDR JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
THREE_DECIMALS = "BHD IQD JOD KWD LYD OMR TND"
UNITS = books.Units(
    exponents=dict.fromkeys(NO_DECIMALS.split(), 0) | dict.fromkeys(THREE_DECIMALS.split(), 3),
    whole=frozenset({"CLP", "ISK"}),
)

# What a row of each type is to the tests, and which way its money goes.
MOVEMENTS: dict[str, tuple[MovementKind, int]] = {
    "Settled": ("capture", +1),
    "CaptureFailed": ("capture_failure", -1),
    "Refunded": ("refund", -1),
    "RefundFailed": ("refund_failure", +1),
    "RefundedReversed": ("refund_failure", +1),
    "Chargeback": ("dispute", -1),
    "ChargebackReversed": ("dispute_reversal", +1),
    "SecondChargeback": ("dispute", -1),
}
COLUMNS = (
    "Company Account",
    "Merchant Account",
    "Psp Reference",
    "Merchant Reference",
    "Payment Method",
    "Creation Date",
    "TimeZone",
    "Type",
    "Modification Reference",
    "Gross Currency",
    "Gross Debit (GC)",
    "Gross Credit (GC)",
    "Exchange Rate",
    "Net Currency",
    "Net Debit (NC)",
    "Net Credit (NC)",
    "Commission (NC)",
    "Markup (NC)",
    "Scheme Fees (NC)",
    "Interchange (NC)",
    "Payment Method Variant",
    "Modification Merchant Reference",
    "Batch Number",
    *(f"Reserved{number}" for number in range(4, 11)),
)


def move(account: Account, row_type: str, payment: Json, part: Json, name: str) -> None:
    """Book the amount of a capture, a refund or a dispute. `name` is the movement's reference."""
    kind, sign = MOVEMENTS[row_type]
    amount, currency = sign * part["amount"], payment["currency"]
    settled = UNITS.settle(account, amount, currency)
    fee = UNITS.fee(kind, settled)
    columns = {
        "Merchant Account": payment["merchant_account"],
        "Psp Reference": payment["id"],
        "Merchant Reference": payment["reference"],
        "Payment Method": methods.brand_of(payment),
        "Modification Reference": part["id"],
        "Modification Merchant Reference": part.get("reference") or ("<auto>" if kind == "capture" else None),
        "Gross Currency": currency,
        f"Gross {_side(amount)} (GC)": _decimal(amount, currency),
        "Exchange Rate": f"{settled.rate:f}" if settled.rate else "1",
        "Commission (NC)": _decimal(fee, settled.currency) if fee else None,
    }
    _book(account, row_type, settled.amount - fee, settled.currency, columns)
    account.record(
        Movement(
            kind=kind,
            reference=name,
            payment_reference=payment["id"],
            amount=amount,
            currency=currency,
            metadata={"payonce_payment": payment["reference"]},
            created=account.now(),
        )
    )


def account_fee(account: Account, amount: int, currency: str) -> None:
    books.check_amount(amount)
    label = f"Transaction Fees {datetime.fromtimestamp(account.now(), ZONE):%B %Y}"
    _book(account, "Fee", -amount, books.currency_code(currency), {"Modification Reference": label})


def balance_line(account: Account, category: str, amount: int, currency: str) -> None:
    books.check_amount(amount, signed=True)
    _book(account, category, amount, books.currency_code(currency), {})


def payout(account: Account) -> dict[str, int]:
    """Close the batch at zero: what is left is paid out, and a debt is carried into the next."""
    number, held = _open_batch(account), books.balance(account)
    paid = {currency: amount for currency, amount in held.items() if amount > 0}
    owed = {currency: amount for currency, amount in held.items() if amount < 0}
    for currency, amount in paid.items():
        label = f"TX{objects.new_reference()}XT batch {number}, {_merchant(account)}"
        _book(account, "MerchantPayout", -amount, currency, {"Modification Reference": label})
        account.pay_out(Payout(label, amount, currency, "Adyen N.V.", label))
    for currency, amount in owed.items():
        _carry(account, -amount, currency, f"to batch {number + 1}")

    file_name = f"settlement_detail_report_batch_{number}.csv"
    path = f"{PREFIX}MerchantAccount/{_merchant(account)}/{file_name}"
    account.tables["batches"].put(path, {"number": number, "closed": account.now()})
    for currency, amount in owed.items():
        _carry(account, amount, currency, f"from batch {number}")

    item = {
        "amount": {"currency": "EUR", "value": 0},
        "merchantAccountCode": _merchant(account),
        "merchantReference": "",
        "pspReference": file_name,
        "reason": account.site.url + path,
    }
    notifications.send(account, "REPORT_AVAILABLE", item)
    return paid


def report(account: Account, format: str = "balance", first: float | None = None, last: float | None = None) -> str:
    """The batches that were closed in the period."""
    if format not in ("balance", "payout"):
        raise ControlError(f"Adyen has no {format!r} report; balance and payout both give the settlement details")
    batches = account.tables["batches"].rows.values()
    return _csv(account, {each["number"] for each in batches if books.within(each["closed"], first, last)})


def download(account: Account, path: str) -> Reply:
    batch = account.tables["batches"].rows.get(path)
    if batch is None:
        return errors.refusal(404)
    return Reply(200, _csv(account, {batch["number"]}), {"Content-Type": "text/csv; charset=utf-8"})


def _csv(account: Account, numbers: set[int]) -> str:
    return books.as_csv(
        COLUMNS, (row for row in account.tables["rows"].rows.values() if row["Batch Number"] in numbers)
    )


def _carry(account: Account, amount: int, currency: str, where: str) -> None:
    word = "Balancetransfer"
    columns = {"Modification Reference": word, "Modification Merchant Reference": f"{word} {where}"}
    _book(account, word, amount, currency, columns)


def _book(account: Account, row_type: str, net: int, currency: str, columns: Json) -> None:
    books.add_to_balance(account, net, currency)
    row = {
        "Company Account": COMPANY,
        "Merchant Account": _merchant(account),
        "Creation Date": books.timestamp(account.now(), ZONE),
        "TimeZone": ZONE.tzname(None),
        "Type": row_type,
        "Net Currency": currency,
        f"Net {_side(net)} (NC)": _decimal(net, currency),
        "Batch Number": _open_batch(account),
    }
    account.tables["rows"].append(row | columns)


def _open_batch(account: Account) -> int:
    return len(account.tables["batches"].rows) + 1


def _merchant(account: Account) -> str:
    return str(account.settings.rows.get("merchant_account", DEFAULT_MERCHANT))


def _side(amount: int) -> str:
    return "Debit" if amount < 0 else "Credit"


def _decimal(amount: int, currency: str) -> str:
    """Unsigned, and without trailing zeros: 26.2, 75."""
    text = UNITS.major(abs(amount), currency)
    return text.rstrip("0").rstrip(".") if "." in text else text
