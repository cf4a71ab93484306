"""Find the allow or block rule that decides a message for one recipient."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from bayesgate.mail import Reading


class Match(NamedTuple):
    id: int
    effect: Literal["allow", "block"]


def rule_for(rules: Mapping[bytes, Any], reading: Reading, recipient: str) -> Match | None:
    """`recipient` is folded, and empty where the door was told of none."""
    match: Match | None = rules.get(reading.address)
    return match
