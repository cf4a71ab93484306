"""Find the verdict that a reported message really got."""

from typing import NamedTuple

from sqlalchemy import Connection

from bayesgate.mail import Reading


class GivenVerdict(NamedTuple):
    delivery: int | None  # its id in the delivery log; None for a plain /score
    recipients: tuple[str, ...]  # folded
    model_version: str
    log_odds: float
    flagged: bool  # or would have been, outside shadow mode


def verdict_given(db: Connection, reading: Reading, identity: bytes, reporter: str) -> GivenVerdict | None:
    """Of several copies of the message, the one that most likely went to `reporter`."""
    return None
