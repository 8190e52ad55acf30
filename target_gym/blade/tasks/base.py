"""The step that every scenario task shares: give orders, run some ticks, look and score."""

import abc
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from target_gym.blade.json_text import Json
from target_gym.blade.scenario import Scenario
from target_gym.blade.tasks.setup import Setup, once_per_precision
from target_gym.core.choices import ActionMask
from target_gym.core.env import Action, Column, Env, Observation, Outcome, Seat
from target_gym.core.params import Params, number
from target_gym.core.types import Count, Flag, Record, Scalar
from target_gym.scenario import state as engine
from target_gym.scenario.command import detection, picture, starts
from target_gym.scenario.command.briefing import Layout
from target_gym.scenario.command.obey import Actions, legal_part, obey
from target_gym.scenario.command.observe import observe
from target_gym.scenario.command.picture import Picture
from target_gym.scenario.command.sight import Sight, attackable, look
from target_gym.scenario.state import Ending, Kind, State
from target_gym.scenario.tables import NONE, Mask, Rows


class ScenarioParams(Params):
    world: engine.Params = struct.field(default=None)
    roster: str = struct.field(default="", pytree_node=False)  # whose numbers `world` holds
    spread_nm: float = number(3.0, "nm", at_least=0, at_most=5000)
    site_spread_nm: float = number(0.0, "nm", at_least=0, at_most=5000)
    leg_nm: float = number(100.0, "nm", at_least=1, at_most=5000)
    kill_reward: float = number(1.0)
    loss_penalty: float = number(1.0)
    objective_reward: float = number(5.0)
    protected_penalty: float = number(5.0)


class ScenarioState(Record):
    time: Count
    world: State
    sight: Sight
    joined: Int[Array, " seats"]  # the plan that each last joined
    lost_targets: detection.TeamMask | None  # see `tick_with_detection`


class Turn(NamedTuple):
    """One step, for a reward or an ending to judge. Each mask has a value for every unit."""

    before: State
    after: State
    own: Mask
    hostile: Mask
    objective: Mask
    protected: Mask
    row: Callable[[str], int]  # of the unit with an id

    @property
    def lost(self) -> Mask:
        """In this step."""
        return self.before.units.alive & ~self.after.units.alive

    def wiped_out(self, units: Mask) -> Flag:
        """Whether there are such units, and none is left."""
        return jnp.any(units) & ~jnp.any(units & self.after.units.alive)


def default_reward(turn: Turn, params: ScenarioParams) -> Scalar:
    worth = (
        params.kill_reward * turn.hostile
        + params.objective_reward * turn.objective
        - params.loss_penalty * turn.own
        - params.protected_penalty * turn.protected
    )
    return jnp.sum(jnp.where(turn.lost, worth, 0))


def default_ending(turn: Turn, params: ScenarioParams) -> Flag:
    groups = turn.own, turn.hostile, turn.objective, turn.protected
    return jnp.any(jnp.stack([turn.wiped_out(group) for group in groups])) & is_quiet(turn.after)


def is_quiet(world: State) -> Flag:
    """An episode waits for this, since a missile outlives its shooter."""
    return world.missiles.used == 0


