"""Settings, read from the environment."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self
from urllib.parse import quote, urlsplit

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from pydantic import AfterValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.errors import UsageError


def _url(*schemes: str, lists_hosts: bool = False) -> AfterValidator:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            hosts = parts.netloc.rpartition("@")[2].split(",") if lists_hosts else [parts.netloc]
            valid = parts.scheme in schemes and all(urlsplit(f"//{host}").port != 0 for host in hosts)
        except ValueError:  # Its message could quote part of a password.
            valid = False
        if not valid:
            raise ValueError(f"must be a URL that starts with {schemes[0]}://")
        return url

    return AfterValidator(check)


def libpq_url(url: str) -> str:
    return url.replace("postgresql+psycopg://", "postgresql://", 1)


def _libpq_can_read(url: str) -> str:
    try:
        conninfo_to_dict(libpq_url(url))
    except (ProgrammingError, UnicodeError):  # Its message could quote the password.
        raise ValueError("has an option that PostgreSQL does not know, or needs percent-encoding") from None
    return url


_REDIS_URL = re.compile(
    r"(?P<scheme>rediss?)://(?:(?P<login>.*?)@)??"
    r"(?P<rest>(?:[\w.-]*|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?(?:/[0-9]*)?(?:\?(?:\w+=[^#]*)?)?)",
    re.IGNORECASE | re.ASCII,
)


def _encoded_redis_url(url: str) -> str:
    """Hosts hand out passwords with `/`, `#` or `;` in them, which would end that part of a URL."""
    if not (parts := _REDIS_URL.fullmatch(url)):
        raise ValueError("must be a URL like redis://USER:PASSWORD@HOST:6379/0, or rediss:// for TLS")
    login = f"{quote(parts['login'], safe=':%')}@" if parts["login"] else ""
    return f"{parts['scheme'].lower()}://{login}{parts['rest']}"


def _names_a_host(url: str) -> str:
    if not urlsplit(url).hostname:
        raise ValueError("must name a host")
    return url


PostgresUrl = Annotated[
    str, _url("postgresql", "postgres", "postgresql+psycopg", lists_hosts=True), AfterValidator(_libpq_can_read)
]
RedisUrl = Annotated[str, AfterValidator(_encoded_redis_url), _url("redis", "rediss")]
WebUrl = Annotated[str, _url("https", "http"), AfterValidator(_names_a_host)]
Seconds = Annotated[float, Field(gt=0, le=366 * 86400)]
Networks = Literal["public", "loopback", "any"]
Count = Annotated[int, Field(ge=1, le=100_000)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PAYONCE_", env_ignore_empty=True, validate_by_name=True, frozen=True)

    database_url: PostgresUrl = Field(
        validation_alias="DATABASE_URL", repr=False, description="PostgreSQL 15 or newer, as the runtime role."
    )
    migration_database_url: PostgresUrl | None = Field(
        default=None,
        repr=False,
        description="The owner role. Without one, the runtime role could turn the ledger's protection off.",
    )
    redis_url: RedisUrl | None = Field(
        default=None,
        validation_alias="REDIS_URL",
        repr=False,
        description="The broker and the shared rate limit. Needed by the relay and the workers.",
    )
    secret_key: SecretStr | None = Field(
        default=None, min_length=24, description="Long random text that encrypts stored secrets."
    )
    old_secret_key: SecretStr | None = Field(
        default=None, min_length=24, description="A second key that only decrypts, while the key is rotated."
    )
    metrics_token: SecretStr | None = Field(
        default=None, description="The bearer token for `/metrics`. Without one, `/metrics` is a 404."
    )
    require_second_factor: bool = Field(
        default=False, description="An operator without a second factor can only set one up, or log out."
    )
    port: int = Field(default=8000, ge=1, le=65535, validation_alias="PORT", description="Where `web` listens.")

    lease_seconds: Seconds = Field(
        default=60, description="How long after a worker dies or freezes another takes over its work."
    )
    provider_timeout_seconds: Seconds = Field(
        default=25,
        description="How long a whole call to a provider may take, at most half the lease. "
        "A call that takes longer is unknown until it is looked up.",
    )
    sweep_interval_seconds: Seconds = Field(default=120, description="How often the sweep runs.")
    stuck_after_seconds: Seconds = Field(
        default=120,
        description="How long an operation may go without an answer before the sweep asks the provider again. "
        "After five times this, an unknown outcome becomes a case.",
    )
    challenge_seconds: Seconds = Field(
        default=3600,
        description="How long a shopper has for 3-D Secure or a redirect, if the payment has no `expires_at`.",
    )
    dispute_warning_seconds: Seconds = Field(
        default=3 * 86400, description="How long before an unanswered dispute's deadline `dispute.due_soon` is sent."
    )
    overdue_after_seconds: Seconds = Field(
        default=7 * 86400, description="How long a provider or a bank may keep something pending before it is a case."
    )
    settlement_grace_days: int = Field(
        default=3,
        ge=0,
        le=366,
        description="How far reports must reach past a movement before it counts as missing. "
        "A larger value delays noticing a payment that is missing from the reports.",
    )
    retention_days: int = Field(
        default=14, ge=1, le=36600, description="How long the bodies of webhooks and the outbox's errors are kept."
    )
    alert_url: WebUrl | None = Field(
        default=None, repr=False, description="Receives each new case, in the form that Slack accepts."
    )

    webhook_networks: Networks = Field(
        default="public", description="Where merchants' webhooks may go: `public`, also `loopback`, or `any`."
    )
    webhook_retry_cap_seconds: Seconds = Field(
        default=6 * 3600, description="The longest wait between two tries of a webhook to a merchant."
    )

    web_processes: Count = Field(default=1, description="Processes per `web`.")
    web_threads: Count = Field(default=64, description="Threads per web process. `?wait` may use three quarters.")
    requests_per_second: float | None = Field(
        default=None,
        ge=0.001,
        le=1_000_000,
        description="The most API requests a second from one merchant to one web process. Past it, the answer is 429.",
    )
    worker_threads: Count = Field(default=64, description="Provider calls that one `worker` makes at once.")
    database_connections: Count = Field(default=10, description="The most database connections per process.")
    session_pooling: bool = Field(
        default=False, description="The pooler in front of PostgreSQL gives each connection one session for good."
    )
    in_flight_per_queue: Count = Field(
        default=256, description="The most outbox rows that workers are given, per queue."
    )
    in_flight_per_provider: Count = Field(
        default=64, description="The most outbox rows that workers are given, per provider account."
    )

    @model_validator(mode="after")
    def _a_call_fits_in_a_lease(self) -> Self:
        # The other half is for looking up the provider's name, and for storing its answer.
        if self.lease_seconds < 2 * self.provider_timeout_seconds:
            raise ValueError(
                f"PAYONCE_LEASE_SECONDS ({self.lease_seconds:g}) must be at least twice "
                f"PAYONCE_PROVIDER_TIMEOUT_SECONDS ({self.provider_timeout_seconds:g})"
            )
        return self

    @property
    def escalate_after_seconds(self) -> float:
        return 5 * self.stuck_after_seconds

    @property
    def in_flight(self) -> timedelta:
        """How long a call may yet take effect.

        A worker starts it within the lease, and gives it up within half of another. A short lease does not hurry the
        provider, which states no limit.
        """
        return timedelta(seconds=max(3 * self.lease_seconds, 1.5 * self.stuck_after_seconds))

    @property
    def retry_cap_seconds(self) -> float:
        """The longest wait between two tries of a row."""
        return 2 * self.lease_seconds

    @property
    def settlement_grace(self) -> timedelta:
        return timedelta(days=self.settlement_grace_days)

    def require_redis_url(self) -> str:
        if self.redis_url is None:
            raise UsageError("REDIS_URL is not set.")
        return self.redis_url

    def secret_keys(self) -> list[str]:
        """The present key, and during a rotation the one that it replaces."""
        if self.secret_key is None:
            raise UsageError("PAYONCE_SECRET_KEY is not set. Make one with: openssl rand -hex 32")
        return [key.get_secret_value() for key in (self.secret_key, self.old_secret_key) if key]


class _FromEnvironment(Settings):
    # Or PAYONCE_PORT would count as PORT, and Kubernetes sets that to a URL beside a service named payonce.
    model_config = SettingsConfigDict(validate_by_name=False)


def variable_name(field: str) -> str:
    alias = Settings.model_fields[field].validation_alias if field in Settings.model_fields else field
    return alias if isinstance(alias, str) else f"PAYONCE_{field.upper()}"


def load_settings() -> Settings:
    """Read the environment. What is wrong is named in one line that never quotes a value."""
    try:
        return _FromEnvironment()  # type: ignore[call-arg]
    except ValidationError as invalid:
        error = invalid.errors()[0]
        message = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            raise UsageError(f"{message}.") from None
        name = variable_name(str(error["loc"][0]))
        if error["type"] == "missing":
            raise UsageError(f"{name} is not set. To try Payonce without one, run: payonce up") from None
        if error["type"] == "too_short":
            message = f"must be at least {error['ctx']['min_length']} characters long"
        raise UsageError(f"{name}: {message}.") from None
