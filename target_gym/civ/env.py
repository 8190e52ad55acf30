"""`civ` and its mini-games, as tasks."""

import dataclasses
from functools import cached_property, partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from target_gym.civ import compact, economy, fields, game, sheets, tensors
from target_gym.civ.arrays import Flags, Ints, best, changed, read, total
from target_gym.civ.foreign_units import sort_foreign_units
from target_gym.civ.forms import SingleAction, WholeTurn
from target_gym.civ.grid import Grid
from target_gym.civ.knowledge import Knowledge
from target_gym.civ.legality import NOTHING, ByActor, masks, options
from target_gym.civ.openings import full_games
from target_gym.civ.score import score_of
from target_gym.civ.sight import known
from target_gym.civ.start import Start, begin, shifted
from target_gym.civ.state import Nation, Sizes, World
from target_gym.civ.turn import put_in_order
from target_gym.core import random
from target_gym.core.choices import ActionMask, Choice
from target_gym.core.env import Action, Column, Env, Info, Observation, Outcome, Seat
from target_gym.core.params import Params, number
from target_gym.core.types import Count, Record, Scalar
from target_gym.errors import check_count, unknown_name

PRESETS = {
    "mini": Sizes(Grid(16, 16), 2, 32, 4),
    "small": Sizes(Grid(32, 24), 2, 64, 16),
    "full": Sizes(Grid(84, 56), 4, 128, 32),
}
_TURNS = {"mini": 150, "small": 150, "full": 1000}
SKILLS = {"easy": 0.5, "normal": 0.8, "hard": 1.0}
FORMS = {"turn": WholeTurn, "action": SingleAction}
_MOST_ACTIONS_A_TURN = 1000


class CivParams(Params):
    starts: Start = struct.field(default=None)  # the pool that resets draw from
    missions: Any = struct.field(default=None)  # of a mini-game, for each start
    last_turn: int = number(150, "turns", at_least=1, at_most=10_000)
    skill: float = number(0.8, at_least=0, at_most=1)


class CivState(Record):
    time: Count
    world: World
    start: Count  # which of the pool's
    scores: Array  # of each seat


