"""Runs the revisions on the connection that `payonce migrate` provides, inside its transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
