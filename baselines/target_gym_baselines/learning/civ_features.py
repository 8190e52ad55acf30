"""A mini-game as a learner sees it: features of tiles and entities, and the masks."""

import dataclasses
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from target_gym.civ import economy, sites
from target_gym.civ.arrays import Flags, Ints, flat, read
from target_gym.civ.grid import WAYS
from target_gym.civ.keys import CLAUSES, Verb
from target_gym.civ.knowledge import OWN, Knowledge
from target_gym.civ.legality import ByActor, masks, options
from target_gym.civ.mini_env import MiniCiv
from target_gym.civ.minigames import MINI_GAMES
from target_gym.civ.missions import FIFTHS, Aim
from target_gym.civ.output import Report
from target_gym.civ.ruleset import ITEMS, TERRAINS, UNITS, Extra
from target_gym.civ.state import Nation
from target_gym.core.env import Action, Column, Observation, Outcome, Seat
from target_gym.core.packing import Packing
from target_gym.core.params import Params
from target_gym.core.wrapper import Wrapper

_PROGRESS = 0.05  # the reward for a point, beside 1 for success
_TILES_A_POINT = 16
_REACH = 7  # in x and in y, of a sense of distance
_LIKELY_WORTH = 5  # of an unknown tile, in fifths
PRICES = CLAUSES["price"].astype(np.float32)


class Features(NamedTuple):
    tiles: Float[Array, "*batch places tile"]
    around: Float[Array, "*batch units directions tile"]  # the last direction is the unit's own
    units: Float[Array, "*batch units unit"]  # the first feature is whether it exists
    cities: Float[Array, "*batch cities city"]  # likewise
    talks: Float[Array, "*batch rivals talk"]  # the first is what we give less what we ask
    player: Float[Array, "*batch player"]
    legal: ByActor


@dataclasses.dataclass(frozen=True)
class CivFeatures(Wrapper):
    """Success earns 1, and each point of progress a little. Never score with this reward."""

    env: MiniCiv

    @cached_property
    def unit_slots(self) -> int:
        """How many of the first slots get orders: as many as any start fills."""
        kinds = np.asarray(self.env.default_params.starts.sides.unit_kind)[:, 0]
        return max(int((kinds >= 0).sum(-1).max()), 1)

    def scale(self, obs: Observation) -> Observation:
        return self._packing.pack(self._features(obs))[0]

    def unpacked(self, obs: Observation) -> Features:
        return self._packing.unpack((obs,))

    def view(self, state: Any, params: Params) -> Observation:
        return self.scale(super().view(state, params))

    def advance(self, key: PRNGKeyArray, state: Any, action: Action, params: Params) -> Outcome:
        outcome = super().advance(key, state, action, params)
        progress = outcome.reward
        if MINI_GAMES[self.env.game].aim in (Aim.DEFEAT, Aim.TAKE_CITY):
            before, after = map(self.get_task_state, (state, outcome.state))
            # What the task pays beside the change in `mini_score` still counts.
            progress -= after.scores[0] - before.scores[0]
            progress += _daring(after.world.own) - _daring(before.world.own)
        return outcome._replace(reward=_PROGRESS * progress + (outcome.info or {})["success"])

    @cached_property
    def observation_columns(self) -> tuple[Column, ...]:
        return tuple(Column(str(index)) for index in range(self._packing.leaves[-1][1].stop))

    @property
    def seats(self) -> tuple[Seat, ...]:
        return (self.env.seats[0]._replace(observation=slice(0, len(self.observation_columns))),)

    @cached_property
    def _packing(self) -> Packing:
        obs = jax.ShapeDtypeStruct((len(self.env.observation_columns),), jnp.result_type(float))
        return Packing.of(jax.eval_shape(self._features, obs))

    def _features(self, obs: Observation) -> Features:
        knowledge, kept = self.env.parsed(obs), slice(self.unit_slots)
        books, tiles = economy.reports(knowledge), _tiles(knowledge)
        legal = masks(options(knowledge, books))
        features = Features(
            tiles=tiles,
            around=read(tiles, knowledge.grid.towards(knowledge.own.units.spot[kept], WAYS).T),
            units=_units(knowledge)[kept],
            cities=_cities(knowledge, books),
            talks=_talks(knowledge),
            player=_player(knowledge),
            legal=legal._replace(unit=legal.unit[kept]),
        )
        return jax.tree.map(lambda leaf: leaf.astype(float), features)


