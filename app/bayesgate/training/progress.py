"""Progress and the names of skipped files, on standard error."""

from typing import Final, Self

from bayesgate.sources.items import LeftOut, Skipped
from bayesgate.training.wording import skip_line

# A folder may hold thousands of deleted messages. Unreadable files are all named, since each is a fault.
_MOST_NAMED: Final = 20


class Progress:
    """Bars are drawn inside `with`. Skipped files are named also when they are not `shown`."""

    def __init__(self, *, shown: bool = True) -> None:
        from rich import console, progress

        self._bars = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            auto_refresh=False,  # a thread that holds a lock must not be running when workers are forked
            disable=not shown,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._left_out, self._drawn = 0, 0.0

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def begin(self, stage: str, total: int | None) -> None:
        for task in self._bars.tasks:
            self._bars.update(task.id, total=task.completed, completed=task.completed)
        self._task = self._bars.add_task(stage, total=total)

    def advance(self, messages: int) -> None:
        self._bars.advance(self._task, messages)
        if (now := self._bars.get_time()) - self._drawn > 0.1:
            self._drawn = now
            self._bars.refresh()

    def skip(self, skipped: Skipped) -> None:
        self._left_out += isinstance(skipped, LeftOut)
        if self._left_out <= _MOST_NAMED or not isinstance(skipped, LeftOut):
            self._bars.console.out(skip_line(skipped), highlight=False)
