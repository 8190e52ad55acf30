"""Detection of near misses: keys, ids and sides that were probably meant as another."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from pydantic.alias_generators import to_snake

_MAX_LENGTH = 80  # longer names are compared by `normalize_name` only
_MIN_TYPO_LENGTH = 3
_MIN_SIMILARITY = 0.8
_OPTIONAL_WORDS = {"assigned", "current", "id"}  # people omit them: `targets`, `homeBase`
_SERIAL = re.compile(r"\d+|(?<![^\W_])[^\W_](?![^\W_])")  # a number, or a letter on its own
_SEPARATOR = re.compile(r"(?<!\d)[\W_]+|[\W_]+(?!\d)")  # except between two numbers


def normalize_name(name: str) -> str:
    """Return `name` in one Unicode form, without case, spacing and punctuation."""
    return _SEPARATOR.sub("", unicodedata.normalize("NFKC", name).casefold()) or name


class NameIndex:
    """Finds the name that a text misspells, in time independent of the number of names."""

    def __init__(self, names: Iterable[tuple[str, str]]) -> None:
        """`names` holds pairs of a spelling and the value that a lookup returns for it."""
        self._names = [(name, value) for name, value in names if name]
        self._by_normalized = {normalize_name(name): value for name, value in self._names[::-1]}
        self._by_deletion: dict[str, tuple[str, str]] = {}

    def find_equivalent(self, text: str) -> str | None:
        """Return the value of a name that differs from `text` only in case or punctuation."""
        return self._by_normalized.get(normalize_name(text))

    def find_near_miss(self, text: str) -> str | None:
        """Like `find_equivalent`, but also allow one extra, missing, wrong or moved character.

        Members of one series, such as `jet-1` and `jet-2`, are not near misses of each other.
        """
        if not self._names:
            return None
        if (value := self.find_equivalent(text)) is not None:
            return value
        if not self._by_deletion:
            self._by_deletion = {
                deletion: (name, value)
                for name, value in self._names[::-1]
                if len(name) >= _MIN_TYPO_LENGTH
                for deletion in _list_deletions(name)
            }
        for deletion in _list_deletions(text):
            if match := self._by_deletion.get(deletion):
                return None if _get_series(match[0]) == _get_series(text) else match[1]
        return None


def is_respelling(key: str, known_key: str) -> bool:
    """Return whether two keys differ only in case, punctuation or plurals."""
    return "".join(_split_words(key)) == "".join(_split_words(known_key))


def find_similar_key(key: str, known_keys: list[str]) -> str | None:
    """Return the member of `known_keys` that `key` most resembles, or None."""
    if len(key) > _MAX_LENGTH:
        return None
    by_normalized = {normalize_name(known): known for known in known_keys[::-1]}
    for known in known_keys:
        if is_respelling(key, known):
            return known
    if required := _get_required_words(key):
        for known in known_keys:
            if required == _get_required_words(known):
                return known
    for match in get_close_matches(normalize_name(key), by_normalized, 1, _MIN_SIMILARITY):
        return by_normalized[match]
    return NameIndex((known, known) for known in known_keys).find_near_miss(key)


def _list_deletions(name: str) -> list[str]:
    """Two names are one edit apart if their lists share an entry."""
    name = normalize_name(name)
    if len(name) > _MAX_LENGTH:
        return []
    return [name, *(name[:index] + name[index + 1 :] for index in range(len(name)))]


def _get_series(name: str) -> str:
    return normalize_name(_SERIAL.sub("0", name))


@lru_cache(maxsize=4096)
def _split_words(key: str) -> list[str]:
    words = re.findall(r"[^\W_]+", to_snake(key).removeprefix("is_"))
    return [re.sub(r"ies$", "y", word).removesuffix("s") for word in words]


def _get_required_words(key: str) -> str:
    return "".join(word for word in _split_words(key) if word not in _OPTIONAL_WORDS)
