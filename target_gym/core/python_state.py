"""Detecting that a call changed Python state, which tracing would freeze."""

import dataclasses
import dis
import functools
import inspect
import io
import itertools
import operator
import pickle
import random
import sys
import types
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

MAX_OBJECTS = 10_000  # nearest to the function first

_MAX_ITEMS = 100  # of one container
_MAX_ARRAY_SIZE = 10_000
_CLASS_CACHES = ("_abc_impl", "__slotnames__", "__annotations__")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_METHODS = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)
_OPAQUE_PACKAGES = ("jax", "jaxlib", "flax", "logging", "threading")  # which hold no user's state


class _Variable(NamedTuple):
    name: str
    value: Any
    is_in_library: bool = False  # where only random generators count, since caches change freely


class PythonState:
    """The variables and random generators that a user's function can reach, as they are now."""

    def __init__(self, function: Any) -> None:
        self._function = function
        variables = _find_variables(function)
        self._variables = [variable for variable in variables if not variable.is_in_library]
        self.values = [_summarise_value(variable.value) for variable in self._variables]
        found = (value for _, value, _ in variables if isinstance(value, _GENERATORS))
        self._generators: list[Any] = [np.random, random, *found]
        self._generator_states = list(map(_get_generator_state, self._generators))

    def has_drawn(self) -> bool:
        """Return whether a NumPy or Python generator has advanced since."""
        states = list(map(_get_generator_state, self._generators))
        return any(map(_have_other_states, states, self._generator_states))

    def restore_generators(self) -> None:
        for generator, state in zip(self._generators, self._generator_states, strict=True):
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = state
            elif state is not None:
                (getattr(generator, "setstate", None) or generator.set_state)(state)

    def find_changed_variable(self) -> str | None:
        """Return the name of a variable that has changed since, or None."""
        now = PythonState(self._function)
        pairs = zip(now._variables, now.values, self.values, strict=False)
        return next((variable.name for variable, new, old in pairs if new != old), None)

    def find_opaque_iterator(self) -> str | None:
        """Return the name of an iterator with no readable position, such as a generator."""
        for name, value, _ in self._variables:
            is_opaque = isinstance(value, Iterator) and is_library_code(type(value))
            is_readable = isinstance(value, itertools.count | io.IOBase)
            if is_opaque and not is_readable and operator.length_hint(value, -1) < 0:
                return name
        return None

    def find_leaked_tracer(self) -> str | None:
        """Return the name of a variable that has gained a tracer since, or None."""
        known = {id(variable.value) for variable in self._variables}
        for name, value, _ in PythonState(self._function)._variables:
            if isinstance(value, jax.core.Tracer) and id(value) not in known:
                return name
        return None


class _Identity:
    """Equal by identity. It holds its value, so that the id is not reused."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def is_library_code(value: Any) -> bool:
    """Return whether a module, class or function is from this package, Python or a library."""
    module = str(value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None))
    package = module.partition(".")[0]
    if package in ("target_gym", "target_gym_baselines") or package in sys.stdlib_module_names:
        return True
    return "-packages" in str(getattr(sys.modules.get(module), "__file__", ""))


def _find_variables(function: Any) -> list[_Variable]:
    variables, visited = [_Variable("function", function)], set()
    for name, value, is_in_library in variables:  # breadth first, as the list grows
        if (id(value), is_in_library) not in visited and len(variables) < MAX_OBJECTS:
            visited.add((id(value), is_in_library))
            is_in_library |= _is_library_object(value)
            variables += [_Variable(*pair, is_in_library) for pair in _list_references(name, value)]
    return variables


def _is_library_object(value: Any) -> bool:
    transparent = (types.FunctionType, *_METHODS, types.SimpleNamespace, functools.partial)
    if isinstance(value, (*transparent, type, property, dict, list, tuple, deque)):
        return False
    cls = type(value)
    is_env = hasattr(cls, "reset_env") or cls.__module__.startswith("gymnax.wrappers")
    return is_library_code(cls) and not is_env  # an env may hold a user's function or wrapper


def _list_references(name: str, value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, types.FunctionType):
        return list(_iterate_function_variables(value))
    if isinstance(value, _METHODS):
        return [("self", value.__self__), (name, getattr(value, "__func__", None))]
    if isinstance(value, functools.partial):
        return [(name, part) for part in (value.func, value.args, value.keywords)]
    if isinstance(value, dict | list | tuple | deque):
        items = value.values() if isinstance(value, dict) else value
        return [(name, item) for item in itertools.islice(items, _MAX_ITEMS)]
    if isinstance(value, property):
        return [(name, value.fget)]
    if isinstance(value, type) and not is_library_code(value):
        members = [item for item in vars(value).items() if item[0] not in _CLASS_CACHES]
        return members + [(name, base) for base in value.__bases__]
    is_opaque = str(type(value).__module__).partition(".")[0] in _OPAQUE_PACKAGES
    if is_opaque or isinstance(value, type | types.ModuleType):
        return []
    return [(name, type(value)), *_iterate_attributes(value)]


def _iterate_attributes(value: Any) -> Iterator[tuple[str, Any]]:
    cls = type(value)
    if dataclasses.is_dataclass(cls) and is_library_code(cls):  # whose other attributes are caches
        yield from ((field.name, getattr(value, field.name)) for field in dataclasses.fields(cls))
        return
    for name, item in list(vars(value).items()) if cls.__dictoffset__ else ():
        if not isinstance(getattr(cls, name, None), functools.cached_property):
            yield name, item
    if hasattr(cls, "__slots__") and not is_library_code(cls):
        slots = inspect.getmembers_static(cls, inspect.ismemberdescriptor)
        yield from ((name, getattr(value, name, None)) for name, _ in slots)


def _iterate_function_variables(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    if is_library_code(function):
        return
    yield "a default argument", (function.__defaults__, function.__kwdefaults__)
    yield from vars(function).items()
    global_names, all_names = _list_names(code)
    for name in (name for name in global_names if name in function.__globals__):
        yield name, (value := function.__globals__[name])
        if inspect.ismodule(value) and not is_library_code(value):
            yield from ((each, vars(value)[each]) for each in all_names if each in vars(value))


@functools.lru_cache(maxsize=1024)
def _list_names(code: types.CodeType) -> tuple[list[str], list[str]]:
    """Return the globals that `code` uses, and those with its attribute names."""
    global_names = [op.argval for op in dis.get_instructions(code) if op.opname.endswith("_GLOBAL")]
    all_names = list(code.co_names)
    for nested_globals, nested_names in map(_list_names, filter(inspect.iscode, code.co_consts)):
        global_names, all_names = global_names + nested_globals, all_names + nested_names
    return global_names, all_names


def _summarise_value(value: Any) -> Any:
    if isinstance(value, bool | int | float | str | itertools.count):
        return repr(value)
    if isinstance(value, np.ndarray) and value.size <= _MAX_ARRAY_SIZE:
        return value.tobytes()
    # The items of these are variables too, so an equal one may stand in for the same one.
    if isinstance(value, tuple | list | dict | deque):
        return type(value), len(value)
    if hasattr(type(value), "advance"):
        return type(value)
    if isinstance(value, Iterator):
        return _Identity(value), operator.length_hint(value, -1)
    return _Identity(value), len(value) if isinstance(value, set) else None


def _get_generator_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, random.SystemRandom):
        return None
    if hasattr(generator, "getstate"):
        return generator.getstate()
    return generator.get_state(legacy=False)


def _have_other_states(first: Any, second: Any) -> bool:
    return pickle.dumps(first) != pickle.dumps(second)
