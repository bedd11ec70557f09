"""The event feed."""

import re
from pathlib import Path

from pydantic import RootModel

from app import events
from app.events import feed
from tests.world import in_parallel


def emit(conn, shop, number):
    events.emit(conn, shop.id, "payment.captured", RootModel({"number": number}))


class Reader:
    def __init__(self, shop):
        self.shop, self.cursor, self.seen = shop, None, []

    def catch_up(self):
        while (page := self.shop.get("/v1/events", limit=7, cursor=self.cursor).json)["data"]:
            self.seen += page["data"]
            self.cursor = page["next_cursor"]
        return [event["data"].get("number") for event in self.seen]


def test_a_payments_events_come_oldest_first_with_growing_versions(world, shop):
    payment = shop.pay()
    refund = shop.refund(payment["id"], amount=500)
    world.add_shop("Other").pay()

    told = shop.get("/v1/events").json["data"]

    assert [event["type"] for event in told] == ["payment.captured", "payment.partially_refunded", "refund.succeeded"]
    assert (told[0]["data"], told[2]["data"]) == (payment, refund)
    assert told[0]["data"]["version"] < told[1]["data"]["version"]


def test_an_event_that_commits_late_is_not_skipped(world, shop):
    reader = Reader(shop)
    with world.engine.begin() as slow:
        emit(slow, shop, 1)
        with world.engine.begin() as quick:
            emit(quick, shop, 2)
        assert reader.catch_up() == [2]

    assert reader.catch_up() == [2, 1]


def test_readers_beside_concurrent_writers_miss_nothing_and_agree_on_the_order(world, shop):
    readers = [Reader(shop), Reader(shop)]

    def work(role):
        for turn in range(25):
            if role < 2:
                readers[role].catch_up()
            elif role == 2:
                feed.sequence(world.engine)
            else:
                with world.engine.begin() as conn:
                    emit(conn, shop, 100 * role + turn)

    in_parallel(8, work)

    first, second = (reader.catch_up() for reader in readers)
    assert first == second
    assert sorted(first) == [100 * role + turn for role in range(3, 8) for turn in range(25)]


def test_another_merchants_cursor_is_refused(world, shop):
    shop.pay()
    cursor = shop.get("/v1/events").json["next_cursor"]

    assert world.add_shop("Other").get("/v1/events", cursor=cursor).json["code"] == "invalid_cursor"


def test_the_manual_lists_every_type():
    manual = (Path(__file__).parents[2] / "docs" / "events.md").read_text()

    rows = re.findall(r"^\| `(\w+)\.` \|(.*)$", manual, re.MULTILINE)

    assert {noun: tuple(re.findall(r"`(\w+)`", verbs)) for noun, verbs in rows} == feed.TYPES
