"""The checks of what a new shopper does, as far as they go without a browser."""

from sqlalchemy import text

from app.providers.certifying import Scenario
from app.providers.contract import Kind
from payonce.certify.flows import require_paid
from payonce.certify.session import RETURN_URL, Failed, Session, Skipped
from payonce.sandbox.client import Json

_REMOVAL = text("""
    SELECT o.status FROM payment_methods m JOIN operations o ON o.payment_id = m.id
    WHERE m.customer_id = :id AND o.kind = 'remove_method'
""")


def hosted_page(session: Session) -> str:
    if Kind.PAGE not in session.adapter.also_does:
        raise Skipped("Payonce offers no hosted page at this provider.")
    page = {"checkout": "hosted", "return_url": RETURN_URL, "payment_method": None, "off_session": False}
    payment_id = session.pay("hosted_page", Scenario.SUCCESS, **page)
    if not (session.expect(payment_id, "requires_action")["next_action"] or {}).get("url"):
        raise session.failure(payment_id, "has no page to send the shopper to.")
    session.act(payment_id, "cancel")
    session.expect(payment_id, "cancelled")
    return f"{payment_id} got a page, which was closed again. Paying on it needs a browser."


def saved_method(session: Session) -> str:
    order = session.order("saved_method", Scenario.SUCCESS)
    person = {"reference": session.id, "email": "certify@example.com"}
    session.customer_id = _post(session, "/v1/customers", person)["id"]
    if session.plan.saves_on_page_only:
        return _open_setup_page(session)
    if order["customer"]:
        token = {
            "provider": order["provider"],
            "token": order["payment_method"],
            "provider_customer": order["customer"],
        }
        method_id, how = _post(session, f"/v1/customers/{session.customer_id}/payment_methods", token)["id"], "adopted"
    else:
        method_id, how = _set_up(session, order), "set up"
    payment_id = session.pay("saved_method", customer_id=session.customer_id, payment_method=None, off_session=True)
    require_paid(session, payment_id)
    return f"{method_id} was {how}, and {payment_id} charged it with the customer away."


def erasure(session: Session) -> str:
    if session.plan.saves_on_page_only:
        raise Skipped("Saving a method here needs a browser, so the run has none to remove.")
    if session.options.customer:
        raise Skipped("Erasing the run's customer would remove your stored token at the provider.")
    session.read(session.request("DELETE", f"/v1/customers/{session.customer_id}"))
    for _ in session.tries("the saved method to be removed"):
        with session.engine.connect() as conn:
            status = conn.scalar(_REMOVAL, {"id": session.customer_id})
        if status in ("succeeded", "failed"):
            break
    if status != "succeeded":
        raise Failed(f"The provider did not remove the method of {session.customer_id}. Check what its key may write.")
    return f"{session.customer_id} was erased, and the provider removed its method."


def _set_up(session: Session, order: Json) -> str:
    same = {name: order[name] for name in ("provider", "payment_method", "currency")}
    return str(_setup_that_is(session, "succeeded", same)["payment_method_id"])


def _open_setup_page(session: Session) -> str:
    page = {"provider": session.account.id, "checkout": "hosted", "return_url": RETURN_URL}
    setup_id = _setup_that_is(session, "requires_action", page)["id"]
    paid = session.payments["success"]
    return f"{paid} charged a saved method with the customer away, and {setup_id} got a page, which will expire."


def _setup_that_is(session: Session, status: str, fields: Json) -> Json:
    setup_id = _post(session, "/v1/setups", {"customer_id": session.customer_id, **fields})["id"]
    for _ in session.tries(f"the set-up {setup_id}"):
        if (setup := session.get(f"/v1/setups/{setup_id}"))["status"] != "pending":
            break
    if setup["status"] != status:
        why = f" The last answer was: {setup['failure']['message']}" if setup["failure"] else ""
        raise Failed(f"{setup_id} is {setup['status']}, and should be {status}.{why} Check what the key may write.")
    return setup


def _post(session: Session, path: str, body: Json) -> Json:
    return session.read(session.request("POST", path, body, f"{session.id}-{path.rpartition('/')[2]}"))
