"""Types for what a provider says, where not every value could be stored."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, Field


def text(said: str) -> str:
    """PostgreSQL can store no NUL, and no half of a surrogate pair."""
    return said.replace("\0", "").encode(errors="replace").decode()


Text = Annotated[str, AfterValidator(text)]
# Python can read back no time past the year 9999.
Time = Annotated[datetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))]
