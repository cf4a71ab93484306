"""Check a change of the policy, and lay the stored changes over the settings.

A change is checked when it is made. Any mix of settings and stored changes gives a policy, since a
service and a shell may have been started with different settings.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from bayesgate.errors import InvalidInputError
from bayesgate.settings import Policy as Policy
from bayesgate.settings import Settings


def policy_from(settings: Settings, changes: Mapping[str, Any]) -> Policy:
    return Policy(**{name: changes.get(name, getattr(settings, name)) for name in Policy.model_fields})


def check(name: str, value: Any, called: str | None = None) -> None:
    """Refuse a value that is out of range for a part of the policy. `called` is the caller's name for it."""
    try:
        Policy.model_validate({name: value}, strict=True)
    except ValidationError:
        raise InvalidInputError(f"{called or name} must be {Policy.model_fields[name].description}") from None


def check_change(policy: Policy, change: Mapping[str, Any]) -> None:
    for name, value in change.items():
        check(name, value)
    new = policy.model_copy(update=change)
    flag_at, block_at = new.threshold, new.block_threshold
    is_touched = change.keys() & {"threshold", "block_threshold"}
    if is_touched and flag_at is not None and isinstance(block_at, int | float) and block_at < flag_at:
        raise InvalidInputError(
            f"block_threshold {block_at} is below threshold {flag_at}: only flagged mail can be blocked"
        )
