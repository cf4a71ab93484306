"""Progress and the names of skipped files, on standard error."""

from collections import Counter
from typing import Final

from rich import console, progress

from bayesgate.sources.items import LeftOut, Skipped
from bayesgate.training.wording import skip_line

# A folder may hold thousands of deleted messages. Unreadable files are all named, since each is a fault.
_MOST_NAMED: Final = 20


class Progress(progress.Progress):
    """A thread draws the bars inside `with`, so fork before that. Skipped files are always named."""

    def __init__(self, *, shown: bool = True) -> None:
        super().__init__(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            refresh_per_second=4,
            disable=not shown,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self.skipped = Counter[str]()

    def begin(self, stage: str, total: int | None) -> None:
        for task in self.tasks:
            self.update(task.id, total=task.completed, completed=task.completed)
        self.add_task(stage, total=total)

    def count(self, messages: int) -> None:
        self.advance(self.task_ids[-1], messages)

    def skip(self, *skipped: Skipped) -> None:
        for each in skipped:
            self.skipped["left_out" if isinstance(each, LeftOut) else "unreadable"] += 1
            if self.skipped["left_out"] <= _MOST_NAMED or not isinstance(each, LeftOut):
                self.console.out(skip_line(each), highlight=False)
