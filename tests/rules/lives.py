"""The lives that a payment can have, and what each provider says during one.

A life is played once, in order, through the real adapter against the simulator. That gives its replies and
webhooks as facts, and the provider's own record of the money.
"""

from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, product

from app.operations.model import Status
from app.operations.planning import Call, Turn
from app.payments.requests import CaptureRequest, RefundRequest
from app.payments.rules.inputs import Cancel
from app.providers import ADAPTERS
from app.providers.contract import Credentials, Kind
from app.providers.facts import Prompt, ProviderFact, Reported
from payonce.sandbox.simulator import Control
from tests.rules.records import accepted, after, numbered, step
from tests.world import HOSTED, sandbox_account

SPLIT = {"splits": [{"account": "seller:1", "amount": 700}], "platform_fee": {"basis_points": 333}}
FINAL_CAUSE = "The capture has expired."


@dataclass(frozen=True)
class Ask:
    """The merchant's request. The life goes on once the rules accept it."""

    request: object


@dataclass(frozen=True)
class Send:
    kind: Kind
    may_be_overtaken: bool = False  # By news that ends the operation before it is sent.


@dataclass(frozen=True)
class Read:
    """A look-up for the operation of this kind, if it is still open. The reply may be stale when it comes."""

    kind: Kind
    may_be_overtaken = True


@dataclass(frozen=True)
class Until:
    """The life goes on once we know this much."""

    state: str

    def is_reached(self, record):
        if self.state == "a charge was refused":
            return any(each.status is Status.FAILED for each in record.operations)
        return record.payment.state == self.state


@dataclass(frozen=True)
class Do:
    """A command at the provider, on the payment or on the last object of a kind that the life has made."""

    command: str
    on: str = "payment"
    arguments: tuple = ()
    makes: str | None = None


@dataclass(frozen=True)
class Life:
    name: str
    terms: dict
    steps: tuple
    ends_as: str


@dataclass
class Stage:
    step: object
    reply: object = None
    facts: list = field(default_factory=list)
    has_captured: bool = False


def refund(amount=None):
    return Ask(RefundRequest(amount=amount)), Send(Kind.REFUND)


def capture(amount=None):
    return Ask(CaptureRequest(amount=amount)), Send(Kind.CAPTURE)


DASHBOARD_REFUND = Do("dashboard_refund", arguments=(300,), makes="refund")
DISPUTE = Do("open_dispute", arguments=(400,), makes="dispute")
WIN, LOSE = (Do("close_dispute", "dispute", (won,)) for won in (True, False))
FAIL_REFUND = Do("fail_refund", "refund")
BOUNCE = {"stripe": FAIL_REFUND, "adyen": Do("reverse_refund", "refund"), "paypal": FAIL_REFUND}
CANCEL = (Ask(Cancel()), Send(Kind.CANCEL))
DAYS_PASS = Do("advance", None, (14 * 24 * 3600,))
BOUNCE_DEBIT = Do("finish_processing", arguments=(False,))
DEBIT = {"payment_method": "pm_sandbox_sepaDebit", "currency": "EUR"}
PAGE = HOSTED | {"payment_method": None, "currency": "EUR"}
CHALLENGED = {"payment_method": "pm_card_authenticationRequired", "return_url": "https://shop.example/"}


def lives(kind):
    return _wallet_lives() if kind == "paypal" else _card_lives(kind)


