"""The kernels, memory traffic and host syncs of one call of a program, from its GPU HLO text."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_KERNEL_OPCODES = ("fusion", "custom-call", "copy", "sort")
_CONTROL_FLOW_OPCODES = ("call", "conditional", "while")
_NAME = re.compile(r"%[\w.-]+")
_ARRAY = re.compile(r"(?P<dtype>\w+)\[(?P<dimensions>[\d,]*)\]")
_OPERATION = re.compile(r" (?P<opcode>[a-z][a-z\d-]*)\((?P<operands>[^)]*)\)")
_CALLEES = re.compile(r"\b(?:body|condition|to_apply|\w+_computations?)=(\{[^}]*\}|[^ ]+)")
_TRIP_COUNT = re.compile(r'"known_trip_count":\{"n":"(\d+)"')


class Counts(NamedTuple):
    kernels: int = 0
    bytes: int = 0
    host_syncs: int = 0


class _Instruction(NamedTuple):
    result_bytes: int
    opcode: str
    operands: set[str]
    attributes: str


def count_hlo(text: str) -> Counts:
    """Count the entry computation of `Compiled.as_text()`.

    A kernel's bytes are its distinct operands plus its result. A loop with a known trip count is
    counted that many times. Any other loop, and a conditional, costs one host sync and counts each
    of its computations once.
    """
    computations = _parse_computations(text)

    def list_counts(name: str) -> Iterator[Counts]:
        instructions = computations[name]
        for result_bytes, opcode, operands, attributes in instructions.values():
            if opcode in _KERNEL_OPCODES:
                operand_bytes = sum(instructions[operand].result_bytes for operand in operands)
                yield Counts(kernels=1, bytes=result_bytes + operand_bytes)
            elif opcode in _CONTROL_FLOW_OPCODES:
                trip_count = _TRIP_COUNT.search(attributes)
                if opcode != "call" and not trip_count:
                    yield Counts(host_syncs=1)
                repeats = int(trip_count[1]) if trip_count else 1
                for callee in _NAME.findall(" ".join(_CALLEES.findall(attributes))):
                    yield Counts(*(repeats * count for count in sum_counts(callee)))

    def sum_counts(name: str) -> Counts:
        return Counts(*map(sum, zip(*list_counts(name), strict=True)))

    return sum_counts("ENTRY")


def _parse_computations(text: str) -> dict[str, dict[str, _Instruction]]:
    """Return the instructions of each computation by name. The entry's name is "ENTRY"."""
    computations: dict[str, dict[str, _Instruction]] = {}
    instructions: dict[str, _Instruction] = {}
    for line in text.splitlines():
        if line.startswith(("%", "ENTRY ")):
            instructions = computations[line.split()[0]] = {}
        elif line.startswith(("  %", "  ROOT %")):
            target, definition = line.split(" = ", 1)
            shape, opcode, operands, attributes = _OPERATION.split(definition, maxsplit=1)
            instructions[target.split()[-1]] = _Instruction(
                _count_shape_bytes(shape), opcode, set(_NAME.findall(operands)), attributes
            )
    return computations


def _count_shape_bytes(shape: str) -> int:
    total = 0
    for dtype, dimensions in _ARRAY.findall(shape):
        bits = re.search(r"\d+", dtype)  # `pred` has none and is a byte; `token` holds no data
        element_bits = int(bits[0]) if bits else 8 * (dtype == "pred")
        total += element_bits * math.prod(map(int, re.findall(r"\d+", dimensions))) // 8
    return total
