"""Every setting, each also a `BAYESGATE_*` variable. A bad value is refused by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from bayesgate.errors import InvalidInputError, describe_problems
from bayesgate.model import DEFAULT_DECAY
from bayesgate.paths import default_store

MEGABYTE: Final = 1024 * 1024
DEFAULT_BUDGET: Final = 0.001

Probability = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Port = Annotated[int, Field(ge=0, le=65535)]


class Policy(BaseModel, frozen=True):
    """The operator's choices about acting on mail and learning from it. A description follows "must be"."""

    threshold: Probability | None = Field(
        None, description="from 0 to 1, or null to have it set from the site's good mail"
    )
    false_positive_budget: Annotated[float, Field(ge=1e-6, le=0.2)] = Field(
        DEFAULT_BUDGET, description="a share of good mail from 0.000001 to 0.2: 0.001 is one in a thousand"
    )
    block_threshold: Probability | Literal["auto"] | None = Field(
        None, description="from 0 to 1, auto, or null to turn blocking off"
    )
    decay: float = Field(DEFAULT_DECAY, gt=0, le=1, description="above 0 and at most 1")
    shadow: bool = Field(False, description="true or false")
    learning: bool = Field(True, description="true or false")
    self_learning: bool = Field(True, description="true or false")

    @classmethod
    def check(cls, name: str, value: Any, called: str | None = None) -> None:
        """Refuse a value that is out of range. `called` is the caller's name for it."""
        try:
            cls.model_validate({name: value}, strict=True)
        except ValidationError:
            raise InvalidInputError(
                f"{called or name} must be {cls.model_fields[name].description}"
            ) from None


class Settings(BaseSettings, Policy):
    """docs/settings.md describes each of these. What the operator patches into the policy overrides them."""

    model_config = SettingsConfigDict(env_prefix="BAYESGATE_", env_ignore_empty=True, frozen=True)

    store: Path = Field(default_factory=default_store)
    database_url: str | None = Field(None, repr=False)
    no_starter: bool = False

    host: str = "127.0.0.1"
    port: Port = 8000
    workers: int = Field(1, ge=1, le=256)
    spamd_host: str | None = None
    spamd_port: Port | None = None
    spamd_socket: Path | None = None
    allow_tell: bool = False
    milter_host: str | None = None
    milter_port: Port | None = None
    milter_socket: Path | None = None
    keep_spam_headers: bool = False  # another filter runs before this one
    authserv_id: str = ""  # the name in the site's own Authentication-Results headers

    admin_token: str | None = Field(None, repr=False)
    feedback_token: str | None = Field(None, repr=False)
    score_token: str | None = Field(None, repr=False)

    enforce_after: int = Field(100, ge=0)
    # Enough to sort a neglected mailbox by hand; far from enough to junk a whole archive.
    reporter_daily_cap: int = Field(250, ge=0)
    anonymous_daily_cap: int = Field(2_500, ge=0)
    # Names are free, so the feedback token has a cap of its own.
    feedback_daily_cap: int = Field(5_000, ge=0)
    spam_traps: str = ""  # reporters' names, separated by commas
    spam_trap_daily_cap: int = Field(2_500, ge=0)
    self_learning_daily_cap: int = Field(5_000, ge=0)

    # Replaying this many reports takes about a second, which bounds start-up.
    checkpoint_reports: int = Field(10_000, ge=1)
    checkpoint_hours: float = Field(24, gt=0)
    retention_days: float = Field(90, ge=0)
    retention_reports: int = Field(250_000, ge=1)

    delivery_log: bool = True
    delivery_log_days: float = Field(14, gt=0)
    delivery_log_records: int = Field(2_000_000, ge=1)

    max_message_bytes: int = Field(50 * MEGABYTE, ge=1)
    max_batch_messages: int = Field(1_000, ge=1)
    max_table_bytes: int = Field(256 * MEGABYTE, ge=1)
    max_buffered_bytes: int = Field(256 * MEGABYTE, ge=1)
    max_connections: int = Field(4_096, ge=1)
    timeout_seconds: float = Field(60, gt=0)

    @field_validator("port", "spamd_port", "milter_port", mode="before")
    @classmethod
    def _not_from_kubernetes(cls, value: Any, info: ValidationInfo) -> Any:
        """Kubernetes gives every pod BAYESGATE_PORT=tcp://... for a service called bayesgate."""
        is_injected = isinstance(value, str) and value.startswith("tcp://")
        return cls.model_fields[str(info.field_name)].default if is_injected else value

    def policy(self, changes: Mapping[str, Any]) -> Policy:
        """Any mix gives one, since a service and a shell may have been started with different settings."""
        return Policy(**{name: changes.get(name, getattr(self, name)) for name in Policy.model_fields})


def settings_from(**given: Any) -> Settings:
    """The settings of the environment, overridden by each given value that is not None."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InvalidInputError(f"bad setting: {describe_problems(error.errors())}") from None
