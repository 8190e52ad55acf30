"""The kinds of value that scenario files and orders hold, as pydantic checks them."""

from typing import Annotated, Any, NoReturn, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from target_gym.scenario.geometry import wrap_longitude

Item = TypeVar("Item")

_LARGEST = 1e15  # so that a product of two fits a float32
_EARLIEST, _LATEST = -6e10, 2.5e11  # in Unix seconds, within the years that dates have
_MAX_WRAPPED_LATITUDE = 91  # a greater one is more likely a longitude in the wrong position


def refuse_change(self: object, *args: object, **kwargs: object) -> NoReturn:
    raise AttributeError(
        "Scenario objects are read-only snapshots. Give the game an order, or load a new scenario."
    )


class ReadOnlyList(list[Item]):
    """Changing a snapshot could not change its game, so it raises."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = refuse_change

    def __reduce__(self) -> Any:
        return ReadOnlyList, (list(self),)


class ReadOnlyDict(dict[str, Item]):
    __setitem__ = __delitem__ = __ior__ = refuse_change
    clear = pop = popitem = setdefault = update = refuse_change

    def __reduce__(self) -> Any:
        return ReadOnlyDict, (dict(self),)


def _within_limit(number: float) -> float:
    if abs(number) > _LARGEST:
        raise ValueError(f"Input should be at most {_LARGEST:.0e} in size")
    return number


def _whole_if_so(number: Any) -> Any:
    is_whole = isinstance(number, np.integer) or (isinstance(number, float) and number.is_integer())
    return int(number) if is_whole else number


def wrap_over_pole(point: Any) -> Any:
    """Return `[latitude, longitude]`, on the opposite meridian if it is just past a pole."""
    match point:
        case [int() | float() as latitude, int() | float() as longitude] if (
            90 < abs(latitude) < _MAX_WRAPPED_LATITUDE and abs(longitude) <= _LARGEST
        ):
            return (180 if latitude > 0 else -180) - latitude, wrap_longitude(longitude + 180)
    return point


Text = Annotated[str, Field(strict=True)]
Switch = Annotated[bool, Field(strict=True)]
_Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Number = Annotated[_Finite, AfterValidator(_within_limit)]
Amount = Annotated[_Finite, Field(ge=0), AfterValidator(_within_limit)]
Probability = Annotated[_Finite, Field(ge=0, le=1)]
Quantity = Annotated[int, Field(strict=True, ge=0, le=10**9), BeforeValidator(_whole_if_so)]
_KEEP_WHOLE = (AfterValidator(_whole_if_so), PlainSerializer(_whole_if_so))
Tally = Annotated[Number, *_KEEP_WHOLE]
Duration = Annotated[Amount, *_KEEP_WHOLE]
Time = Annotated[_Finite, Field(ge=_EARLIEST, le=_LATEST), *_KEEP_WHOLE]

Latitude = Annotated[_Finite, Field(ge=-90, le=90)]
Longitude = Annotated[Number, AfterValidator(lambda x: x if abs(x) <= 180 else wrap_longitude(x))]
Point = Annotated[
    tuple[Latitude, Longitude],
    BeforeValidator(wrap_over_pole),
    AfterValidator(ReadOnlyList),
    PlainSerializer(list),
]

Id = Annotated[Text, Field(min_length=1)]
OptionalId = Annotated[Text, BeforeValidator(lambda id: "" if id in (None, "None") else id)]
Listed = Annotated[
    list[Item],
    BeforeValidator(lambda items: [] if items is None else items),
    AfterValidator(ReadOnlyList),
]
Items = Annotated[Listed[Item], Field(default_factory=ReadOnlyList)]  # may be left out
