"""The recorded episodes that ship with the package, and their NPZ format."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped, UInt32

from target_gym import registry
from target_gym.files import replacing

RECORDING_DIRECTORY = Path(__file__).parent / "recordings"
RECORD_COMMAND = "python -m target_gym.verification.record"

# "observation", "reward", and the flags and counts of `info`, by name.
Outputs = dict[str, Shaped[np.ndarray, "steps envs ..."]]


class Inputs(NamedTuple):
    """The arguments of `reset` and `step` for a batch of envs. Keys are threefry key data."""

    reset_keys: UInt32[np.ndarray, "envs 2"]
    step_keys: UInt32[np.ndarray, "steps envs 2"]
    actions: Shaped[np.ndarray, "steps envs action"]

    def take_envs(self, indices: np.ndarray) -> "Inputs":
        return Inputs(
            self.reset_keys[indices], self.step_keys[:, indices], self.actions[:, indices]
        )


class Recording(NamedTuple):
    """Episodes of one task version. An output with no entry in `tolerances` must match exactly."""

    task: str
    version: int
    overrides: dict[str, Any]
    inputs: Inputs
    expected: Outputs
    tolerances: dict[str, Float[np.ndarray, "..."]]


def list_recorded_tasks() -> list[str]:
    return [task for task in registry.list_envs() if _get_path(task).exists()]


def save_recording(recording: Recording) -> None:
    header = json.dumps({"version": recording.version, "overrides": recording.overrides})
    arrays: dict[str, Any] = {"header": header, **recording.inputs._asdict()}
    for group in ("expected", "tolerances"):
        arrays |= {f"{group}/{name}": array for name, array in getattr(recording, group).items()}
    with replacing(_get_path(recording.task)) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def load_recording(task: str) -> Recording:
    """Raises `ValueError` if `task` has no recording of its current version."""
    if task not in (tasks := list_recorded_tasks()):
        raise ValueError(f"No recorded episodes for task {task!r}. Choose from {', '.join(tasks)}.")
    with np.load(_get_path(task), allow_pickle=False) as archive:
        arrays = dict(archive)
    header, version = json.loads(str(arrays["header"])), registry.find_task(task).version
    if header["version"] != version:
        raise ValueError(
            f"The recording of {task} is of version {header['version']}, but the task is version "
            f"{version}. Regenerate it with `{RECORD_COMMAND} {task}`."
        )

    def get_group(prefix: str) -> dict[str, np.ndarray]:
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}

    inputs = Inputs(*(arrays[name] for name in Inputs._fields))
    expected, tolerances = get_group("expected/"), get_group("tolerances/")
    return Recording(task, version, header["overrides"], inputs, expected, tolerances)


def _get_path(task: str) -> Path:
    return RECORDING_DIRECTORY / f"{task}.npz"
