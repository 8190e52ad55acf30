"""The wording of errors that several layers raise."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


def unknown_name(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """An error for a name that is not one of `known`, pointing at the nearest that is."""
    known = list(known)
    nearest = get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return ValueError(f"Unknown {kind} {name!r}.{hint} Expected one of: {', '.join(known)}.")


def check_count(name: str, value: object, least: int, most: int) -> None:
    """Raise `ValueError` unless `value` is a whole number from `least` to `most`."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= int(value) <= most):  # type: ignore[call-overload]
        raise ValueError(f"{name} must be a whole number from {least} to {most}, got {value!r}.")
