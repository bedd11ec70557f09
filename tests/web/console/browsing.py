"""An operator at the console, and a database with something on every page."""

import io
import re
import secrets

from flask import Flask

from app.events import deliveries
from app.merchants import operators
from app.reconciliation.settlements import pulling
from app.web import console
from tests.cases import troubles
from tests.disbursements import sellers

PASSWORD = "correct horse battery"
LONG = "Überweisungsgebührenrückerstattung" * 5
MARKUP = "<script>document.title='run'</script><img src=x><b>bold</b>"


def add_operator(world, name, role="admin"):
    with world.engine.begin() as conn:
        operators.create_operator(conn, name, PASSWORD, role)


class Visitor:
    def __init__(self, world):
        self.client = world.app.test_client()

    def get(self, path, **query):
        return self.client.get(f"/console{path}", query_string=query or None)

    def token(self):
        return re.search(r'name="csrf_token" value="([^"]+)"', self.get("/login").text)[1]

    def post(self, path, query=None, **form):
        hidden = {"csrf_token": self.token(), "form_key": secrets.token_hex(8)}
        return self.client.post(f"/console{path}", data=hidden | form, query_string=query)

    def log_in(self, name, password=PASSWORD, **query):
        return self.post("/login", query, name=name, password=password)

    def upload(self, shop, report, filename="report.csv", **form):
        return self.post("/settlements", provider=shop.account.id, file=(io.BytesIO(report.encode()), filename), **form)

    @property
    def is_logged_in(self):
        return self.get("/cases").status_code == 200


def logged_in(world, name="ada", role="admin"):
    add_operator(world, name, role)
    visitor = Visitor(world)
    assert visitor.log_in(name).status_code == 303
    # The first page after a login may set the cookie, and forms that are sent at once must not race for that.
    visitor.token()
    return visitor


def failed_delivery(shop, error="timed out"):
    """To an endpoint that no event of these tests is sent to by itself."""
    endpoint = shop.ok("/v1/webhook_endpoints", {"url": "https://shop.example/hooks", "events": ["dispute.lost"]})
    (event_id,) = shop.world.sql("SELECT min(id) FROM events WHERE merchant_id = :id", id=shop.id)[0]
    with shop.world.engine.begin() as conn:
        delivery = deliveries.get(conn, *deliveries.queue(conn, [(endpoint["id"], event_id)]))
        deliveries.record(conn, [deliveries.Tried(delivery.id, "pending", delivery.url, 503, None)])
        deliveries.record(conn, [deliveries.Tried(delivery.id, "failed", delivery.url, None, error)])
    shop.world.sql("DELETE FROM outbox WHERE subject = :id", id=delivery.id)
    return delivery.id


def furnish(world):
    """Returns a value for each variable in the console's routes."""
    shop = world.add_shop(MARKUP)
    payment = shop.pay(description=MARKUP, reference=MARKUP, metadata={"<i>key</i>": MARKUP})
    shop.refund(payment["id"], amount=500, reason=MARKUP)
    shop.provider.open_dispute(payment["provider_reference"], 300)
    shop.hear_webhooks()
    troubles.wrong_amount(shop)
    delivery_id = failed_delivery(shop, MARKUP)
    bank_id = sellers.add_bank(shop)
    destination_id = sellers.seller_by_bank(shop, name=MARKUP)
    disbursement_id = sellers.disburse(shop, destination_id, amount=300, reference=MARKUP)
    file_id = sellers.make_file(shop, bank_id)["id"]
    sellers.disburse(shop, destination_id, amount=200)
    return {
        "bank_id": bank_id,
        "destination_id": destination_id,
        "disbursement_id": disbursement_id,
        "file_id": file_id,
        "month_name": "2026-01",
        "provider_id": shop.account.id,
        "endpoint_id": shop.get("/v1/webhook_endpoints").json["data"][0]["id"],
        "payment_id": payment["id"],
        "merchant_id": shop.id,
        "code": "revenue",
        "currency": "USD",
        "journal_id": shop.timeline(payment["id"], "journal")[0]["id"],
        "case_id": troubles.open_case(shop, "unexpected_answer")["id"],
        "delivery_id": delivery_id,
        "customer_id": shop.add_customer(name=MARKUP, reference=MARKUP, metadata={"<i>key</i>": MARKUP}),
        # Last, so that it covers all of the above.
        "import_id": pulling.pull(world.engine, world.settings, shop.account.id, actor="payonce").id,
    }


def routes(method, values):
    """Every path of the console that takes this method, from its own map of URLs."""
    app = Flask(__name__)
    for section in console.SECTIONS:
        app.register_blueprint(section.blueprint, url_prefix="/console")
    paths = []
    for rule in app.url_map.iter_rules():
        if method in rule.methods and rule.endpoint != "static":
            path = re.sub(r"<(\w+)>", lambda name: values[name[1]], rule.rule.removeprefix("/console"))
            choice = re.search(r"<any\((.*)\):\w+>", path)
            paths += [path.replace(choice[0], each) for each in choice[1].split(", ")] if choice else [path]
    return paths


def words_of(reply):
    return " ".join(re.sub(r"<[^>]*>", " ", reply.text).split())
