"""Checkpoints: a NumPy .npz of weights, with a JSON header that says what run they are from."""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pydantic

from target_gym.files import CHECKPOINT_HEADER, replacing

FORMAT = "target-gym-checkpoint"
FORMAT_VERSION = 1
MAX_BYTES = 2**30  # unpacked; the widest networks with their optimiser take about a fifth of it

Setting = bool | int | float | str | tuple[float, float] | None


class Run(pydantic.BaseModel, frozen=True):
    """All that decides the result of training."""

    task: str
    task_version: int
    overrides: dict[str, Setting]
    algo: str
    seed: int
    settings: dict[str, int | float]
    env: str = ""  # its description, if it was not given by name
    # The first release stored none of these.
    observers: list[str] | None = None  # the user's classes that override `view`
    dtype: str | None = None
    digest: str | None = None  # of the rules and params, unless the fields above decide them


class Report(pydantic.BaseModel, frozen=True):
    """The true cost on the check seeds, at one point of training."""

    steps: int
    seconds: float  # of training so far, compiling included
    tripped_episodes: int
    untripped_cost: float | None
    terminated_episodes: int = 0
    mean_return: float | None = None  # for a task that is judged by it
    counts: dict[str, float] = {}  # means for an episode, of the task's `counted_names`


class _Label(pydantic.BaseModel, frozen=True):
    format: str = ""
    format_version: int = 0


class Header(_Label, frozen=True):
    run: Run
    machine: str
    iterations_done: pydantic.PositiveInt
    curve: list[Report] = pydantic.Field(min_length=1)


class Checkpoint(NamedTuple):
    path: Path
    header: Header
    arrays: dict[str, np.ndarray]

    def restore(self, model: Any) -> Any:
        """The stored arrays, in a pytree like `model`."""

        def stored(place: Any, leaf: Any) -> jax.Array:
            array = self.arrays.get(_name(place))
            if array is None or array.shape != leaf.shape:
                found = "none" if array is None else array.shape
                raise ValueError(
                    f"{self.path} does not fit this task at this size: {_name(place)} should have "
                    f"shape {leaf.shape}, and it has {found}."
                )
            return jnp.asarray(array, leaf.dtype)

        return jax.tree.map_with_path(stored, model)


def save(path: Path, tree: Any, header: Header) -> None:
    arrays: dict[str, Any] = {_name(at): leaf for at, leaf in jax.tree.leaves_with_path(tree)}
    with replacing(path, is_checkpoint=True) as file:
        np.savez(file, header=header.model_dump_json().encode(), allow_pickle=False, **arrays)


def load(path: Path) -> Checkpoint:
    """Read a checkpoint, or raise `ValueError` to say why it is not one. It runs no code."""
    with path.open("rb") as file:
        try:
            return Checkpoint(path, *_read(file))
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            reason = f"{'.'.join(map(str, ('header', *fault['loc'])))}: {fault['msg']}"
        except ValueError as error:
            reason = str(error)
        except Exception as error:  # zipfile and NumPy meet damage with a dozen kinds
            reason = f"it is truncated, damaged or not an .npz file ({error})"
    raise ValueError(f"{path} is not a usable checkpoint: {reason.rstrip('.')}.")


def _read(file: Any) -> tuple[Header, dict[str, np.ndarray]]:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it holds more than {MAX_BYTES:,} bytes")
        if CHECKPOINT_HEADER not in archive.namelist():
            raise ValueError("it has no header, so another program wrote it")
        if damaged := archive.testzip():
            raise ValueError(f"{damaged} is damaged")
    file.seek(0)
    arrays = dict(np.load(file, allow_pickle=False))
    text = arrays.pop("header").tobytes()
    label = _Label.model_validate_json(text)
    if label.format != FORMAT:
        raise ValueError("another program wrote it")
    if label.format_version != FORMAT_VERSION:
        raise ValueError(
            f"it has format version {label.format_version}, and this release reads {FORMAT_VERSION}"
        )
    for name, array in arrays.items():
        if array.dtype.kind not in "fi" or not np.isfinite(array).all():
            raise ValueError(f"{name} holds values that are not finite numbers")
    return Header.model_validate_json(text), arrays


def _name(place: Any) -> str:
    return jax.tree_util.keystr(place, simple=True, separator="/")
