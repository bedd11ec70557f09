"""Orders. Approval moves no money: the merchant then captures or authorizes, once. Nothing cancels an order."""

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.cards import CARDS, STOLEN
from payonce.sandbox.simulator.paypal import (
    authorizations,
    captures,
    events,
    fields,
    money,
    objects,
    settings,
    vault,
    views,
)
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.paypal.vault import WALLET
from payonce.sandbox.simulator.records import Json

LIFE_SECONDS = 3 * 3600  # for the buyer to approve, and as long again for the merchant to finish
UNIT = "/purchase_units/0"
LONGEST = {"reference_id": 256, "description": 127, "custom_id": 127, "invoice_id": 127, "soft_descriptor": 22}
OPEN = ("CREATED", "PAYER_ACTION_REQUIRED", "APPROVED")


def create(account: Account, body: Json) -> Json:
    intent = fields.choice(body, "/intent", ("CAPTURE", "AUTHORIZE"))
    if len(fields.read(body, "/purchase_units", list, required=True)) > 1:
        raise Refused("INVALID_PARAMETER_VALUE", "/purchase_units")
    if body.get("processing_instruction", "NO_INSTRUCTION") != "NO_INSTRUCTION":
        raise Refused("UNSUPPORTED_PROCESSING_INSTRUCTION")
    amount, currency = money.read(body, f"{UNIT}/amount")
    order = objects.new(
        account,
        "order",
        intent=intent,
        status="PAYER_ACTION_REQUIRED" if "payment_source" in body else "CREATED",
        amount=amount,
        currency=currency,
        expires_at=account.now() + LIFE_SECONDS,
        parts=[],
        **{name: fields.text(body, f"{UNIT}/{name}", longest) for name, longest in LONGEST.items()},
    )
    order |= fields.ways_back(body, "/application_context") | _read_source(account, body)
    if order.get("vault_id"):
        try:
            return _complete(account, order)
        except Refused as refusal:
            if refusal.issue != "PAYER_ACTION_REQUIRED":
                raise
    elif order.get("save_for"):
        for name in ("return_url", "cancel_url"):
            if name not in order:
                raise Refused(f"{name.upper()}_REQUIRED")
    return objects.save(account, order)


def capture(account: Account, body: Json, order_id: str) -> Json:
    return _finish(account, body, find(account, order_id), "CAPTURE")


def authorize(account: Account, body: Json, order_id: str) -> Json:
    return _finish(account, body, find(account, order_id), "AUTHORIZE")


def find(account: Account, order_id: str) -> Json:
    """An expired order cannot be told from one that never was."""
    order = apply_deadlines(account, objects.find(account, "order", order_id))
    is_forgotten = account.now() >= order["expires_at"] and not settings.is_on(account, "old_orders")
    if order["status"] == "EXPIRED" or is_forgotten:
        raise Refused("INVALID_RESOURCE_ID", "order_id")
    return order


def apply_deadlines(account: Account, order: Json) -> Json:
    if order["status"] in OPEN and account.now() >= order["expires_at"]:
        if order["status"] == "APPROVED":
            unit = views.present({name: order[name] for name in ("reference_id", "custom_id", "invoice_id")})
            resource = {"order_id": order["id"], "purchase_units": [unit]}
            events.announce(account, "CHECKOUT.PAYMENT-APPROVAL.REVERSED", order, resource)
        objects.save(account, order, status="EXPIRED")
    for hold in objects.parts(account, order, "authorization"):
        authorizations.find(account, hold["id"])
    return order


def approve(account: Account, order: Json, funding: str) -> None:
    expires_at = account.now() + LIFE_SECONDS
    objects.save(account, order, status="APPROVED", funding=funding, declined=False, expires_at=expires_at)
    events.announce(account, "CHECKOUT.ORDER.APPROVED", order)


def pay(account: Account, order: Json) -> Json:
    """The order is COMPLETED whatever becomes of its capture or its authorization."""
    card = CARDS[order["funding"]]
    objects.save(account, order, status="COMPLETED")
    if not card.decline:
        objects.use_invoice(account, "order", order["invoice_id"])
        if order.get("save_for"):
            saved = objects.get(account, "payment_token", order.get("vault_id", ""))
            token = saved or vault.store(account, order, order["save_for"], order["id"])
            objects.save(account, order, saved_as=token["id"])
    if order["intent"] == "CAPTURE":
        status = "DECLINED" if card.decline else "PENDING" if card.stays_processing else "COMPLETED"
        captures.start(account, order, status, final=True)
    else:
        status = "DENIED" if card.decline else "PENDING" if card.stays_processing else "CREATED"
        authorizations.start(account, order, status)
    return order


def _read_source(account: Account, body: Json) -> Json:
    """What a request's `payment_source` adds to an order. Only the PayPal wallet is simulated."""
    if "payment_source" not in body:
        return {}
    fields.read(body, WALLET, dict, required=True)
    source = fields.ways_back(body, f"{WALLET}/experience_context")
    if vault_id := fields.text(body, f"{WALLET}/vault_id", 255):
        source |= {"vault_id": vault_id, "funding": vault.funding_of(account, vault_id)}
    if fields.read(body, f"{WALLET}/attributes/vault", dict) is not None:
        fields.choice(body, f"{WALLET}/attributes/vault/store_in_vault", ["ON_SUCCESS"])
        fields.choice(body, f"{WALLET}/attributes/vault/usage_type", vault.USAGE_TYPES)
        source["save_for"] = vault.read_customer(body, f"{WALLET}/attributes/customer")
        source["own_token"] = fields.read(body, f"{WALLET}/attributes/vault/permit_multiple_payment_tokens", bool)
    return source


def _finish(account: Account, body: Json, order: Json, intent: str) -> Json:
    if order["intent"] != intent:
        raise Refused("ACTION_DOES_NOT_MATCH_INTENT")
    if order["status"] == "COMPLETED":
        raise Refused(f"ORDER_ALREADY_{intent}D")
    # What the buyer approved stands, whatever source the request names.
    if order["status"] != "APPROVED":
        source = _read_source(account, body)
        if "vault_id" not in source:
            raise Refused("ORDER_NOT_APPROVED")
        objects.save(account, order, **source)
    return _complete(account, order)


def _complete(account: Account, order: Json) -> Json:
    card = CARDS[order["funding"]]
    objects.check_invoice(account, "order", order["invoice_id"])
    if card.challenges and not (order.get("challenged") and order["status"] == "APPROVED"):
        objects.save(account, order, status="PAYER_ACTION_REQUIRED", challenged=True)
        raise Refused("PAYER_ACTION_REQUIRED", links=[views.page_link(account, order, "payer-action")])
    if card.decline is STOLEN:
        raise Refused("TRANSACTION_REFUSED")
    if card.decline and not card.declines_in_capture:
        # Nothing that the API shows of the order changes, and no webhook is sent.
        if order["status"] == "APPROVED":
            objects.save(account, order, declined=True)
        links = [views.page_link(account, order, "redirect")] if order["status"] == "APPROVED" else []
        raise Refused("INSTRUMENT_DECLINED", links=links)
    return pay(account, order)
