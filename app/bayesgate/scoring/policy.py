"""The operator's choices about acting on mail and learning from it.

A change is checked when it is made. Any mix of settings and stored changes gives a policy, since a
service and a shell may have been started with different settings.
"""

from collections.abc import Callable, Mapping
from typing import Any, Final, Literal

from pydantic import BaseModel, ConfigDict

from bayesgate.errors import InvalidInputError
from bayesgate.settings import Settings


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True)

    threshold: float | None  # None: set from the site's good mail and the budget
    false_positive_budget: float
    block_threshold: float | Literal["auto"] | None
    decay: float
    shadow: bool
    learning: bool
    self_learning: bool


_YES_OR_NO: Final = (lambda value: isinstance(value, bool), "true or false")
_ALLOWED: Final[dict[str, tuple[Callable[[Any], bool], str]]] = {
    "threshold": (
        lambda value: value is None or _is_within(value, 0, 1),
        "from 0 to 1, or null to have it set from the site's good mail",
    ),
    "false_positive_budget": (
        lambda value: _is_within(value, 1e-6, 0.2),
        "a share of good mail from 0.000001 to 0.2: 0.001 is one in a thousand",
    ),
    "block_threshold": (
        lambda value: value in (None, "auto") or _is_within(value, 0, 1),
        "from 0 to 1, auto, or null to turn blocking off",
    ),
    "decay": (lambda value: _is_within(value, 0, 1) and value > 0, "above 0 and at most 1"),
    "prior": (
        lambda value: value is None or (_is_within(value, 0, 1) and 0 < value < 1),
        "above 0 and below 1",
    ),
    "shadow": _YES_OR_NO,
    "learning": _YES_OR_NO,
    "self_learning": _YES_OR_NO,
}


def policy_from(settings: Settings, changes: Mapping[str, Any]) -> Policy:
    return Policy(**{name: changes.get(name, getattr(settings, name)) for name in Policy.model_fields})


def check(kind: str, value: Any, called: str | None = None) -> None:
    """Refuse a value that is out of range for a `kind` of dial. `called` is the caller's name for it."""
    is_allowed, allowed = _ALLOWED[kind]
    if not is_allowed(value):
        raise InvalidInputError(f"{called or kind} must be {allowed}")


def check_change(policy: Policy, change: Mapping[str, Any]) -> None:
    for name, value in change.items():
        if name not in Policy.model_fields:
            raise InvalidInputError(f"the policy has no {name[:40]!r}")
        check(name, value)
    new = policy.model_copy(update=change)
    flag_at, block_at = new.threshold, new.block_threshold
    is_touched = change.keys() & {"threshold", "block_threshold"}
    if is_touched and flag_at is not None and isinstance(block_at, int | float) and block_at < flag_at:
        raise InvalidInputError(
            f"block_threshold {block_at} is below threshold {flag_at}: only flagged mail can be blocked"
        )


def _is_within(value: Any, least: float, most: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and least <= value <= most
