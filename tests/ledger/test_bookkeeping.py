"""Transfers, general journals, reversals, accounts and statements."""

from collections import Counter
from functools import partial

import pytest
from sqlalchemy import event

from app import db
from tests.ledger.books import entry, fund, journal, transfer
from tests.world import in_parallel


def test_a_transfer_moves_money_and_says_who_asked(shop):
    fund(shop, "user:1", 1000)

    made = transfer(shop, "user:1", "seller:2", 400)

    assert made.status_code == 201
    assert (made.json["from"], made.json["to"], made.json["amount"]) == ("user:1", "seller:2", 400)
    assert (shop.balance("user:1"), shop.balance("seller:2")) == (600, 400)
    stored = shop.get(f"/v1/journals/{made.json['id']}").json
    assert stored["entries"] == [entry("user:1", "debit", 400), entry("seller:2", "credit", 400)]
    assert stored["actor"].startswith("key_")


def test_parallel_transfers_never_overdraw(shop):
    fund(shop, "user:1", 1000)

    replies = in_parallel(50, lambda number: transfer(shop, "user:1", f"seller:{number % 3}", 100))

    assert Counter(reply.json.get("code", reply.status_code) for reply in replies) == {
        201: 10,
        "insufficient_funds": 40,
    }
    assert shop.balance("user:1") == 0


def test_opposing_transfers_do_not_deadlock(shop, monkeypatch):
    # Without the retry, so that a deadlock would show.
    monkeypatch.setattr(db, "transact", partial(db.transact, tries=1))
    fund(shop, "user:a", 5000)
    fund(shop, "user:b", 5000)

    def move(number):
        one, other = ("user:a", "user:b") if number % 2 else ("user:b", "user:a")
        if number % 4 < 2:
            return transfer(shop, one, other, 10)
        entries = [
            entry(one, "debit", 1),
            entry(other, "debit", 1),
            entry(f"seller:{number % 8}", "credit", 2),
        ]
        return shop.post("/v1/journals", {"entries": entries, "reason": "Both pay"})

    assert {reply.status_code for reply in in_parallel(40, move)} == {201}
    assert (shop.balance("user:a"), shop.balance("user:b")) == (4980, 4980)


def test_many_wallets_are_checked_in_one_pass_over_the_unsealed_entries(world, shop):
    for wallet in ("user:1", "user:2"):
        fund(shop, wallet, 1)
    fund(shop, "user:3", 1, currency="EUR")
    statements = []
    event.listen(world.engine, "before_cursor_execute", lambda conn, cursor, sql, *_: statements.append(sql))

    entries = [*(entry(f"user:{number}", "debit", 1) for number in (1, 2, 3)), entry("bank", "credit", 3)]
    refused = shop.post("/v1/journals", {"entries": entries, "reason": "Payouts"})

    assert refused.json["detail"] == "account user:3 is 0.01 USD short."
    assert sum("unsealed_journals" in sql for sql in statements) == 1


def test_a_reversal_mirrors_its_original_once(shop):
    original = fund(shop, "revenue", 700)

    replies = in_parallel(8, lambda _: shop.post(f"/v1/journals/{original['id']}/reverse", {"reason": "Typo"}))

    assert Counter(reply.json.get("code") for reply in replies) == {None: 1, "already_reversed": 7}
    (reversal,) = [reply.json for reply in replies if reply.status_code == 201]
    assert (reversal["reverses"], reversal["entries"][0]) == (original["id"], entry("bank", "credit", 700))
    assert shop.balance("revenue") == 0
    assert shop.post(f"/v1/journals/{reversal['id']}/reverse", {"reason": "No"}).json["code"] == "not_reversible"


def test_a_reversal_cannot_take_back_money_that_was_spent(shop):
    original = fund(shop, "user:1", 700)
    transfer(shop, "user:1", "seller:1", 1)

    assert shop.post(f"/v1/journals/{original['id']}/reverse", {"reason": "x"}).json["code"] == "insufficient_funds"


