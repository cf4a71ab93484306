"""Progress and the names of skipped files, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Final

from bayesgate.sources.items import LeftOut, Skipped
from bayesgate.training.progress import Progress
from bayesgate.training.wording import skip_line

if TYPE_CHECKING:
    from rich.progress import Progress as Display

# A folder may hold thousands of deleted messages. Unreadable files are all named, since each is a fault.
_MOST_NAMED: Final = 20


class _Bars(Progress):
    def __init__(self, display: "Display") -> None:
        self._display = display
        self._left_out = 0

    def begin(self, stage: str, total: int | None) -> None:
        for task in self._display.tasks:
            self._display.update(task.id, total=task.completed, completed=task.completed)
        self._task = self._display.add_task(stage, total=total)
        self._drawn = 0.0

    def advance(self, messages: int) -> None:
        self._display.advance(self._task, messages)
        if (now := self._display.get_time()) - self._drawn > 0.1:
            self._drawn = now
            self._display.refresh()

    def skip(self, skipped: Skipped) -> None:
        if isinstance(skipped, LeftOut):
            self._left_out += 1
            if self._left_out > _MOST_NAMED:
                return
        self._display.console.out(skip_line(skipped), highlight=False)


@contextmanager
def progress_bar(*, shown: bool = True) -> Iterator[Progress]:
    """Skipped files are named also when the bar is not shown."""
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    # Drawn by hand, because a thread that holds a lock must not be running when workers are forked.
    display = bars.Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        disable=not shown,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    with display:
        yield _Bars(display)