def _wallet_lives():
    """Nothing moves until we send the charge, whether the shopper has just agreed or the account is saved."""
    saved = (Send(Kind.PREPARE), Send(Kind.CHARGE))
    page, charge = (Send(Kind.PAGE), Until("requires_action")), Send(Kind.CHARGE)
    tokens = ("card_visa", "card_chargeDeclined", "sandbox_captureDeclined", "sandbox_processing")
    agree, declined, refused, slowly = (Do("pay_on_page", "page", (f"pm_{token}",)) for token in tokens)
    slow, held = {"payment_method": "pm_sandbox_processing"}, {"capture": "manual"}
    finish, bounce, read = Do("finish_processing"), BOUNCE_DEBIT, Read(Kind.PAGE)
    ways_to_be_paid = {
        "saved": ({}, saved),
        "saved and slow": (slow, (*saved, finish)),
        "agreed, held and captured in part": (PAGE | held, (*page, agree, charge, *capture(800))),
    }
    for (way, (terms, steps)), (what, (more, end)) in product(ways_to_be_paid.items(), _afterwards("paypal").items()):
        yield Life(f"{way}, {what}", SPLIT | terms, (*steps, *more), end)

    turned_down = (*page, declined, charge, Until("a charge was refused"))
    others = {
        "declined": ({"payment_method": "pm_card_chargeDeclined"}, saved, "failed"),
        "its capture is declined": ({"payment_method": "pm_sandbox_captureDeclined"}, saved, "failed"),
        "slow and failed": (slow, (*saved, bounce), "failed"),
        "held and cancelled": (held, (*saved, *CANCEL), "cancelled"),
        "held and cancelled in the dashboard": (held, (*saved, Do("dashboard_cancel")), "cancelled"),
        "held and lapsed": (held, (*saved, Do("lapse_hold")), "expired"),
        "captured in part in the dashboard": (held, (*saved, Do("dashboard_capture", arguments=(800,))), "captured"),
        "held after a review": (held | slow, (*saved, finish, *capture()), "captured"),
        "denied after a review": (held | slow, (*saved, bounce), "failed"),
        "agreed and refunded": (PAGE, (*page, read, agree, charge, *refund()), "refunded"),
        "agreed, which the sweep sees too": (PAGE, (*page, agree, read, charge), "captured"),
        "agreed and refused for good": (PAGE, (*page, read, refused, charge), "failed"),
        "agreed and slow": (PAGE, (*page, slowly, charge, Read(Kind.CHARGE), finish), "captured"),
        "agreed, slow and failed": (PAGE, (*page, slowly, charge, Read(Kind.CHARGE), bounce), "failed"),
        "declined, and agreed again": (PAGE, (*turned_down, agree, charge), "captured"),
        "declined, held and cancelled": (
            PAGE | held,
            (*turned_down, agree, charge, Until("authorised"), *CANCEL),
            "cancelled",
        ),
        "agreed after it was cancelled": (PAGE, (*page, read, Ask(Cancel()), agree), "cancelled"),
        "left": (PAGE, (*page, DAYS_PASS, read), "expired"),
    }
    for name, (terms, steps, end) in others.items():
        yield Life(name, SPLIT | terms, steps, end)


def _card_lives(kind):
    charge = (Send(Kind.PREPARE), Send(Kind.CHARGE)) if kind == "stripe" else (Send(Kind.CHARGE),)
    # Stripe's decline is final only once we have cancelled the intent.
    closed = (Send(Kind.CANCEL),) if kind == "stripe" else ()
    slow, held = {"payment_method": "pm_sandbox_processing"}, {"capture": "manual"}
    ways_to_be_paid = {
        "approved": ({}, ()),
        "challenged": (CHALLENGED, (Do("authenticate"),)),
        "slow": (slow, (Do("finish_processing"),)),
        "held and captured": (held, capture()),
        "challenged, held and captured in part": (CHALLENGED | held, (Do("authenticate"), *capture(800))),
        "captured in part in the dashboard": (held, (Do("dashboard_capture", arguments=(800,)),)),
    }
    for (way, (terms, steps)), (what, (more, end)) in product(ways_to_be_paid.items(), _afterwards(kind).items()):
        yield Life(f"{way}, {what}", SPLIT | terms, (*charge, *steps, *more), end)

    again = (Until("captured"), Do("pay_again", makes="second"), Do("dashboard_refund", "second", (1000,)))
    others = {
        "paid a second time, which is refunded": ({}, again, "captured"),
        "declined": ({"payment_method": "pm_card_chargeDeclined"}, closed, "failed"),
        "challenge failed": (CHALLENGED, (Do("authenticate", arguments=(False,)), *closed), "failed"),
        "slow and failed": (slow, (Do("finish_processing", arguments=(False,)), *closed), "failed"),
        "held and cancelled": (held, CANCEL, "cancelled"),
        "challenged, held and cancelled": (
            CHALLENGED | held,
            (Do("authenticate"), Until("authorised"), *CANCEL),
            "cancelled",
        ),
        "held and cancelled in the dashboard": (held, (Do("dashboard_cancel"),), "cancelled"),
        "held and lapsed": (held, (Do("lapse_hold"),), "expired"),
    }
    if kind == "adyen":
        others |= {
            "disputed, and the capture is made again": ({}, (DISPUTE, Do("fail_capture"), Do("recapture")), "captured"),
            "challenge abandoned": (CHALLENGED, (Do("lapse_hold"),), "expired"),
            "captured in part, and the rest lapsed": (held, (*capture(800), Do("lapse_hold")), "captured"),
        }
    else:
        others["challenge cancelled"] = (CHALLENGED, CANCEL, "cancelled")
    for name, (terms, steps, end) in others.items():
        yield Life(name, SPLIT | terms, (*charge, *steps), end)
    for name, (steps, end) in _debits(kind).items():
        yield Life(f"a debit {name}", DEBIT, (*charge, *steps), end)
    if Kind.PAGE in ADAPTERS[kind].also_does:
        for name, (terms, steps, end) in _visits().items():
            yield Life(f"on a page, {name}", PAGE | terms, (Send(Kind.PAGE), Until("requires_action"), *steps), end)


