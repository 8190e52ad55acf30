"""Networks for the mini-games, shared by every unit, city, direction and clause."""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from target_gym.civ.keys import CLAUSES, DIRECTED, TREATY_KEYS, UNIT_KEYS, Clause, Talk, Verb
from target_gym.civ.legality import KEYS, NOTHING, ByActor
from target_gym.core.choices import Choice
from target_gym_baselines.learning.civ_features import PRICES, CivFeatures, Features
from target_gym_baselines.learning.networks import MASKED, Inputs, Network

_NARROW = 16  # the width of what is worked out for each tile or each key
_CALM = 4.0  # the first lead of "nothing" for cities, government and research


def _spread() -> np.ndarray:
    """From a score for each direction and verb, and one for each verb, to the unit's keys."""
    verbs, ways = UNIT_KEYS["verb"], UNIT_KEYS["direction"]
    directed = (ways.max() + 1) * len(DIRECTED)
    is_directed = np.isin(verbs, DIRECTED)
    own = is_directed & (np.arange(directed)[:, None] == ways * len(DIRECTED) + verbs - 1)
    return np.concatenate([own, np.arange(len(Verb))[:, None] == verbs]).astype(np.float32)


_SPREAD = _spread()
_TALKS, _ROWS = TREATY_KEYS["verb"], TREATY_KEYS["clause"]
_SIGNS = np.select(
    [np.isin(_TALKS, x) for x in ([Talk.GIVE, Talk.WAIVE], [Talk.ASK, Talk.WITHHOLD])], [1, -1]
)
_CHANGES = _SIGNS * PRICES[_ROWS]  # what each key adds to our side of a bargain
_KEY_FEATURES = np.column_stack(
    [np.eye(len(Talk))[_TALKS], np.eye(len(Clause))[CLAUSES["kind"][_ROWS]] * abs(_SIGNS)[:, None]]
).astype(np.float32)


class _Encoded(NamedTuple):
    ways: Float[Array, "*batch units directions width"]
    units: Float[Array, "*batch units width"]
    cities: Float[Array, "*batch cities width"]
    summary: Float[Array, "*batch width"]


class _CivNetwork(Network):
    seen: CivFeatures

    @nn.nowrap
    def layer(self, *inputs: Array | np.ndarray, width: int | None = None) -> Array:
        """The inputs' shapes broadcast, but for their last axes."""
        return nn.relu(sum(nn.Dense(width or self.width)(each) for each in inputs))

    @nn.nowrap
    def encoded(self, features: Features) -> _Encoded:
        around, here = features.around, features.around[..., -1:, :]
        player = features.player[..., None, :]
        units = self.layer(features.units, here[..., 0, :], player)
        # A step changes a nearness little, so the change has a scale of its own.
        sights = jnp.concatenate([around, jnp.tanh(8 * (around - here))], -1)
        ways = self.layer(sights, units[..., None, :])
        units = self.layer(units, ways.max(-2)) * features.units[..., :1]
        cities = self.layer(features.cities, player) * features.cities[..., :1]
        tiles = self.layer(features.tiles, width=_NARROW)
        pooled = units.max(-2), units.mean(-2), cities.max(-2), tiles.mean(-2)
        summary = self.layer(features.player, features.talks.mean(-2), jnp.concatenate(pooled, -1))
        return _Encoded(ways, units, cities, summary)


class CivScores(_CivNetwork):
    """A table of scores for each kind of actor, and then one for each unit's repeats."""

    @nn.compact
    def __call__(self, obs: Inputs) -> list[Array]:
        features = self.seen.unpacked(obs)
        ways, units, cities, summary = self.encoded(features)
        summary = summary[..., None, :]

        def scores(count: int, of: Array) -> Array:
            return nn.Dense(count, kernel_init=nn.initializers.normal(0.01))(of)

        units = self.layer(units, summary)
        directed = scores(len(DIRECTED), self.layer(ways, units[..., None, :]))
        orders = [directed.reshape(*units.shape[:-1], -1), scores(len(Verb), units)]
        balance = jnp.arcsinh(jnp.sinh(features.talks[..., :1]) + _CHANGES / 20)[..., None]
        context = self.layer(features.talks, summary, width=_NARROW)[..., None, :]
        keys = self.layer(_KEY_FEATURES, context, balance, width=_NARROW)
        tables = ByActor(
            city=scores(len(KEYS.city), self.layer(cities, summary)),
            unit=jnp.concatenate(orders, -1) @ _SPREAD,
            gov=scores(len(KEYS.gov), summary),
            tech=scores(len(KEYS.tech), summary),
            dipl=scores(1, keys)[..., 0],
        )
        masked = map(_masked, ByActor._fields, tables, features.legal)
        return [*masked, scores(self.seen.env.rounds, units)]


def _masked(kind: str, scores: Array, legal: Array) -> Array:
    """Before training, each verb is as likely as any other, however many keys it has."""
    keys = getattr(KEYS, kind)
    is_nothing = np.arange(len(keys)) == len(keys) - 1
    verbs = keys["verb"] if "verb" in keys.columns else ~is_nothing
    groups = np.float32(verbs[:, None] == np.unique(verbs))
    legal = legal.reshape(scores.shape)
    scores -= jnp.log(jnp.maximum(legal @ groups, 1)) @ groups.T
    return jnp.where(
        legal > 0, scores + _CALM * is_nothing * (kind not in ("unit", "dipl")), MASKED
    )


class CivCritic(_CivNetwork):
    @nn.compact
    def __call__(self, obs: Inputs) -> Float[Array, "*batch 1"]:
        summary = self.encoded(self.seen.unpacked(obs)).summary
        # From zero, so that a rare success is not lost in its noise.
        return nn.Dense(1, kernel_init=nn.initializers.zeros)(self.layer(summary))


@dataclasses.dataclass(frozen=True)
class CivChooser:
    """As `Chooser`, with a table for each kind of actor, so that none is padded to the widest."""

    scores: CivScores

    def init(self, key: PRNGKeyArray, obs: Inputs) -> Any:
        return self.scores.init(key, obs)

    def draw(self, weights: Any, obs: Inputs, key: PRNGKeyArray, temperature: float = 1) -> Choice:
        tables, env = self._log_odds(weights, obs), self.scores.seen.env
        *actions, repeats = (
            jax.random.categorical(jax.random.fold_in(key, number), table / temperature)
            for number, table in enumerate(tables)
        )
        chosen, spare = ByActor(*actions), (0, env.sizes.units - len(repeats))
        chosen = chosen._replace(unit=jnp.pad(chosen.unit, spare, constant_values=NOTHING.unit))
        return env.actions.action(chosen, jnp.pad(repeats, spare) + 1).astype(jnp.int32)

    def tables(self, weights: Any, obs: Inputs, action: Choice) -> list[tuple[Array, Choice]]:
        sizes = self.scores.seen.env.sizes
        counts = sizes.cities, sizes.units, 1, 1, sizes.players - 1
        parts = zip(
            self._log_odds(weights, obs), jnp.split(action, np.cumsum(counts), -1), strict=True
        )
        return [(table, chosen[..., : table.shape[-2]]) for table, chosen in parts]

    def _log_odds(self, weights: Any, obs: Inputs) -> list[Array]:
        return jax.tree.map(jax.nn.log_softmax, self.scores.apply(weights, obs))
