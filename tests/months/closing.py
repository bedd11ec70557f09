"""Short ways to close a month and to read its report."""

from datetime import UTC, datetime, timedelta

from app.reconciliation.months.month import Month

DAY = 86400
CLEARING = "psp_clearing:stripe"


def month_of(days_ago):
    return Month.of(datetime.now(UTC) - timedelta(days=days_ago))


def close(shop, month, *options):
    return shop.world.cli("months", "close", str(month), "--merchant", shop.id, *options)


def report(shop, month, *options):
    return shop.world.cli("months", "report", str(month), "--merchant", shop.id, *options)


def trade_long_ago(shop, payments=30, days=10, until_days_ago=70):
    """At the provider alone: sales, refunds and a dispute, and then their payout."""
    shop.change_account(rate_limit=1000, shared=True)
    shop.provider.advance(-until_days_ago * DAY)
    shop.provider.add_history(payments, days)
    shop.provider.payout()
    shop.provider.advance(until_days_ago * DAY)


def hear_of_it(shop):
    """Import those payments, and then the provider's report."""
    since = f"{datetime.now(UTC) - timedelta(days=200):%F}"
    for command in (("payments", "import"), ("settlements", "pull")):
        result = shop.world.cli(*command, "--provider", shop.account.id, "--from", since)
        assert result.exit_code == 0, result.output
