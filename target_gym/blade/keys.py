"""Validation of a record's keys, so that a misspelt key is not taken for an unknown one."""

from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

from pydantic import AliasChoices, BaseModel, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from target_gym.blade.spelling import find_similar_key, is_respelling, normalize_name

KEY_ERROR_TYPE = "misspelt_key"

# A file may have both the old and the new key for these, with different values. The new one wins.
_RENAMED_FIELDS = ("color", "current_side_id")


def validate_keys(
    model: type[BaseModel], fields: dict[str, Any], exempt_keys: Collection[str] = ()
) -> dict[str, Any]:
    """Return `fields` without redundant spellings of a key.

    Args:
        model: The schema of the record.
        fields: The record.
        exempt_keys: Unknown keys that are never near misses.

    Raises:
        ValidationError: A key is a near miss of one of `model`'s, or two spellings conflict.
    """
    if fields.keys() <= _get_file_keys(model):
        return fields
    field_names = get_field_names(model)
    given_keys: dict[str, str] = {}  # by field name
    redundant_keys = set()
    for key in (key for key in field_names if key in fields):
        first_key = given_keys.setdefault(field_names[key], key)
        if first_key != key and field_names[key] not in _RENAMED_FIELDS:
            if fields[key] != fields[first_key]:
                raise make_key_error(key, f"conflicts with {first_key!r}, which means the same")
            redundant_keys.add(key)

    if "side_id" in given_keys:  # `sideName` stands in for it in old files
        given_keys.setdefault("side_name", given_keys["side_id"])
    absent_keys = tuple(key for key, name in field_names.items() if name not in given_keys)
    for key in fields:
        if not isinstance(key, str) or key in field_names or key in exempt_keys:
            continue
        # Beside the right key, a loosely similar one is more likely a fork's own than a typo.
        intended_key = _find_similar_key(key, absent_keys)
        if respelt_key := _find_respelt_key(model, key):
            given_key = given_keys.get(field_names[respelt_key])
            if given_key and _is_duplicate(key, respelt_key, fields[key], fields[given_key]):
                intended_key = given_key
        if intended_key:
            raise make_key_error(key, f"unknown key. Did you mean {intended_key!r}?")
    return {key: value for key, value in fields.items() if key not in redundant_keys}


def make_key_error(key: str, message: str) -> ValidationError:
    error_type = PydanticCustomError(KEY_ERROR_TYPE, "{message}", {"message": message})
    details = InitErrorDetails(type=error_type, loc=(key,), input=key)
    return ValidationError.from_exception_data("keys", [details])


@cache
def get_field_names(model: type[BaseModel]) -> dict[str, str]:
    """Return the field name for each accepted key, with the keys of current files first."""
    names: dict[str, str] = {}
    for name, field in model.model_fields.items():
        aliases = field.validation_alias
        choices = aliases.choices if isinstance(aliases, AliasChoices) else []
        names |= dict.fromkeys([field.alias or name, *map(str, choices), name], name)
    return names


@cache
def _get_file_keys(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model.model_fields.items())


@lru_cache(maxsize=4096)
def _find_similar_key(key: str, known_keys: tuple[str, ...]) -> str | None:
    return find_similar_key(key, list(known_keys))


@lru_cache(maxsize=4096)
def _find_respelt_key(model: type[BaseModel], key: str) -> str | None:
    return next((known for known in get_field_names(model) if is_respelling(key, known)), None)


def _is_duplicate(key: str, known_key: str, value: Any, known_value: Any) -> bool:
    """A plural with another type of value, as `sideIds` beside `sideId`, is a key of its own."""
    is_same_type = known_value is None or type(value) is type(known_value)
    return is_same_type or normalize_name(key) == normalize_name(known_key)