def test_a_payments_journal_cannot_be_reversed(shop):
    (capture,) = shop.timeline(shop.pay()["id"], "journal")

    refused = shop.post(f"/v1/journals/{capture['id']}/reverse", {"reason": "x"})

    assert (refused.status_code, refused.json["code"]) == (409, "not_reversible")


def test_another_merchants_books_are_out_of_reach(world, shop):
    theirs = fund(shop, "user:1", 1000)
    other = world.add_shop("Other")

    assert transfer(other, "user:1", "seller:1", 1).json["code"] == "insufficient_funds"
    assert other.get(f"/v1/journals/{theirs['id']}").status_code == 404
    assert other.post(f"/v1/journals/{theirs['id']}/reverse", {"reason": "x"}).status_code == 404
    assert other.get("/v1/accounts/user:1/entries", cursor=f"{theirs['id']}.1").json["code"] == "invalid_cursor"
    assert (other.get("/v1/accounts").json["data"], other.balance("user:1"), world.count("journals")) == (
        [],
        0,
        1,
    )


def test_bad_journals_are_refused_and_write_nothing(world, shop):
    def unbalanced(*entries):
        return {"entries": list(entries), "reason": "x"}

    for code, body in [
        ("unbalanced_journal", unbalanced(entry("bank", "debit", 5), entry("revenue", "credit", 4))),
        ("unbalanced_journal", unbalanced(entry("bank", "debit", 5), entry("revenue", "credit", 5, "EUR"))),
        ("invalid_request", unbalanced(entry("bank", "debit", 5))),
        ("unknown_account_type", journal("bank", "wallet:1", 5)),
        ("invalid_account", journal("bank", "user:a b", 5)),
        ("invalid_account", journal("bank", "user:1\n", 5)),
        ("invalid_account", journal("bank", "liability:refunds_in_progress", 5)),
        ("insufficient_funds", journal("user:1", "bank", 5)),
        ("invalid_request", journal("bank", "revenue", 5.0)),
        ("invalid_request", journal("bank", "revenue", 5, reason=" ")),
        ("invalid_request", journal("bank", "revenue", 5, effective_at="2026-01-31")),
        ("invalid_effective_at", journal("bank", "revenue", 5, effective_at="2999-01-01T00:00:00Z")),
    ]:
        reply = shop.post("/v1/journals", body)
        assert (reply.status_code, reply.json["code"]) == (422, code), body
    assert transfer(shop, "bank", "bank", 1).status_code == 422
    assert [world.count(table) for table in ("accounts", "journals", "idempotency_keys")] == [0, 0, 0]


def read_all(shop, path, **query):
    rows, page = [], {"next_cursor": None}
    while True:
        page = shop.get(path, limit=2, cursor=page["next_cursor"], **query).json
        rows += page["data"]
        if page["next_cursor"] is None:
            return rows


def test_a_statement_pages_by_effective_time_through_ties(shop):
    for amount, day in [(1, 3), (2, 1), (3, 2), (4, 2), (5, 2)]:
        fund(shop, "user:1", amount, effective_at=f"2026-01-0{day}T00:00:00Z")
    fund(shop, "user:1", 6, currency="EUR", effective_at="2026-01-01T12:00:00Z")

    def amounts(**query):
        return [line["amount"] for line in read_all(shop, "/v1/accounts/user:1/entries", **query)]

    assert amounts() == [1, 5, 4, 3, 6, 2]
    assert amounts(currency="usd") == [1, 5, 4, 3, 2]
    assert amounts(effective_from="2026-01-02T00:00:00Z", effective_to="2026-01-03T00:00:00Z") == [5, 4, 3]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, [("bank", 3), ("bank", 3), ("user:1", 3), ("user:1", 1), ("user:2", 2)]),
        ({"prefix": "user:", "currency": "USD"}, [("user:1", 1), ("user:2", 2)]),
    ],
)
def test_accounts_are_listed_with_their_balances(shop, query, expected):
    fund(shop, "user:1", 1)
    fund(shop, "user:2", 2)
    fund(shop, "user:1", 3, currency="EUR")

    assert [(row["code"], row["balance"]) for row in read_all(shop, "/v1/accounts", **query)] == expected