def _daring(nation: Nation) -> Array:
    """Kills and tiles found. Paid by `mini_score`, an army learns to dig in, and never wins."""
    return nation.units_killed + nation.memory.tiles.is_known.sum() / _TILES_A_POINT


def _row(*columns: Any) -> Array:
    return jnp.stack([jnp.asarray(column, float) for column in columns], -1)


def _might(units: Any, strength: Ints) -> Array:
    """On a log scale, on which the odds of a fight are a difference."""
    rank = UNITS.veteran_pct(units.kind, units.level) / 100
    return units.exists * jnp.log1p(strength * units.hp * UNITS.firepower(units.kind) * rank) / 2


def _tiles(knowledge: Knowledge) -> Array:
    grid, own, tiles = knowledge.grid, knowledge.own, knowledge.tiles
    strangers, goal = flat(knowledge.strangers), FIFTHS * (knowledge.briefing or {})["mini_goal"]

    def site(unknown_worth: int) -> Array:
        worths = jnp.where(tiles.is_known, sites.worth(tiles), unknown_worth)
        return sites.can_hold_city(tiles) * jnp.tanh(
            (sites.site_values(grid, worths) - goal + 0.5) / 3
        )

    def nearness(places: Flags) -> Array:
        far = jnp.int8(2 * _REACH) * ~places
        return (
            1
            - grid.swept(far, _REACH, jnp.minimum, 2 * _REACH, lambda x, n: x + abs(n)) / _REACH / 2
        )

    leaders = [grid.marked(x.spot, UNITS.leader(x.kind)) for x in (own.units, strangers)]
    is_foreign_city, sure_site = tiles.has_city & (tiles.owner != own.seat), site(0)
    goals = knowledge.presence.has_enemy | is_foreign_city, ~tiles.is_known, knowledge.overseas
    return _row(
        tiles.is_land,
        tiles.is_water,
        sites.worth(tiles) / 10,
        sure_site,
        site(_LIKELY_WORTH),
        TERRAINS.move_cost(tiles.terrain) / 3,
        TERRAINS.defense_pct(tiles.terrain) / 100,
        TERRAINS.road_trade(tiles.terrain) * ~tiles.has(Extra.ROAD),
        tiles.has(Extra.IRRIGATION, Extra.MINE),
        tiles.has_city,
        knowledge.presence.has(OWN),
        grid.marked(strangers.spot, _might(strangers, UNITS.defense(strangers.kind))),
        *map(nearness, (*goals, *leaders, sure_site > 0)),
        *(leaders[1], knowledge.overseas, grid.near(~tiles.is_known)),
    )


def _units(knowledge: Knowledge) -> Array:
    units, kind = knowledge.own.units, knowledge.own.units.kind
    return units.exists[:, None] * _row(
        units.exists,
        _might(units, UNITS.attack(kind)),
        _might(units, UNITS.defense(kind)),
        units.hp / UNITS.hp(kind),
        units.moves / 9,
        *(flag(kind) for flag in (UNITS.founder, UNITS.worker, UNITS.leader, UNITS.is_ship)),
        units.is_cargo,
        knowledge.loads > 0,
        units.job == Verb.FORTIFY,
        units.job > Verb.FORTIFY,
    )


def _cities(knowledge: Knowledge, books: Report) -> Array:
    cities = knowledge.own.cities
    return cities.exists[:, None] * _row(
        cities.exists,
        cities.size / 10,
        cities.shields / ITEMS.cost(cities.item),
        ITEMS.is_wonder(cities.item),
        cities.specialists.total / 3,
        books.people.are_in_disorder,
        *(each / 10 for each in books.surplus[:3]),
    )


def _talks(knowledge: Knowledge) -> Array:
    ours, theirs = knowledge.own.ties, knowledge.rivals.ties
    given, asked = PRICES @ ours.gifts, PRICES @ theirs.gifts
    return _row(
        jnp.arcsinh((given - asked) / 20), given > 0, asked > 0, theirs.has_accepted, ours.has_pact
    )


def _player(knowledge: Knowledge) -> Array:
    told = knowledge.briefing or {}
    left, lead = told["last_turn"] - knowledge.turn, told["mini_score"] - told["mini_goal"]
    gold = jnp.arcsinh(knowledge.own.gold / 50)
    return _row(left / told["last_turn"], left == 0, jnp.arcsinh(lead), lead > -0.1, gold)
