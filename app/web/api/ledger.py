"""Routes for the ledger."""

from flask import Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app import ledger
from app.fields import CurrencyCode
from app.web.api import common
from app.web.api.common import Parameters, merchant_id, read

api = common.blueprint("ledger")


class ByCode(Parameters):
    code: str


class BalanceQuery(Parameters):
    currency: CurrencyCode


class Balance(BaseModel):
    account: str
    currency: str
    balance: int = Field(description="Positive on the account's normal side.")


@api.get("/accounts/<code>/balance", responses={200: Balance})
def get_balance(path: ByCode, query: BalanceQuery) -> Response:
    """An account's balance"""

    def balance(conn: Connection) -> Balance:
        amount = ledger.balance(conn, merchant_id(), path.code, query.currency)
        return Balance(account=path.code, currency=query.currency, balance=amount)

    return read(balance)
