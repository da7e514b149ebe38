"""The terminal: results on standard output, progress on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ood_monitor.progress import Advance

# Markup is off so that a drive or topic named like "[red]" stays text.
console = Console(markup=False, emoji=False, highlight=False)


@contextmanager
def progress(description: str, total: int) -> Iterator[Advance]:
    """A progress bar for one stage. Without a terminal, one line when the stage ends."""
    columns = (
        TextColumn("{task.description:<28}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        yield partial(bar.advance, bar.add_task(description, total=total))