def _debits(kind):
    ended = (Send(Kind.CANCEL),) if kind == "stripe" else ()
    return {
        "arrives": ((DAYS_PASS,), "captured"),
        "arrives and is refunded": ((DAYS_PASS, *refund()), "refunded"),
        "fails": ((BOUNCE_DEBIT, *ended), "failed"),
        "arrives and comes back": ((DAYS_PASS, BOUNCE_DEBIT if kind == "stripe" else DISPUTE), "captured"),
    }


def _visits():
    tokens = ("card_visa", "card_chargeDeclined", "card_authenticationRequired", "sandbox_sepaDebit")
    pay, declined, challenged, debit = (Do("pay_on_page", "page", (f"pm_{token}",)) for token in tokens)
    passes, fails = Do("authenticate"), Do("authenticate", arguments=(False,))
    read, closed, held = Read(Kind.PAGE), (*CANCEL, Read(Kind.CANCEL)), {"capture": "manual"}
    outlives = Do("challenges_outlive_pages", None)
    # The cancel is asked for while the page is open, and reaches the provider after the shopper.
    too_late = (Send(Kind.CANCEL, may_be_overtaken=True), Read(Kind.CANCEL))
    return {
        "paid and refunded": ({}, (read, pay, *refund()), "refunded"),
        "declined and paid": ({}, (declined, read, pay), "captured"),
        "a challenge is passed": ({}, (challenged, read, passes), "captured"),
        "a challenge fails, and a second card pays": ({}, (challenged, fails, read, pay), "captured"),
        "paid in one tab while another is at the bank": ({}, (challenged, pay, pay), "captured"),
        "declined and left": ({}, (declined, read, DAYS_PASS), "expired"),
        "declined and cancelled": ({}, (declined, *closed, pay), "cancelled"),
        "cancelled at the bank": ({}, (challenged, *closed), "cancelled"),
        "cancelled at the bank, which approves": ({}, (outlives, challenged, *closed, passes), "captured"),
        "cancelled at the bank, which refuses": (
            {},
            (outlives, challenged, *closed, fails, Read(Kind.CANCEL)),
            "cancelled",
        ),
        "paid as it is cancelled": ({}, (Ask(Cancel()), pay, *too_late), "captured"),
        "held as it is cancelled": (held, (Ask(Cancel()), pay, *too_late), "authorised"),
        "a debit starts as it is cancelled": ({}, (Ask(Cancel()), debit, *too_late, DAYS_PASS), "captured"),
        "declined, held and captured": (held, (declined, pay, Until("authorised"), *capture(800)), "captured"),
        "declined, held and cancelled": (held, (declined, pay, Until("authorised"), *CANCEL), "cancelled"),
        "declined, and a debit arrives": ({}, (declined, debit, read, DAYS_PASS), "captured"),
        "declined, and a debit fails": ({}, (declined, debit, read, BOUNCE_DEBIT), "failed"),
    }


def _afterwards(kind):
    """What can follow a capture, and the state that it leaves."""
    second = Do("pay_again", makes="second")
    common = {
        "and no more": ((), "captured"),
        "refunded in two parts": ((*refund(300), *refund()), "refunded"),
        "refunded by us and in the dashboard": ((*refund(300), DASHBOARD_REFUND), "partially_refunded"),
        "a refund bounces": ((*refund(300), BOUNCE[kind]), "captured"),
        "a refund is refused late": ((Do("hold_refunds", None), *refund(300), FAIL_REFUND), "captured"),
        "a refund bounces and is made anew in the dashboard": (
            (*refund(700), BOUNCE[kind], Do("dashboard_refund", arguments=(700,))),
            "partially_refunded",
        ),
        "a dispute is won": ((DISPUTE, WIN), "captured"),
        "refunded, and a dispute is lost": ((*refund(700), DISPUTE, LOSE), "partially_refunded"),
        "paid a second time": ((Until("captured"), second), "captured"),
    }
    if kind != "adyen":
        return common
    fail, again = Do("fail_capture"), Do("recapture")
    return common | {
        "the capture fails for good": ((Do("fail_capture", arguments=(FINAL_CAUSE,)),), "failed"),
        "the capture fails": ((fail,), "processing"),
        "the capture is made again": ((fail, again), "captured"),
        "the capture is made again and refunded": ((fail, again, DASHBOARD_REFUND), "partially_refunded"),
        "refunded, and the capture is made again": ((*refund(300), fail, again), "partially_refunded"),
        "a refund bounces and the capture fails": ((*refund(300), BOUNCE[kind], fail), "processing"),
        "a refund fails": ((*refund(300), FAIL_REFUND), "captured"),
        "a refund is made again": ((*refund(300), FAIL_REFUND, Do("repair_refund", "refund")), "partially_refunded"),
        "a refund is made again under a new name": (
            (*refund(300), FAIL_REFUND, Do("repair_refund", "refund", ("new_reference",))),
            "partially_refunded",
        ),
        "a chargeback comes twice": ((DISPUTE, WIN, Do("second_chargeback", "dispute")), "captured"),
    }


