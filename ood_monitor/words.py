"""Numbers as people read them."""

import math


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def setting(share: float) -> str:
    """A share that the user chose, with the digits that they gave."""
    return f"{share * 100:.12g}%"


def at_most(bound: float | None, scale: float = 100, suffix: str = "%") -> str:
    """A bound is rounded up, so that what is printed still holds."""
    if bound is None:
        return "none"
    value = round(bound * scale, 9)
    digits = 1 if value >= 1 else 3
    return f"{math.ceil(round(value * 10**digits, 6)) / 10**digits:,.{digits}f}{suffix}"
