"""How long work tells of itself. This base class tells nobody."""

from bayesgate.sources.items import Skipped


class Progress:
    def begin(self, stage: str, total: int | None) -> None:
        pass

    def advance(self, messages: int) -> None:
        pass

    def skip(self, skipped: Skipped) -> None:
        pass
