"""Sellers with money, and places to pay them."""

OUR_IBAN, SELLERS_IBAN = "DE89370400440532013000", "NL91ABNA0417164300"
IN_PROGRESS = "liability:disbursements_in_progress"


def add_bank(shop, name="main", currency="EUR", iban=OUR_IBAN):
    details = ["--iban", iban, "--holder", "Market GmbH"] if iban else []
    return shop.world.cli("banks", "add", name, "--merchant", shop.id, "--currency", currency, *details, "--json").json[
        "id"
    ]


def earn(shop, wallet, amount, currency="EUR"):
    shop.ok("/v1/transfers", {"from": "bank", "to": wallet, "amount": amount, "currency": currency})


def by_bank(wallet, **fields):
    """The request for a destination."""
    place = {"type": "sepa", "bank": "main", "iban": SELLERS_IBAN, "name": "Seller BV"}
    return {"account": wallet, "currency": "EUR", **place, **fields}


def seller_by_bank(shop, wallet="seller:7", amount=1000, **fields):
    """Returns the destination's id."""
    earn(shop, wallet, amount)
    return shop.ok("/v1/destinations", by_bank(wallet, **fields))["id"]


def disburse(shop, destination, **fields):
    return shop.ok("/v1/disbursements", {"destination": destination, **fields})["id"]


def shown(shop, disbursement_id):
    return shop.get(f"/v1/disbursements/{disbursement_id}").json


def make_file(shop, bank_id, *options):
    return shop.world.cli("disbursements", "file", "--bank", bank_id, *options, "--json").json
