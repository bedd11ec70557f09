"""One connection to PostgreSQL."""

from contextlib import suppress

import psycopg
from psycopg.pq import TransactionStatus


class Driver(psycopg.Connection):
    # Behind a pooler, each transaction may run in another session. So none is relied on, and each gets the settings.
    has_own_session = True
    local_settings = ""

    def set_up_transaction(self) -> None:
        if not self.has_own_session:
            self.execute(self.local_settings.encode())

    def rollback(self) -> None:
        """psycopg drops every prepared statement at a rollback, in case it undid DDL.

        A read could end in a commit instead, but a refused request cannot, and would slow the payments after it.
        """
        if self.info.transaction_status == TransactionStatus.INTRANS:
            with suppress(psycopg.OperationalError):
                self.pgconn.exec_(b"ROLLBACK")
        super().rollback()