class ScenarioTask(Env[ScenarioState, Any]):
    """The first team is the learner's, and the reward is its own."""

    params_type: ClassVar[type[ScenarioParams]] = ScenarioParams
    counted_names = ("kills", "losses", "objectives", "illegal_orders")
    has_deadline = True
    shares_added_columns = True
    scene_type = "target_gym.viewer.map_scene:TaskScene"
    learner_type = "target_gym_baselines.learning.learners:EntityLearner"
    observation_attributes = ("entities",)

    _supports_transition_gradients = False
    _transition_gradients_enabled = False

    def __post_init__(self) -> None:
        self.setup  # noqa: B018  # a wrong size should fail here, and not at the first step

    @property
    @abc.abstractmethod
    def setup(self) -> Setup: ...

    def deploy(self, key: PRNGKeyArray, world: State, params: Any) -> State:
        """The file's state, made into one start."""
        kind = params.world.kind
        fixed = jnp.where(kind == Kind.FACILITY, params.site_spread_nm, 0)
        return starts.scattered(key, world, jnp.where(kind >= Kind.SHIP, params.spread_nm, fixed))

    def all_actions(self, state: ScenarioState, actions: Actions, params: Any) -> Actions:
        """The learner's actions, and then those of any scripted team."""
        return actions

    def score(self, turn: Turn, params: Any) -> Scalar:
        return default_reward(turn, params)

    def is_over(self, turn: Turn, params: Any) -> Flag:
        return default_ending(turn, params)

    def start(self, key: PRNGKeyArray, params: Any) -> ScenarioState:
        briefing = self.setup.briefing
        world = self.deploy(key, jax.tree.map(jnp.asarray, self.setup.arrays.state), params)
        world = detection.mask_homes(briefing, world, params.world)
        return ScenarioState(
            time=jnp.int32(0),
            world=world,
            sight=look(briefing, world, params.world),
            joined=jnp.full(len(briefing.rows), NONE, jnp.int32),
            lost_targets=detection.make_lost_targets(briefing),
        )

    def ordered(
        self, state: ScenarioState, given: Actions, params: Any
    ) -> tuple[State, Rows, Actions]:
        """The world once orders are obeyed, each unit's mission, and the orders that were legal."""
        briefing, sight = self.setup.briefing, state.sight
        legal = legal_part(sight, self.all_actions(state, given, params))
        obeyed = obey(
            briefing, state.world, params.world, sight, state.joined, legal, params.leg_nm
        )
        return *obeyed, legal

    def advance(
        self, key: PRNGKeyArray, state: ScenarioState, action: Action, params: Any
    ) -> Outcome:
        briefing, given = self.setup.briefing, action.reshape(-1, 2)
        world, joined, actions = self.ordered(state, given, params)

        def run_tick(_: Count, carry: tuple[State, Any]) -> tuple[State, Any]:
            return detection.tick_with_detection(key, briefing, carry[0], params.world, carry[1])

        world, lost_targets = jax.lax.fori_loop(
            0, self.setup.ticks_per_step, run_tick, (world, state.lost_targets)
        )
        world = detection.mask_homes(briefing, world, params.world)

        own, objective = jnp.asarray(briefing.own[0]), jnp.asarray(briefing.objective[0])
        exists = self.setup.arrays.state.units.alive
        hostile = exists & attackable(briefing, params.world)[0]
        protected = jnp.asarray(briefing.protected[0])
        turn = Turn(state.world, world, own, hostile, objective, protected, self.row)
        endings = world.events.missions_ended - state.world.events.missions_ended
        counted = {
            "kills": turn.lost & hostile,
            "losses": turn.lost & own,
            "objectives": turn.lost & objective,
            "illegal_orders": actions[: len(given)] != given,
            "refused": _refusals(world) - _refusals(state.world),
            "missions_ended_no_target": endings[Ending.NO_TARGET],
            "missions_ended_no_attacker": endings[Ending.NO_ATTACKER],
        }
        sight = look(briefing, world, params.world)
        return Outcome(
            state.replace(world=world, sight=sight, joined=joined, lost_targets=lost_targets),
            reward=_one("reward", self.score(turn, params), float),
            terminated=_one("terminated", self.is_over(turn, params), bool),
            info={name: jnp.sum(each, dtype=jnp.int32) for name, each in counted.items()},
        )

    def view(self, state: ScenarioState, params: Any) -> Observation:
        return picture.flattened(self.pictures(state, params))[: len(self.seats)].ravel()

    def pictures(self, state: ScenarioState, params: Any) -> Picture:
        """What every commanded unit sees, a scripted team's included."""
        time_left = 1 - state.time / params.max_steps_in_episode
        return observe(
            self.setup.briefing, state.world, params.world, state.sight, state.joined, time_left
        )

    def entities(self, obs: Float[Array, "*batch observation"]) -> Picture:
        """An observation as tables, whose columns are shaped (..., seats, rows)."""
        return picture.parsed(self.layout, self._split_by_seat(obs))

    def action_mask(self, obs: Observation) -> ActionMask:
        batch, count = obs.shape[:-1], self.layout.orders + self.layout.attacks
        return self._split_by_seat(obs)[..., -count:].reshape(*batch, -1) > 0

    def _split_by_seat(self, obs: Observation) -> Float[Array, "*batch seats width"]:
        """Return each seat's tables, without any columns that a subclass has appended."""
        shape = len(self.seats), self._seat_width
        return obs[..., : math.prod(shape)].reshape(*obs.shape[:-1], *shape)

    @cached_property
    def _seat_width(self) -> int:
        return len(picture.columns(self.layout))

    def row(self, unit_id: str) -> int:
        """A unit's row in the arrays of `state.world` and `params.world`."""
        return self.setup.arrays.row(unit_id)

    def scenario(self, state: ScenarioState) -> Scenario:
        """One env's state as objects."""
        return self.setup.arrays.scenario(state.world)

    def export(self, state: ScenarioState) -> Json:
        """One env's state as the contents of a scenario file."""
        return self.setup.arrays.export(state.world)

    @property
    def layout(self) -> Layout:
        return self.setup.briefing.layout

    @property
    def default_params(self) -> Any:
        return once_per_precision(self, self._make_defaults)

    def _make_defaults(self) -> Any:
        body = self.setup.body
        left = body["duration"] - (body["currentTime"] - body["startTime"])
        seconds = left if left > 0 else body["duration"]
        steps = min(max(math.ceil(seconds / self.setup.ticks_per_step), 1), 10**9)
        world, roster = self.setup.arrays.params, self.setup.roster
        return self.params_type(max_steps_in_episode=steps, world=world, roster=roster)

    def checked_params(self, params: Any) -> Any:
        params = super().checked_params(params)
        if not isinstance(params.world, engine.Params):
            raise TypeError(f"params.world must be the engine's Params, got {params.world!r}.")
        if params.roster != self.setup.roster:
            raise ValueError(f"These params are for another scenario or size than {self.name}'s.")
        return params

    @property
    def learners(self) -> list[list[Json]]:
        """The units of each team that has seats."""
        return self.setup.commanded

    @cached_property
    def seats(self) -> tuple[Seat, ...]:
        width = self._seat_width
        ships = {ship["id"] for ship in self.setup.body["ships"]}
        units = [(unit["id"], team) for team, own in enumerate(self.learners) for unit in own]
        return tuple(
            Seat(
                name=id,
                role="ship" if id in ships else "aircraft",
                observation=slice(index * width, (index + 1) * width),
                action=slice(2 * index, 2 * index + 2),
                sign=-1 if team else 1,
            )
            for index, (id, team) in enumerate(units)
        )

    @cached_property
    def observation_columns(self) -> tuple[Column, ...]:
        return self._for_each_seat(picture.columns(self.layout))

    @cached_property
    def action_columns(self) -> tuple[Column, ...]:
        listed = self.layout.choices.items()
        return self._for_each_seat([Column(name, choices=choices) for name, choices in listed])

    def _for_each_seat(self, columns: list[Column]) -> tuple[Column, ...]:
        return tuple(Column(f"{s.name}.{c.name}", *c[1:]) for s in self.seats for c in columns)


def _refusals(world: State) -> Count:
    return jax.tree.reduce(jnp.add, world.refused)


def _one(name: str, value: Any, dtype: type) -> Array:
    if value is None or jnp.shape(value):
        got = None if value is None else f"shape {jnp.shape(value)}"
        raise ValueError(f"The function for `{name}` must give one value, got {got}.")
    return jnp.asarray(value).astype(dtype)
