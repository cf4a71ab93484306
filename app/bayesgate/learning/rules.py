"""The site's allow and block rules, as the ledger gives them."""

from sqlalchemy import Connection

from bayesgate.store.ledger import Head
from bayesgate.tracked_dict import TrackedDict


class RuleBook:
    def __init__(self) -> None:
        self.index = TrackedDict()

    def catch_up(self, db: Connection, head: Head, revision: int) -> None:
        """`revision` is that of the newest entry of rules, or 0."""
