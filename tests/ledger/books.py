"""Short ways to post and to check the books."""

import tracemalloc


def entry(account, direction, amount, currency="USD"):
    return {"account": account, "direction": direction, "amount": amount, "currency": currency}


def journal(debited, credited, amount, currency="USD", **fields):
    entries = [entry(debited, "debit", amount, currency), entry(credited, "credit", amount, currency)]
    return {"entries": entries, "reason": "Test", **fields}


def fund(shop, account, amount, **fields):
    return shop.ok("/v1/journals", journal("bank", account, amount, **fields))


def transfer(shop, source, target, amount):
    return shop.post("/v1/transfers", {"from": source, "to": target, "amount": amount, "currency": "USD"})


def tamper(world, table, statement, **values):
    """What the database's owner can do and the service cannot."""
    with world.owner.begin() as conn:
        conn.exec_driver_sql(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        conn.exec_driver_sql(statement, values)
        conn.exec_driver_sql(f"ALTER TABLE {table} ENABLE TRIGGER USER")


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