@dataclasses.dataclass(frozen=True)
class Civ(Env[CivState, CivParams]):
    """Seat 0 plays against scripts, or with `self_play` every seat is an agent."""

    preset: str = "small"
    form: str = "turn"
    self_play: bool = False
    level: str = "normal"
    max_turns: int = None  # type: ignore[assignment]  # the preset's
    rounds: int = 3
    pool_size: int = 1024
    pool_seed: int = 0
    restrict_actions: bool = False
    shared_continent: bool = True

    name = "civ"
    counted_names: ClassVar[tuple[str, ...]] = ("won", "illegal", "overflow")
    has_deadline = True
    one_piece_envs = 0
    usual_envs = 256
    scene_type = "target_gym.viewer.civ_scene:CivScene"
    expert_type = "target_gym_baselines.civ:civ_expert"
    learner_type = "target_gym_baselines.learning.learners:CivLearner"
    observation_attributes = ("parsed", "fields", "masks", "tensors", "crops", "tensor_action")

    _supports_transition_gradients = False
    _transition_gradients_enabled = False

    def __post_init__(self) -> None:
        for name, allowed in ("preset", [*PRESETS]), ("form", [*FORMS]), ("level", [*SKILLS]):
            if not (isinstance(value := getattr(self, name), str) and value in allowed):
                raise unknown_name(name, value, allowed)
        if self.max_turns is None:
            object.__setattr__(self, "max_turns", _TURNS[self.preset])
        for name in ("self_play", "restrict_actions", "shared_continent"):
            if not isinstance(value := getattr(self, name), bool):
                raise TypeError(f"{name} must be True or False, got {value!r}.")
        check_count("max_turns", self.max_turns, 1, 10_000)
        check_count("rounds", self.rounds, 1, 32)
        check_count("pool_size", self.pool_size, 1, 65_536)
        check_count("pool_seed", self.pool_seed, 0, 2**63 - 1)
        self.default_params  # noqa: B018  # made now, and so never under a trace

    @property
    def sizes(self) -> Sizes:
        return PRESETS[self.preset]

    @cached_property
    def actions(self) -> Any:
        """The form of one seat's action."""
        return FORMS[self.form](self.sizes, self.rounds)

    @cached_property
    def default_params(self) -> CivParams:
        steps = (
            self.max_turns
            * len(self.seat_names)
            * (_MOST_ACTIONS_A_TURN if self.form == "action" else 1)
        )
        starts, missions = jax.device_put(self.pool(np.random.default_rng(self.pool_seed)))
        return CivParams(
            max_steps_in_episode=steps,
            starts=starts,
            missions=missions,
            last_turn=self.max_turns,
            skill=SKILLS[self.level],
        )

    def pool(self, rng: np.random.Generator) -> tuple[Start, Any]:
        return full_games(rng, self.sizes, self.pool_size, self.shared_continent), None

    def start(self, key: PRNGKeyArray, params: CivParams) -> CivState:
        sizes = self.sizes
        highs = np.array([len(params.starts.is_skirmish), sizes.grid.width, sizes.players])
        index, columns, first = jnp.int32(
            random.uniform(random.child(key, 0), 0, highs, np.arange(3))
        )
        start = shifted(read(params.starts, index), sizes.grid, columns)
        if params.missions is None:
            order = (first + np.arange(sizes.players)) % sizes.players
            start = start.replace(sides=read(start.sides, order))
        world = begin(random.child(key, 1), start, sizes)
        is_restricted = self.restrict_actions & (np.arange(sizes.players) < len(self.seat_names))
        world = world.with_nations(changed(world.nations, True, is_restricted=is_restricted))
        state = CivState(time=jnp.int32(0), world=world, start=index, scores=jnp.zeros(0))
        return state.replace(scores=self.standing(state, params)[0].astype(float))

    def advance(
        self, key: PRNGKeyArray, state: CivState, action: Action, params: CivParams
    ) -> Outcome:
        each = action.reshape(len(self.seats), -1)
        mover = state.world.own.seat
        scripted = 0 if self.self_play else self.sizes.players - 1
        orders = self.actions.orders(each[mover])
        world, is_illegal = game.play(key, state.world, orders, scripted, params.skill, self.rounds)
        if self.self_play:
            is_illegal |= jnp.any(~jax.vmap(self._passes)(each) & (np.arange(len(each)) != mover))
        scores, is_over, info = self.standing(state.replace(world=world), params)
        after = state.replace(world=world, scores=scores.astype(float))
        gains = after.scores - state.scores
        if self.restrict_actions and params.missions is None:
            nations = self.from_seat_0(world).nations
            is_idle = nations.is_alive & (nations.last_order < state.world.turn) & (gains == 0)
            gains -= orders.ends_phase & is_idle & (np.arange(len(gains)) == mover)
        info |= {"illegal": is_illegal, "overflow": world.overflow, "turn": world.turn}
        if self.self_play:
            info["rewards"] = dict(zip(self.seat_names, gains, strict=True))
        return Outcome(after, gains[0], is_over, info=info)

    def standing(self, state: CivState, params: CivParams) -> tuple[Array, Flags, Info]:
        """Each seat's score, whether the game is over, and what `info` says of them."""
        nations = self.from_seat_0(state.world).nations
        scores, is_alive = jax.vmap(score_of)(nations), nations.is_alive
        seats = np.arange(len(is_alive))
        is_opposed = (
            is_alive & is_alive[:, None] & jax.vmap(Nation.is_unallied, (0, None))(nations, seats)
        )
        # An alliance wins only once someone else is out.
        is_over = (~is_opposed.any() & ~is_alive.all()) | ~(self.self_play | is_alive[0])
        has_ended = is_over | self.is_truncated(state.replace(time=state.time + 1), params)
        is_best = is_alive & (scores == jnp.max(scores * is_alive))
        winner = jnp.where(has_ended & (total(is_best) == 1), best(scores, is_best), -1)
        return scores, is_over, {"score": scores[0], "winner": winner, "won": winner == 0}

    def is_truncated(self, state: CivState, params: CivParams) -> Flags:
        return (state.time >= params.max_steps_in_episode) | (state.world.turn > params.last_turn)

    def view(self, state: CivState, params: CivParams) -> Observation:
        seen = (self._seen(state, params, seat) for seat in range(len(self.seats)))
        return jnp.concatenate(list(map(compact.flattened, seen)))

    def briefing(self, state: CivState, params: CivParams, seat: int) -> dict[str, Array]:
        """What a seat is told of its task."""
        return {"last_turn": jnp.asarray(params.last_turn, jnp.int32)}

    def knowledge(self, state: CivState, seat: int = 0) -> Knowledge:
        """All that a seat knows of one env's state."""
        world = put_in_order(state.world.seen_from(seat)) if self.self_play else state.world
        seen = sort_foreign_units(known(world)).replace(dossier=sheets.dossier(world))
        return seen.replace(can_act=seen.can_act & (state.world.own.seat == seat))

    def parsed(self, obs: Observation) -> Knowledge:
        """One seat's observation as `Knowledge` again."""
        if jnp.shape(obs) != (size := len(self._columns),):
            raise ValueError(
                f"Expected one seat's observation, of shape ({size},), got {jnp.shape(obs)}."
            )
        return compact.parsed(self._model, jnp.asarray(obs))

    @partial(jax.jit, static_argnums=0)
    def fields(self, obs: Observation) -> dict[str, Any]:
        """One seat's observation as arrays, under CivRealm's names."""
        knowledge = self.parsed(obs)
        return fields.fields(knowledge, economy.reports(knowledge))

    @partial(jax.jit, static_argnums=0)
    def masks(self, obs: Observation) -> ByActor:
        """Which keys are legal for each of a seat's actors."""
        knowledge = self.parsed(obs)
        return masks(options(knowledge, economy.reports(knowledge)))

    @partial(jax.jit, static_argnums=0)
    def tensors(self, obs: Observation) -> dict[str, Any]:
        """One seat's observation and masks as CivRealm's tensors."""
        return tensors.tensors(self.parsed(obs), is_scripted=not self.self_play)

    def tensor_action(self, obs: Observation, **parts: Ints) -> Choice:
        """An action of the form "action", from parts that count rows as `tensors` does."""
        if self.form != "action":
            raise ValueError('A tensor action is one action: make the game with form="action".')
        return self.actions.action(**tensors.slotted(self._tensor_slots(obs), parts))

    @partial(jax.jit, static_argnums=0)
    def crops(self, obs: Observation) -> dict[str, Any]:
        """The 7 x 7 tiles around each of a seat's units."""
        return compact.crops(self.parsed(obs))

    def action_mask(self, obs: Observation) -> ActionMask:
        mask = self._action_mask(obs)
        return np.asarray(mask) if isinstance(obs, np.ndarray) else mask

    def seat_rewards(self, reward: Scalar, info: Info) -> dict[str, Scalar]:
        return info["rewards"] if self.self_play else super().seat_rewards(reward, info)

    def checked_params(self, params: Any) -> CivParams:
        params = super().checked_params(params)
        own = self.default_params.starts
        if not isinstance(params.starts, Start) or _widths(params.starts) != _widths(own):
            raise ValueError(f"These params are for another game or preset than {self.name}'s.")
        turns = params.last_turn
        if not isinstance(turns, jax.core.Tracer) and np.any(turns > self.max_turns):
            raise ValueError(
                f"last_turn cannot pass max_turns, which is {self.max_turns}: set that."
            )
        return params

    @property
    def seat_names(self) -> list[str]:
        return [f"player_{seat}" for seat in range(self.sizes.players if self.self_play else 1)]

    @cached_property
    def seats(self) -> tuple[Seat, ...]:
        seen, done = len(self._columns), len(self.actions.columns())
        return tuple(
            Seat(name, "player", slice(n * seen, (n + 1) * seen), slice(n * done, (n + 1) * done))
            for n, name in enumerate(self.seat_names)
        )

    @cached_property
    def observation_columns(self) -> tuple[Column, ...]:
        return self._for_each_seat(self._columns)

    @cached_property
    def action_columns(self) -> tuple[Column, ...]:
        return self._for_each_seat(self.actions.columns())

    def _for_each_seat(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        if not self.self_play:
            return columns
        return tuple(
            Column(f"{name}.{c.name}", *c[1:]) for name in self.seat_names for c in columns
        )

    @cached_property
    def _model(self) -> Knowledge:
        params = self.default_params
        return jax.eval_shape(lambda: self._seen(self._start(jax.random.key(0), params), params, 0))

    def _seen(self, state: CivState, params: CivParams, seat: int) -> Knowledge:
        return self.knowledge(state, seat).replace(briefing=self.briefing(state, params, seat))

    @cached_property
    def _columns(self) -> tuple[Column, ...]:
        return compact.columns(self._model)

    @partial(jax.jit, static_argnums=0)
    def _action_mask(self, obs: Observation) -> ActionMask:
        each = obs.reshape(-1, len(self._columns))
        return jax.vmap(lambda own: self.actions.mask(self.masks(own)))(each).reshape(
            *obs.shape[:-1], -1
        )

    @partial(jax.jit, static_argnums=0)
    def _tensor_slots(self, obs: Observation) -> dict[str, Ints]:
        return tensors.slots_of(self.parsed(obs))

    def from_seat_0(self, world: World) -> World:
        return world.seen_from(0) if self.self_play else world

    def _passes(self, action: Choice) -> Flags:
        orders = self.actions.orders(action)
        idle = jax.tree.map(
            lambda given, nothing: jnp.all(given == nothing), orders.actions, NOTHING
        )
        return jnp.stack(idle).all() & ~orders.is_malformed


def _widths(starts: Start) -> tuple[int, ...]:
    return starts.continent.shape[-1], starts.sides.unit_kind.shape[-1]
