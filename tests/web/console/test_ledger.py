"""Accounts, statements and journals."""

import pytest

from tests.web.console.browsing import furnish, logged_in


@pytest.fixture
def ada(world):
    return logged_in(world)


def test_a_statements_dates_include_both_ends(ada, world):
    ids = furnish(world)
    (day,) = world.sql("SELECT CAST(effective_at AS date) FROM journals WHERE id = :id", id=ids["journal_id"])[0]
    path = f"/accounts/{ids['merchant_id']}/revenue/USD"

    assert ids["journal_id"] in ada.get(path, **{"from": str(day), "to": str(day)}).text
    assert ids["journal_id"] in ada.get(path, **{"from": "0001-01-01", "to": "9999-12-31"}).text
    assert "No entries" in ada.get(path, to="2001-01-01").text
