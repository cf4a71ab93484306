"""The operator's choices about acting on mail and learning from it."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from bayesgate.errors import InvalidInputError, describe_problems
from bayesgate.model import DEFAULT_DECAY
from bayesgate.settings import DecayFactor, Probability, Settings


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
