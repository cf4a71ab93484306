"""What belongs to the site and not to a model: the prior, the policy and the way back."""

from typing import Any, Final, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from app.errors import InvalidInputError, describe_problems
from app.model import DEFAULT_DECAY
from app.settings import DecayFactor, Probability, Settings

# Deeper than anyone rolls back, and it keeps the head row small.
STACK_DEPTH: Final = 100


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    threshold: Probability
    block_threshold: Probability | None
    decay: DecayFactor
    shadow: bool
    learning: bool

    @model_validator(mode="after")
    def _blocks_only_spam(self) -> Self:
        if self.block_threshold is not None and self.block_threshold < self.threshold:
            raise ValueError(f"block_threshold {self.block_threshold} is below threshold {self.threshold}")
        return self


def policy_from(settings: Settings, patches: dict[str, Any]) -> Policy:
    values = {name: getattr(settings, name) for name in Policy.model_fields}
    try:
        return Policy(**{**values, "decay": settings.decay or DEFAULT_DECAY, **patches})
    except ValidationError as error:
        raise InvalidInputError(f"bad policy: {describe_problems(error.errors())}") from None


class Place(NamedTuple):
    """A state to roll back to."""

    version: str
    activated: str


class Site(BaseModel):
    """The live model is `base` plus the ledger's steps after `base_revision`."""

    model_config = ConfigDict(frozen=True)

    version: str  # the name that replies carry; checkpoints leave it alone
    activated: str  # where a rollback lands once the stack is empty
    base: str
    base_revision: int = 0
    switched_in: int = 0  # the last revision that replaced the live model
    stack: tuple[Place, ...] = ()
    rolled_back_in_place: bool = False  # the last switch was a rollback that kept `version`
    prior: float | None = None
    policy: dict[str, Any] = {}

    def changed(self, **fields: Any) -> "Site":
        return self.model_copy(update=fields)

    def pushing(self, version: str) -> "Site":
        return self.changed(stack=(*self.stack, Place(version, self.activated))[-STACK_DEPTH:])
