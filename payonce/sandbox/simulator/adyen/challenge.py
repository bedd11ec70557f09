"""The redirect to the shopper's bank and back."""

from payonce.sandbox.simulator import bank
from payonce.sandbox.simulator.account import Accounts
from payonce.sandbox.simulator.adyen import objects, payments
from payonce.sandbox.simulator.wire import Reply, Request

PREFIX = payments.CHALLENGE_PREFIX


def page(accounts: Accounts, request: Request) -> Reply:
    account_id, _, name = request.path.removeprefix(PREFIX).partition("/")
    account = accounts.find(account_id)
    if account is None:
        return bank.GONE
    with account.transaction():
        payment = objects.named(account, "page", name)
        if payment is None or payment["status"] != "challenged":
            return bank.GONE
        if (approved := bank.approved(request)) is None:
            return bank.QUESTION
        result = payments.authenticate(account, payment["id"], succeed=approved)
        return bank.send_back(payment["return_url"], {"redirectResult": result})
