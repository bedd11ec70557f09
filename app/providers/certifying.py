"""What `providers certify` needs to know about a provider's test mode."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto


class Scenario(StrEnum):
    """What a test token does."""

    SUCCESS = auto()
    DECLINE = auto()
    CHALLENGE = auto()
    REFUND_FAILURE = auto()
    DISPUTE = auto()


@dataclass(frozen=True, kw_only=True)
class CertifyPlan:
    tokens: Mapping[Scenario, str]
    webhook_advice: str  # What the provider's webhook settings must be.
    error_advice: Mapping[str, str] = field(default_factory=dict)  # By the provider's error code.
    customer: str | None = None
    needs_customer: bool = False
    off_session: bool = False  # For every payment but the challenge.
    can_cancel_challenge: bool = True
    left_out: Mapping[Scenario, str] = field(default_factory=dict)  # Why no token can do these here.
    saves_on_page_only: bool = False
    report_is_late: bool = False  # By hours, so a run's own payments are not in it yet.
