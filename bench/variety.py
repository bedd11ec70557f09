"""A history that looks like a business: copies of one payment, made to differ, and what goes with some of them.

The ledger is copied as it is, so its amounts are not the payments'. Unfinished work is the same at any size.
"""

from app import db
from app.crypto import Vault
from app.ledger import sealing
from app.merchants import provider_accounts
from bench.harness import SECRET_KEY
from bench.rig import Deployment

_GIVEN = "ARRAY['Ada', 'Bruno', 'Chen', 'Dagný', 'Emil', 'Fatima', 'Grace', 'Hugo', 'Ines', 'Jonas', 'Kofi', 'Lena']"
_FAMILY = "ARRAY['Smith', 'Müller', 'Garcia', 'Okafor', 'Tanaka', 'Novak', 'Rossi', 'Silva', 'Khan', 'Dubois', 'Berg']"


def _draw(name: str, below: str | int, number: str = "copy_number") -> str:
    """The same for a row in every run."""
    return f"mod(abs(hashtext('{name}' || {number})::bigint), {below})"


def _id(prefix: str, number: str) -> str:
    return f"'{prefix}_' || lpad(to_hex({number}), 26, '0')"


def of_payments(deployment: Deployment, copies: int) -> dict[str, str]:
    """SQL for a copy's columns. The oldest tenth went to another provider, under another kind of reference."""
    database = deployment.database
    account = provider_accounts.Changes(api_key="sk_test_former", base_url=deployment.rig.simulator_url)
    with database.engine.begin() as conn:
        former = provider_accounts.add(conn, Vault(SECRET_KEY), database.merchant_id, "former", "stripe", account)
    is_old, fate, land = f"copy_number < {copies // 10}", _draw("fate", 1000), _draw("land", 1000)
    amount = f"CASE WHEN {_draw('plan', 5)} = 0 THEN 1999 ELSE 100 + {_draw('amount', 50_000)} END"
    has_customer, customer = f"{_draw('guest', 2)} = 0", _draw("customer", "copy_number / 4 + 1")
    return {
        "reference": f"""CASE WHEN {is_old} THEN 'LEGACY/' || copy_number
            WHEN {_draw("uuid", 10)} = 0 THEN md5(copy_number::text)::uuid::text
            ELSE 'Order-' || 1000000 + copy_number END""",
        "provider_id": f"CASE WHEN {is_old} THEN '{former.id}' ELSE original.provider_id END",
        "state": f"CASE WHEN {fate} < 80 THEN 'failed' WHEN {fate} < 110 THEN 'partially_refunded' ELSE 'captured' END",
        "amount": amount,
        "amount_captured": f"CASE WHEN {fate} < 80 THEN 0 ELSE {amount} END",
        "amount_refunded": f"CASE WHEN {fate} BETWEEN 80 AND 109 THEN 50 ELSE 0 END",
        "amount_disputed": f"CASE WHEN {fate} >= 995 THEN {amount} ELSE 0 END",
        "currency": f"CASE WHEN {land} = 0 THEN 'CHF' WHEN {land} < 250 THEN 'EUR' ELSE 'USD' END",
        "customer_id": f"CASE WHEN {has_customer} THEN {_id('cst', customer)} END",
        "customer": f"CASE WHEN {has_customer} THEN 'cus_' || left(md5({customer}::text), 14) END",
        "method": f"original.method || jsonb_build_object('last4', lpad({_draw('card', 10_000)}::text, 4, '0'))",
        "personal": f"""CASE WHEN NOT {has_customer}
            THEN jsonb_build_object('receipt_email', 'guest' || copy_number || '@example.com') END""",
    }


