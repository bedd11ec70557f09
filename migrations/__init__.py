"""Alembic revisions. They import no project code, so that each one means the same for ever."""
