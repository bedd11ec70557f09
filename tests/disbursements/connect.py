"""Sellers who are paid by Stripe Connect."""

from app.disbursements import guard, intake
from app.disbursements.requests import DisbursementRequest
from app.disbursements.rules import turns
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring
from tests.disbursements.sellers import disburse, shown

WALLET = "seller:7"


def by_connect(wallet=WALLET, connected_account="acct_7", currency="USD"):
    """The request for a destination."""
    return {"account": wallet, "currency": currency, "type": "stripe_connect", "connected_account": connected_account}


def seller_by_connect(shop, wallet=WALLET):
    """The wallet has 1000 of a sale of 5000. Returns the destination's id."""
    shop.pay(amount=5000, splits=[{"account": wallet, "amount": 1000}])
    return shop.ok("/v1/destinations", by_connect(wallet))["id"]


def pay_seller(shop, destination, **fields):
    disbursement_id = disburse(shop, destination, **fields)
    shop.world.settle()
    return shown(shop, disbursement_id)


def transfers(shop):
    """From the provider's own record."""
    return [movement for movement in shop.provider.movements() if movement.kind == "transfer"]


def transferred(shop):
    return [-movement.amount for movement in transfers(shop)]


def send_and_lose(shop, disbursement_id=None, *, destination=None):
    """Make a transfer that the database forgets, as after a restore. With a destination, it forgets the request too."""
    with shop.world.engine.connect() as conn:
        if destination:
            disbursement_id = intake.create(
                conn, shop.id, DisbursementRequest(destination=destination), actor="test"
            ).id
        record = guard.read(conn, [disbursement_id])[disbursement_id]
        order = turns.order_of(record, provider_accounts.installation_id(conn))
    adapter = Keyring(shop.world.settings).adapter(shop.account)
    return adapter.send(adapter.build_request(order), record.operation.id).reference


def days_pass(shop, days):
    """Enough for the provider to forget its keys, and for the sweep to ask again."""
    shop.provider.advance(days * 86400)
    shop.world.age(days * 86400)
    shop.world.sweep()
    shop.world.settle()


def resolve(shop, kind, action, *options):
    [[case_id]] = shop.world.sql("SELECT id FROM cases WHERE status = 'open' AND kind = :kind", kind=kind)
    return shop.world.cli("cases", "resolve", case_id, "--action", action, "--reason", "Checked", *options)


def mark(shop, disbursement_id, word):
    return shop.world.cli("disbursements", "mark", disbursement_id, "--as", word, "--reason", "Checked")


def lose_the_answer(shop, disbursement_id, fault="lost_reply"):
    """The transfer is sent, and nothing can be learnt of it until the faults are cleared."""
    shop.provider.inject("transfer", fault, None)
    shop.provider.inject("lookup", "503", None)
    shop.world.work()
    assert shown(shop, disbursement_id)["status"] == "pending"
