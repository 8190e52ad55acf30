"""Reading the values of command-line arguments."""

import argparse
import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if text.isdecimal() and least <= int(text) <= most:
            return int(text)
        raise argparse.ArgumentTypeError(
            f"expected a whole number from {least} to {most}: {text!r}"
        )

    return parse


def seeds(text: str) -> range:
    first, dash, last = (part.strip() for part in text.partition("-"))
    if first.isdecimal() and (last.isdecimal() or not dash):
        found = range(int(first), int(last) + 1) if dash else range(int(first))
        if found and found.stop <= 2**32:
            return found
    raise argparse.ArgumentTypeError(f"expected a count, or a range such as 1000-1999: {text!r}")


def path(text: str) -> Path:
    """A shell leaves the ~ in --out=~/run.html."""
    return Path(os.path.expanduser(text))  # noqa: PTH111  # which never raises


def position(text: str) -> tuple[float, float]:
    with contextlib.suppress(ValueError):
        latitude, longitude = map(float, text.split(","))
        return latitude, longitude
    raise argparse.ArgumentTypeError(f"expected LAT,LON in degrees, as in 43.6,1.4: {text!r}")


def setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    parts = [_value(part.strip()) for part in value.strip(" ()[]").split(",")]
    return name.strip(), parts[0] if len(parts) == 1 else tuple(parts)


def _value(text: str) -> Any:
    for read in (int, float):
        with contextlib.suppress(ValueError):
            return read(text)
    return {"true": True, "false": False}.get(text.lower(), text)
