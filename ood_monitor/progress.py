"""How long work reports its progress without knowing who is watching."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Advance = Callable[[], None]
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Opens a stage with a description and a number of steps, and gives the call for each step."""


def silent(description: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda: None)
