"""BLADE's `Game`: one scenario, stepped from Python."""

import logging
import os
from collections import Counter
from numbers import Real
from pathlib import Path
from typing import Any

from target_gym.blade import json_text
from target_gym.blade.arrays import Source, envelope, load_arrays
from target_gym.blade.commands import Commands
from target_gym.blade.dispatch import Action
from target_gym.blade.endings import MissionEnding, find_endings
from target_gym.blade.json_text import Json
from target_gym.blade.order_text import OrderError
from target_gym.blade.playback import MOST_TICKS
from target_gym.blade.recording import Recorder
from target_gym.blade.scenario import Scenario
from target_gym.blade.simulation import MOST_SEED, Simulation
from target_gym.errors import check_count
from target_gym.scenario.state import Capacities, Ending, Events

_RECORD_EVERY_SECONDS = 10
_MAX_DISTINCT_FAILURES = 10_000

_log = logging.getLogger("target_gym.blade")


class Game(Commands):
    """Every order is a method, applied at once. One that fails is logged, and gives None.

    Games whose scenarios fit the same `capacities` share their compiled code.
    """

    _viewed: tuple[Any, Any, Any] = (None, None, None)  # the last snapshot, after what it shows
    _returned_ending_count: int  # of `ended_missions`, those that a step has returned

    def __init__(
        self,
        current_scenario: Source | None = None,
        record_every_seconds: float | None = None,
        recording_export_path: str | os.PathLike[str] = ".",
        *,
        seed: int = 0,
        capacities: Capacities | None = None,
    ) -> None:
        check_count("seed", seed, 0, MOST_SEED)
        if not (record_every_seconds is None or isinstance(record_every_seconds, Real)):
            raise TypeError(f"record_every_seconds must be a number, got {record_every_seconds!r}.")
        self.record_every_seconds = record_every_seconds
        self.recording_export_path = recording_export_path
        self._seed, self._at_least = seed, capacities
        self._recorder = Recorder("", 0)
        self.load_scenario(Scenario() if current_scenario is None else current_scenario)

    @property
    def current_scenario(self) -> Scenario:
        """A snapshot, which later steps leave as it is. Assigning one loads it."""
        if self._viewed[:2] != (self._catalogue, self._simulation):
            self._viewed = (self._catalogue, self._simulation, super().current_scenario)
        return self._viewed[2]

    @current_scenario.setter
    def current_scenario(self, scenario: Scenario) -> None:
        self.load_scenario(scenario)

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def events(self) -> Events:
        """Totals since the last load or reset, by the rows of `load_arrays`."""
        return self._simulation.state.events

    @property
    def ended_missions(self) -> list[Json]:
        """The missions that ended since the last load or reset, each with its tick and reason."""
        return [ending.to_json() | {"tick": tick} for ending, tick in self._endings]

    @property
    def order_error_counts(self) -> dict[str, int]:
        """How often each logged failure of an order has occurred since the last load."""
        return {self._failure_messages[key]: count for key, count in self._failure_counts.items()}

    def load_scenario(self, json_text: Source) -> None:
        """Raises `ScenarioError`, and then the game is as it was."""
        self._loaded = load_arrays(json_text, self._at_least)
        self._failure_counts: Counter[tuple[str, str]] = Counter()
        self._failure_messages: dict[tuple[str, str], str] = {}
        self._logged_endings: set[MissionEnding] = set()
        self._start(self._loaded.catalogue.document["currentSideId"])

    def export_scenario(self) -> Json:
        """The contents of a scenario file."""
        return json_text.copied(self._envelope())

    def reset(self, seed: int | None = None) -> None:
        """Back to the loaded state, with the first side acting. The seed stays unless given."""
        if seed is not None:
            check_count("seed", seed, 0, MOST_SEED)
            self._seed = seed
        self._start(next(iter(self._loaded.catalogue.sides), ""))

    def step(self, action: Action = None) -> tuple[Scenario, float, bool, bool, dict[str, Any]]:
        """Apply the orders, and then one tick.

        `info` has "order_errors" if orders failed, and "ended_missions" if missions have ended
        since the previous step.
        """
        info: dict[str, Any] = {}
        for text, error in self._apply(action):
            self._report_failure(text.partition(",")[0], text, error)
            info.setdefault("order_errors", []).append(f"{text} did nothing: {error}")
        self._update_simulation(self._simulation.advanced(1))
        if self._returned_ending_count < len(self._endings):
            info["ended_missions"] = self.ended_missions[self._returned_ending_count :]
            self._returned_ending_count = len(self._endings)
        body = self._catalogue.body
        truncated = self._time() - body["startTime"] >= body["duration"]
        return self.current_scenario, 0, False, truncated, info

    def advance(self, ticks: int) -> Scenario:
        """As many steps with no orders, in one call. On a small scenario that is quicker."""
        check_count("ticks", ticks, 0, MOST_TICKS)
        self._update_simulation(self._simulation.advanced(int(ticks)))
        return self.current_scenario

    def start_recording(self) -> None:
        """Begin a new recording, after exporting any frames that have not been exported."""
        if self._recorder.has_unwritten_frames:
            self.export_recording()
        self._recorder = Recorder(self._catalogue.body["name"], self._time())
        self._restarted = False

    def record_step(self, force: bool = False) -> None:
        """Add a frame if the interval has passed, or if forced."""
        if self._restarted:  # a recording runs forwards, through one scenario
            self.export_recording()
            self._recorder = Recorder(
                self._catalogue.body["name"], self._catalogue.body["currentTime"]
            )
            self._restarted = False
        interval = self.record_every_seconds
        due = self._time() - self._recorder.last_timed >= (
            _RECORD_EVERY_SECONDS if interval is None else interval
        )
        if due:
            self._recorder.last_timed = self._time()
        if due or force:
            self._recorder.add(self._envelope(), Path(self.recording_export_path))

    def export_recording(self) -> Path | None:
        """Gives the file's path, or None if there are no frames to write."""
        return self._recorder.write(Path(self.recording_export_path))

    def _start(self, side_id: str) -> None:
        loaded = self._loaded
        super().__init__(
            loaded.catalogue, Simulation.start(loaded.state, loaded.params, self._seed), side_id
        )
        self._restarted = True
        self._endings: tuple[tuple[MissionEnding, int], ...] = ()
        self._returned_ending_count = 0

    def _update_simulation(self, simulation: Simulation) -> None:
        endings = find_endings(self._catalogue, self._simulation, simulation)
        self._simulation = simulation
        for ending, [tick] in endings.items():
            self._endings += ((ending, tick),)
            # A strike that has no target on the first tick has destroyed none.
            is_expected = ending.reason == Ending.DELETED or (
                ending.reason == Ending.NO_TARGET and tick > 1
            )
            is_quiet = is_expected or ending in self._logged_endings
            self._logged_endings.add(ending)
            _log.log(
                logging.INFO if is_quiet else logging.WARNING,
                "Mission %r (%s) ended at tick %d: %s.",
                *(ending.id, ending.name, tick, ending.to_json()["why"]),
            )

    def _report_failure(self, subject: str, text: str, error: OrderError) -> None:
        key, message = (subject, str(error)), f"{text} did nothing: {error}"
        if (
            key not in self._failure_messages
            and len(self._failure_counts) >= _MAX_DISTINCT_FAILURES
        ):
            key, message = ("", ""), "Further orders did nothing"
        if key not in self._failure_messages:
            self._failure_messages[key] = message
            _log.warning("%s (repeats are counted in Game.order_error_counts)", message)
        self._failure_counts[key] += 1

    def _time(self) -> float:
        return self._catalogue.body["currentTime"] + self._simulation.ticks

    def _envelope(self) -> Json:
        return envelope(self._catalogue, self.current_scenario, self.current_side_id)
