"""A file of orders, each given just before one tick."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, model_validator

from target_gym.blade import json_text
from target_gym.blade.keys import validate_keys
from target_gym.blade.values import Quantity, Text


class _Record(BaseModel, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, fields: Any) -> Any:
        return validate_keys(cls, fields) if isinstance(fields, dict) else fields


class _TimedOrder(_Record):
    tick: Annotated[Quantity, Field(ge=1)]
    action: Text


class _OrdersFile(_Record):
    format: Literal[1]
    orders: list[_TimedOrder]


def read_orders(path: Path) -> list[tuple[int, str]]:
    """Each order's tick and text. Raises `ScenarioError`."""
    try:
        file = _OrdersFile.model_validate(json_text.parse(json_text.read_bytes(path)))
    except ValidationError as error:
        raise json_text.explain(error) from None
    return [(order.tick, order.action) for order in file.orders]