def ids_for(stage_number, offset=10**20):
    """A request makes the same ids in every order, since the provider's facts carry them as tags."""
    return lambda prefix: numbered(prefix) if prefix == "jnl" else numbered(prefix, offset + stage_number)


def ids_after(record, stage_number=0):
    """For what the rules start by themselves. An operation gets the same id whether a reply or a webhook starts it."""
    return lambda prefix: ids_for(len(record.operations) if prefix == "op" else stage_number, 10**19)(prefix)


def begin_call(record, doing, adapter):
    """The decision that commits the attempt of a `Send` or a `Read`, if an operation is ready for it."""
    for operation in record.operations:
        was_answered = operation.status is Status.WAITING or operation.spent_keys == len(operation.attempts) > 0
        is_ready = was_answered if isinstance(doing, Read) else not operation.attempts
        if operation.kind is doing.kind and operation.is_open and is_ready:
            begun = step(record, Turn(operation.id, adapter, "here", may_call=True), "worker")
            return begun if isinstance(begun.next.then, Call) else None
    return None


def end_call(record, call, outcome, adapter):
    turn = Turn(call.situation.operation.id, adapter, "here", may_call=False, answered=(call, outcome))
    return step(record, turn, "worker", ids_after(record))


def play(kind, life, simulator):
    """Returns the first record, the adapter, the stages, and the sum that moved at the provider."""
    account = sandbox_account(kind, simulator.url)
    login = Credentials(account.api_key, simulator.url, 10, account.merchant_account, client_id=account.client_id)
    adapter = ADAPTERS[kind](login)
    provider = Control(simulator.url, account.api_key)
    provider.webhooks(None, account.webhook_secret, hold=True)
    record = first = accepted(kind, partial(numbered, number=10**21), **life.terms)
    stages, names, known, unheard = [], {}, [], []

    for number, (doing, following) in enumerate(pairwise((*life.steps, None))):
        stage = Stage(doing)
        match doing:
            case Ask(request):
                record = step(record, request, "api", ids_for(number)).after
            case Send() | Read():
                begun = begin_call(record, doing, adapter)
                call = begun.next.then
                stage.reply = (
                    adapter.send(call.request, call.situation.key) if call.request else adapter.look_up(call.order)
                )
                record = end_call(begun.after, call, stage.reply, adapter).after
                if doing.kind is Kind.REFUND:
                    names["refund"] = stage.reply.fact.reference
            case Do(command, on, arguments, makes):
                names["page"] = record.payment.page_reference
                tried = provider.pages()[0].get("payment_intent") if names["page"] else None
                names["payment"] = record.payment.provider_reference or tried or record.payment.id
                names[makes] = getattr(provider, command)(*([names[on]] if on else []), *arguments)
        for fact in _facts(adapter, provider, account.webhook_secret):
            unheard.append(fact)
            # A shopper who agrees for a second time is news again.
            if fact not in known or getattr(fact, "status", None) is Reported.AGREED:
                known.append(fact)
                stage.facts.append(fact)
        if not getattr(following, "may_be_overtaken", False):
            record, unheard = after(record, *unheard), []
        stage.has_captured = any(movement.kind == "capture" for movement in provider.movements())
        stages.append(stage)
    # Only PayPal's report books its chargebacks.
    told = [each for each in provider.movements() if (kind, each.kind) != ("paypal", "dispute")]
    return first, adapter, stages, sum(movement.amount for movement in told)


def _facts(adapter, provider, secret):
    for webhook in provider.held_webhooks():
        for notice in adapter.verify_webhook(webhook.body, webhook.headers, [secret]):
            verified = adapter.verify_notice(notice.body, [secret]) if notice.unverified else notice
            said = adapter.read_notice(verified.body)
            fact = getattr(adapter.read_object(said), "fact", None) if isinstance(said, Prompt) else said
            if isinstance(fact, ProviderFact):
                yield fact
