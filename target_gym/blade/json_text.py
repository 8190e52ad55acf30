"""JSON in and out, with stated limits, and errors that say where the fault is."""

import codecs
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pydantic_core
from pydantic import ValidationError

from target_gym.blade.keys import KEY_ERROR_TYPE

MOST_BYTES = 64 * 2**20
MOST_DEPTH = 32
_MOST_BITS = 1023  # what a float can hold
_CHUNK_BYTES = 2**20
_REPEATED = object()

Json = dict[str, Any]
Location = Sequence[str | int]


class ScenarioError(ValueError):
    """Input that cannot be read. The message starts with the JSON path of the fault."""


def json_path(location: Location) -> str:
    return "$" + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)


def fault(location: Location, problem: str) -> ScenarioError:
    return ScenarioError(f"{json_path(location)}: {problem}")


def explain(error: ValidationError) -> ScenarioError:
    """The first of a validation's faults."""
    first, *others = error.errors(include_url=False)
    problem = first["msg"].removeprefix("Value error, ")
    if first["type"] in ("model_type", "dict_type"):
        problem = "Input should be an object"
    if first["type"] not in ("missing", KEY_ERROR_TYPE):
        problem += f", got {brief(first['input'])}"
    return fault(first["loc"], problem + (f" (and {len(others)} more)" if others else ""))


def brief(value: object, most: int = 80) -> str:
    text = repr(value)
    return text if len(text) <= most else f"{text[:most]}..."


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    _check_size(path.stat().st_size, most)
    chunks: list[bytes] = []
    byte_count = 0
    with path.open("rb") as file:
        # A pipe has no size, and `read(most)` would allocate all of `most`.
        while chunk := file.read(_CHUNK_BYTES):
            chunks.append(chunk)
            byte_count += len(chunk)
            _check_size(byte_count, most)
    return b"".join(chunks)


def decode(data: str | bytes) -> str:
    """The text of JSON that is in any of the encodings that JSON has had.

    An incomplete last character is dropped, so that `parse` reports the JSON as cut off.
    """
    if isinstance(data, str):
        return data.removeprefix("\ufeff")
    try:
        return codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data)
    except UnicodeDecodeError as error:
        problem = f"byte {error.start:,} is not {error.encoding}. Save the file as UTF-8"
        raise fault(
            _end_of(data[: error.start].decode(error.encoding, "replace")), problem
        ) from None


def parse(data: str | bytes) -> Any:
    _check_size(len(data), MOST_BYTES)
    text = decode(data)
    try:
        value = json.loads(text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        problem = "the JSON is cut off" if cut_off else f"invalid JSON ({error.msg})"
        where = f"at line {error.lineno}, column {error.colno}"
        raise fault(_end_of(text[: error.pos]), f"{problem} {where}") from None
    except RecursionError:
        raise fault((), f"nested more than {MOST_DEPTH} deep") from None
    except ValueError:
        raise fault((), "a number has thousands of digits") from None
    check_values(value)
    return value


def parse_prefixes(data: str | bytes) -> Iterator[Any]:
    """Yield the unvalidated values of prefixes of doubling length, for rejecting `data` early."""
    _check_size(len(data), MOST_BYTES)
    length = 2 * _CHUNK_BYTES
    while length < len(data):
        yield _parse_partial(decode(data[:length]))
        length *= 2


def check_values(value: Any, location: tuple[str | int, ...] = ()) -> None:
    """Refuse what could not be written back, even under keys that no rule reads."""
    if isinstance(value, dict | list | tuple):
        if len(location) >= MOST_DEPTH:
            raise fault(location, f"nested more than {MOST_DEPTH} deep")
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(value, dict):
                _check_key(key, location)
            check_values(item, (*location, key))
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise fault(location, f"Input should be a finite number, got {value}")
    elif isinstance(value, str):
        if not value.isascii() and value.encode(errors="replace").decode() != value:
            raise fault(location, f"half of a surrogate pair in {brief(value)}")
    elif isinstance(value, int):
        if value.bit_length() > _MOST_BITS:
            raise fault(location, "a number has hundreds of digits")
    elif value is _REPEATED:
        raise fault(location, "this key is in its object twice")
    elif value is not None:
        raise fault(location, f"Input should be a JSON value, got {brief(value)}")


def dump(value: Any, indent: int | None = None) -> bytes:
    return pydantic_core.to_json(value, indent=indent)


def copied(value: Any) -> Any:
    """A deep copy of JSON data, several times faster than `copy.deepcopy`."""
    return pydantic_core.from_json(dump(value))


def _object(pairs: list[tuple[str, Any]]) -> Json:
    """`json` would keep only the last value of a key. This leaves a mark for `check_values`."""
    result: Json = {}
    for key, value in pairs:
        result[key] = _REPEATED if key in result else value
    return result


def _check_key(key: Any, location: tuple[str | int, ...]) -> None:
    if not isinstance(key, str):
        raise fault(location, f"a key should be a string, got a {type(key).__name__}")
    if not key.isascii():
        check_values(key, location)


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise fault((), f"larger than the limit of {most // 2**20:,} MiB")


def _parse_partial(start: str) -> Any:
    """Return the value of the start of a JSON text, or None if it is invalid."""
    try:
        return pydantic_core.from_json(
            start.encode(errors="replace"), allow_partial="trailing-strings"
        )
    except ValueError:
        return None


def _end_of(start: str) -> Location:
    """The path of the last value in the start of a JSON text."""
    value = _parse_partial(start)
    location: list[str | int] = []
    while isinstance(value, dict | list) and value and len(location) < MOST_DEPTH:
        key: Any = next(reversed(value)) if isinstance(value, dict) else len(value) - 1
        location.append(key)
        value = value[key]
    return location