def add_the_rest(deployment: Deployment, copies: int, apart_seconds: float) -> None:
    """Customers, refunds, disputes, cases, deliveries, imports and operators' actions."""
    database = deployment.database
    name = f"""({_GIVEN})[1 + {_draw("given", 12, "n")}] || ' ' || ({_FAMILY})[1 + {_draw("family", 11, "n")}]"""
    is_recent = "created_at > now() - interval '14 days'"
    database.run(
        "SET session_replication_role = replica",
        f"""INSERT INTO customers (id, merchant_id, status, version, reference, email, name, metadata,
                                   provider_customers, created_at)
            SELECT {_id("cst", "n")}, '{database.merchant_id}', 'active', 1, 'user-' || n,
                   'user' || n || '@example.com', {name}, '{{}}',
                   jsonb_build_object('{deployment.provider_id}', 'cus_' || left(md5(n::text), 14)),
                   now() - make_interval(secs => ({copies} - 4 * n) * {apart_seconds})
            FROM generate_series(0, {copies // 4}) n""",
        f"""INSERT INTO payment_methods (id, merchant_id, customer_id, provider_id, status, version, token, created_at)
            SELECT 'pmt' || substr(id, 4), merchant_id, id, '{deployment.provider_id}', 'active', 1, 'pm_' || md5(id),
                   created_at
            FROM customers""",
        """INSERT INTO refunds (id, merchant_id, payment_id, status, origin, amount, currency, provider_reference,
                                shares, created_at)
           SELECT 'ref' || substr(id, 4), merchant_id, id, 'succeeded', 'api', amount_refunded, currency,
                  're_' || md5(id), '{}', created_at
           FROM payments WHERE state = 'partially_refunded'""",
        f"""INSERT INTO disputes (id, merchant_id, payment_id, status, amount, currency, reason, provider_reference,
                                  sequence, step, respond_by, created_at)
            SELECT 'dsp' || substr(id, 4), merchant_id, id, CASE WHEN {is_recent} THEN 'open' ELSE 'lost' END, amount,
                   currency, 'fraudulent', 'du_' || md5(id), 1, 0, created_at + interval '13 days', created_at
            FROM payments WHERE amount_disputed > 0""",
        """INSERT INTO cases (id, merchant_id, payment_id, kind, subject, summary, evidence, created_at)
           SELECT 'case' || substr(id, 4), merchant_id, payment_id, 'unexpected_answer', payment_id,
                  'The provider gave an answer that was not expected.', '{}', created_at
           FROM disputes""",
        f"""UPDATE cases SET status = 'closed', action = 'dismiss', reason = 'Seen.', actor = 'bench', closed_at = now()
            WHERE NOT {is_recent}""",
        """INSERT INTO operator_actions (id, operator, action, subject, summary, reason, created_at)
           SELECT 'act' || substr(id, 4), 'bench', 'refund', payment_id, 'Refunded 0.50.', 'Damaged.', created_at
           FROM refunds""",
        f"""INSERT INTO webhook_endpoints (id, merchant_id, url, events, enabled, encrypted_secrets)
            VALUES ({_id("whe", "1")}, '{database.merchant_id}', 'https://shop.example/hooks',
                    '{{dispute.lost}}', true, '')""",
        f"""INSERT INTO webhook_deliveries (id, merchant_id, endpoint_id, event_id, event_type, url, status, created_at)
            SELECT 'whd' || substr(id, 4), merchant_id, {_id("whe", "1")}, id, type, 'https://shop.example/hooks',
                   CASE WHEN {_draw("lost", 500, "id")} = 0 THEN 'failed' ELSE 'succeeded' END, created_at
            FROM events WHERE type = 'payment.captured'""",
        f"""INSERT INTO settlement_imports (id, merchant_id, provider_id, source, format, actor, created_at)
            SELECT {_id("imp", "n::int")}, '{database.merchant_id}', '{deployment.provider_id}', 'report.csv', 'stripe',
                   'bench', day
            FROM generate_series((SELECT min(created_at) FROM payments), now(), '1 day')
                 WITH ORDINALITY days (day, n)""",
    )
    db.transact(database.engine, sealing.rebuild)
    database.run("VACUUM ANALYZE", "CHECKPOINT")
