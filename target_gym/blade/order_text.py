"""Reading an order that is written as a call. It is parsed, and never run."""

import ast
from typing import Any, NamedTuple

from target_gym.blade import json_text

MOST_CHARACTERS = 100_000
MOST_ORDERS = 10_000  # in one action


class OrderError(ValueError):
    """An order that did nothing."""


class Call(NamedTuple):
    name: str
    args: list[Any]
    kwargs: dict[str, Any]


def parse(text: object) -> Call:
    if not isinstance(text, str):
        raise OrderError("an order must be a string")
    if len(text) > MOST_CHARACTERS:
        raise OrderError(f"longer than the limit of {MOST_CHARACTERS:,} characters")
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise OrderError(f"not a call ({getattr(error, 'msg', error)})") from None
    except (RecursionError, MemoryError):
        raise OrderError(f"nested more than {json_text.MOST_DEPTH} deep") from None
    match tree:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(value=ast.Name(id="self"), attr=name)):
            keywords = {str(keyword.arg): _literal(keyword.value) for keyword in tree.keywords}
            if len(keywords) < len(tree.keywords):
                raise OrderError("a keyword is repeated")
            return Call(name, [_literal(argument) for argument in tree.args], keywords)
    raise OrderError("not a call to one of the orders")


def _literal(node: ast.expr) -> Any:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError, ArithmeticError, RecursionError):
        raise OrderError(f"the argument at column {node.col_offset + 1} is not a literal") from None
    try:
        json_text.check_values(value)
    except json_text.ScenarioError as error:
        raise OrderError(f"the argument at column {node.col_offset + 1}: {error}") from None
    return value
