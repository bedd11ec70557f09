"""Transaction Search, which runs hours behind the account."""

import math
from datetime import datetime
from urllib.parse import urlencode

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import activity, errors, money, objects, settings, views
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.records import Json
from payonce.sandbox.simulator.wire import Reply, json_reply

PATH = "/v1/reporting/transactions"
HOUR = 3600
LONGEST_SECONDS = 31 * 24 * HOUR
OLDEST_SECONDS = 3 * 365 * 24 * HOUR
MOST_ROWS = 10_000
LARGEST_PAGE = 500
FILTERS = {
    "transaction_id": "transaction_id",
    "transaction_type": "transaction_event_code",
    "transaction_status": "transaction_status",
}


def transactions(account: Account, query: Json) -> Reply:
    if not settings.is_on(account, "transaction_search"):
        return errors.error(403)
    start, end, refreshed = _date(query, "start_date"), _date(query, "end_date"), _refreshed(account)
    page, size = _number(query, "page", 1, 2**31 - 1), _number(query, "page_size", 100, LARGEST_PAGE)
    if not 0 <= end - start <= LONGEST_SECONDS:
        raise Refused("INVALID_PARAMETER_VALUE", "end_date")
    if start < account.now() - OLDEST_SECONDS:
        raise Refused("INVALID_PARAMETER_VALUE", "start_date")
    if start > refreshed:
        # Clients know this case by its message alone.
        return errors.error(404, name="INVALID_REQUEST", message="Data for the given start date is not available.")

    end, with_memos = min(end, refreshed), query.get("balance_affecting_records_only") == "N"
    found = [_info(account, row) for row in activity.rows(account, start, end) if with_memos or not row["memo"]]
    found = [info for info in found if all(query.get(name) in (None, info[field]) for name, field in FILTERS.items())]
    if len(found) > MOST_ROWS:
        return errors.error(400, name="RESULTSET_TOO_LARGE", message="Ask for a shorter period.")
    pages = math.ceil(len(found) / size)
    links = {"self": page} | ({"next": page + 1, "last": pages} if page < pages else {})
    answer = {
        "transaction_details": [{"transaction_info": info} for info in found[(page - 1) * size : page * size]],
        "account_number": views.PAYEE["merchant_id"],
        "start_date": _time(start),
        "end_date": _time(end),
        "last_refreshed_datetime": _time(refreshed),
        "page": page,
        "total_items": len(found),
        "total_pages": pages,
        "links": [
            {"href": f"{account.site.url}{PATH}?{urlencode(query | {'page': number})}", "rel": rel, "method": "GET"}
            for rel, number in links.items()
        ],
    }
    return json_reply(200, answer)


def balances(account: Account, query: Json) -> Reply:
    if not settings.is_on(account, "transaction_search"):
        return errors.error(403)
    refreshed = _refreshed(account)
    as_of = min(_date(query, "as_of_time"), refreshed) if "as_of_time" in query else refreshed
    held = {row["currency"]: row["balance"] for row in activity.rows(account, None, as_of)}
    answer = {
        "balances": [{"currency": each, "total_balance": money.write(amount, each)} for each, amount in held.items()],
        "account_id": views.PAYEE["merchant_id"],
        "as_of_time": views.time(as_of),
        "last_refresh_time": views.time(refreshed),
    }
    return json_reply(200, answer)


def _refreshed(account: Account) -> int:
    now = account.now()
    return now - now % HOUR - 2 * HOUR if settings.is_on(account, "report_lag") else now


def _info(account: Account, row: Json) -> Json:
    capture = None if row["memo"] else objects.get(account, "capture", row["id"])
    info = {
        "transaction_id": row["id"],
        "paypal_reference_id": row["reference"],
        "paypal_reference_id_type": "TXN" if row["reference"] else None,
        "transaction_event_code": row["code"],
        "transaction_initiation_date": _time(row["at"]),
        "transaction_updated_date": _time(row["at"]),
        "transaction_amount": money.write(row["amount"], row["currency"]),
        "fee_amount": money.write(-row["fee"], row["currency"]) if row["fee"] else None,
        # A payment's own row changes once all of it has gone back, and still counts.
        "transaction_status": "V" if capture and capture["status"] == "REFUNDED" else row["status"],
        "ending_balance": money.write(row["balance"], row["currency"]),
        "available_balance": money.write(row["balance"], row["currency"]),
        "invoice_id": row["invoice_id"],
        "custom_field": row["custom_id"],
    }
    return views.present(info)


def _time(seconds: int) -> str:
    """This API writes its offset without a colon, against its own specification."""
    return views.time(seconds).replace("Z", "+0000")


def _date(query: Json, name: str) -> int:
    if name not in query:
        raise Refused("MISSING_REQUIRED_PARAMETER", name)
    try:
        date = datetime.fromisoformat(query[name])
    except ValueError:
        raise Refused("INVALID_PARAMETER_SYNTAX", name) from None
    if date.tzinfo is None:
        raise Refused("INVALID_PARAMETER_SYNTAX", name)
    return int(date.timestamp())


def _number(query: Json, name: str, default: int, largest: int) -> int:
    text = query.get(name, str(default))
    if not (text.isdecimal() and len(text) <= 10 and 1 <= int(text) <= largest):
        raise Refused("INVALID_PARAMETER_VALUE", name)
    return int(text)
