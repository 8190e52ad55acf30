"""A scenario file as the engine's arrays, and any state of it as a scenario file again."""

import dataclasses
import os
from pathlib import Path

import jax
import numpy as np

from target_gym.blade import json_text, layout, recording, sizing
from target_gym.blade.catalogue import Catalogue
from target_gym.blade.decoding import Snapshot
from target_gym.blade.encoding import encode
from target_gym.blade.json_text import Json
from target_gym.blade.scenario import Scenario
from target_gym.errors import unknown_name
from target_gym.scenario.state import Capacities, Params, State

Source = str | bytes | os.PathLike[str] | Json | Scenario


@dataclasses.dataclass(frozen=True)
class ScenarioArrays:
    """The arrays are NumPy's, which JAX takes as they are."""

    state: State
    params: Params
    catalogue: Catalogue

    def row(self, unit_id: str) -> int:
        """A unit's row in the arrays."""
        if self.catalogue.target(unit_id) not in self.catalogue.units:
            raise unknown_name("unit", unit_id, (u["id"] for u in self.catalogue.units.values()))
        return self.catalogue.rows[unit_id]

    def scenario(self, state: State) -> Scenario:
        """One env's state as objects."""
        if np.ndim(state.ticks):
            raise ValueError(
                "Expected one env's state: take `jax.tree.map(lambda x: x[i], batch)`."
            )
        fetched = jax.tree.map(np.asarray, state)
        return Scenario._viewing(Snapshot(self.catalogue, int(fetched.ticks), lambda: fetched))

    def export(self, state: State) -> Json:
        """One env's state as the contents of a scenario file."""
        return json_text.copied(envelope(self.catalogue, self.scenario(state)))


def load_arrays(source: Source, at_least: Capacities | None = None) -> ScenarioArrays:
    """Read a `Path`, JSON text, what a file holds, or a `Scenario`. Raises `ScenarioError`.

    Scenarios that fit the same `at_least` get arrays of one shape, and share their compiled code.
    """
    if not isinstance(at_least, Capacities | None):
        raise TypeError(f"Expected Capacities(...), got {json_text.brief(at_least)}.")
    document = read_document(source)
    needed = sizing.capacities_for(document["currentScenario"])
    return arrays_of(document, sizing.covering(needed, at_least or needed))


def arrays_of(document: Json, sizes: Capacities) -> ScenarioArrays:
    catalogue = Catalogue.of(document, sizes)
    return ScenarioArrays(*encode(catalogue, sizes), catalogue)


def read_recording(path: str | os.PathLike[str]) -> list[Scenario]:
    """The frames of a `.jsonl` recording, in time order."""
    documents = recording.documents(Path(path))
    return [Scenario._viewing(document["currentScenario"]) for document in documents]


def envelope(catalogue: Catalogue, scenario: Scenario, side_id: str | None = None) -> Json:
    """The contents of a file, sharing parts with the catalogue."""
    acting = {} if side_id is None else {"currentSideId": side_id}
    return catalogue.document | {"currentScenario": dict(scenario._body)} | acting


def read_document(source: Source) -> Json:
    """The contents of a file in today's layout, with every key filled in."""
    if isinstance(source, os.PathLike):
        path = Path(source)
        is_recording = path.suffix.lower() == ".jsonl"
        return read_document(
            recording.frames(path)[-1] if is_recording else json_text.read_bytes(path)
        )
    if isinstance(source, str) and source.lower().endswith((".json", ".jsonl")):
        raise json_text.fault(
            (), f"expected JSON text. For a file, give Path({json_text.brief(source)})"
        )
    if isinstance(source, str | bytes):
        return layout.document(layout.parse_file(source))
    contents = {"currentScenario": dict(source._body)} if isinstance(source, Scenario) else source
    layout.validate_unit_count(contents)
    json_text.check_values(contents)
    return layout.document(json_text.copied(contents))
