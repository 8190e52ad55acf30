"""Networks for scenario tasks, shared by every seat, for any number of entities.

They see no compass direction. Each entity is judged by its ranges and speeds, and then votes for
headings relative to its own bearing, so what is learned facing east also holds facing north.
"""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from target_gym.core.choices import Scores
from target_gym.scenario.command.briefing import HEADINGS, Command, Layout
from target_gym.scenario.command.picture import RANGE_SCALE_NM, Contact, Picture, Values, parsed
from target_gym.scenario.command.tactics import EAST, NORTH
from target_gym_baselines.learning.networks import Inputs, Network

_HARMONICS = 4  # of a vote, as a function of the angle from the voter
_CHANNELS = 4
_HEADING_WIDTH = 16
_PROBES = np.array([5.0, 10.0]) / RANGE_SCALE_NM  # how far along each heading it looks for threats
_EDGE = 1.0 / RANGE_SCALE_NM  # the width of a threat's edge
_EXPOSURE_GAIN = 4.0  # so that a few updates can make one threat outweigh the votes
_FAR = 3.0  # in the scale of a range; stands for the distance to what is absent
_ANGLES = np.arange(1, _HARMONICS + 1)[:, None] * np.radians(HEADINGS)


class _Encoded(NamedTuple):
    picture: Picture
    entities: Float[Array, "*seats entities width"]
    present: Float[Array, "*seats entities 1"]
    summary: Float[Array, "*seats width"]


class _EntityNetwork(Network):
    layout: Layout
    signs: tuple[int, ...]  # of the task's own seats

    @nn.nowrap
    def encoded(self, obs: Inputs) -> _Encoded:
        picture = parsed(self.layout, obs.reshape(*obs.shape[:-1], len(self.signs), -1))
        own, *tables = picture.tables
        facts = own._replace(heading_east=None, heading_north=None)
        itself = nn.Dense(self.width)(jnp.stack([x for x in facts if x is not None], -1))

        def embedded(table: NamedTuple, name: str) -> Array:
            features = jnp.stack([*table[3:], *_relations(picture, *table[1:4])], axis=-1)
            if isinstance(table, Contact):
                margin = jnp.tanh((table.range - table.threat) / (4 * _EDGE))
                features = jnp.concatenate([features, margin[..., None]], axis=-1)
            return nn.Dense(self.width, name=name)(features)

        # The seat itself is the first entity, at the bearing of its heading.
        named = zip(tables, picture._fields[1:], strict=False)
        rows = [jnp.zeros_like(itself), *(embedded(*pair) for pair in named)]
        entities = nn.relu(nn.Dense(self.width)(nn.relu(jnp.concatenate(rows, -2) + itself)))
        present = jnp.concatenate([jnp.ones_like(own.active), *(t.present for t in tables)], -1)
        entities *= present[..., None]
        pooled = [entities[..., 0, :], entities.max(axis=-2), entities.mean(axis=-2)]
        summary = nn.relu(nn.Dense(self.width)(jnp.concatenate(pooled, axis=-1)))
        return _Encoded(picture, entities, present[..., None], summary)


class EntityScores(_EntityNetwork):
    """A score for every choice of every seat, from that seat's observation alone."""

    @nn.compact
    def __call__(self, obs: Inputs) -> Scores:
        picture, entities, present, summary = self.encoded(obs)
        entities = nn.relu(entities + nn.Dense(self.width)(summary)[..., None, :]) * present
        missions, friends, contacts = self.layout
        last = entities.shape[-2]
        first_mission = last - contacts - friends - missions

        def scores(count: int, of: Array) -> Array:
            return nn.Dense(count, kernel_init=nn.initializers.normal(0.01))(of)

        plain = scores(Command.MOVE + 2, summary)
        votes = nn.Dense(2 * _HARMONICS * _CHANNELS, use_bias=False)(entities)
        field = _tallied(picture, votes)
        ahead = jnp.concatenate([field, _exposure(picture.contact)], axis=-1)
        hidden = nn.Dense(_HEADING_WIDTH)(ahead) + nn.Dense(_HEADING_WIDTH)(summary)[..., None, :]
        moves = scores(1, jnp.concatenate([ahead, nn.relu(hidden)], axis=-1))[..., 0]
        parts = [
            plain[..., : Command.MOVE],
            plain[..., -2:-1] + moves,
            scores(1, entities[..., first_mission : first_mission + missions, :])[..., 0],
            plain[..., -1:],
            scores(1, entities[..., last - contacts :, :])[..., 0],
        ]
        return jnp.concatenate(parts, axis=-1).reshape(*obs.shape[:-1], -1)


class EntityCritic(_EntityNetwork):
    """Each seat's value. A `central` critic also sees a summary of each team."""

    central: bool

    @nn.compact
    def __call__(self, obs: Inputs) -> Float[Array, "*batch seats"]:
        summary = self.encoded(obs).summary
        if self.central:
            teams = np.equal.outer(self.signs, self.signs)
            means = (
                same / same.sum(axis=1, keepdims=True) for same in (teams, ~teams) if same.any()
            )
            summary = jnp.concatenate([summary, *(mean @ summary for mean in means)], axis=-1)
        values = nn.Dense(1)(nn.relu(nn.Dense(2 * self.width)(summary)))[..., 0]
        return values if len(self.seats) > 1 else values.mean(axis=-1, keepdims=True)


def _relations(picture: Picture, east: Values, north: Values, range: Values) -> list[Values]:
    """An entity's nearness, and its distances to home, the objective and the nearest wingman."""

    def distance(table: NamedTuple, counted: Values) -> Values:
        _, their_east, their_north, *_ = (column[..., None, :] for column in table)
        squares = (east[..., None] - their_east) ** 2 + (north[..., None] - their_north) ** 2
        squares = jnp.where((counted[..., None, :] > 0) & (squares > 0), squares, _FAR**2)
        return jnp.sqrt(squares.min(axis=-1, initial=_FAR**2))

    home, objective, friend = picture.home, picture.objective, picture.friend
    return [
        1 / (1 + 4 * range),
        distance(home, home.present),
        distance(objective, objective.present),
        distance(friend, friend.aircraft * friend.rounds),
    ]


def _exposure(contact: Contact) -> Float[Array, "*seats headings probes"]:
    """How many threats cover a point ahead on each heading: a vote is too broad to find a gap."""
    east, north, threat = (x[..., None] for x in (contact.east, contact.north, contact.threat))
    probe_east, probe_north = (np.outer(axis, _PROBES).ravel() for axis in (EAST, NORTH))
    inside = threat - jnp.sqrt((east - probe_east) ** 2 + (north - probe_north) ** 2)
    covering = jnp.where(threat > 0, jnp.clip(0.5 + inside / _EDGE, 0, 1), 0).sum(axis=-2)
    return _EXPOSURE_GAIN * covering.reshape(*covering.shape[:-1], len(HEADINGS), len(_PROBES))


def _tallied(
    picture: Picture, votes: Float[Array, "*seats entities votes"]
) -> Float[Array, "*seats headings channels"]:
    """The sum of the entities' Fourier series, each turned to its bearing."""
    own, *tables = picture.tables
    east = jnp.concatenate([own.heading_east, *(table.east for table in tables)], axis=-1)
    north = jnp.concatenate([own.heading_north, *(table.north for table in tables)], axis=-1)
    length = jnp.maximum(jnp.sqrt(east * east + north * north), 1e-6)
    turns = [(east / length, north / length)]
    while len(turns) < _HARMONICS:
        (sin_1, cos_1), (sin, cos) = turns[0], turns[-1]
        turns.append((sin * cos_1 + cos * sin_1, cos * cos_1 - sin * sin_1))
    sin, cos = (jnp.stack(parts * _CHANNELS, axis=-1) for parts in zip(*turns, strict=True))

    def at_headings(coefficients: Array, waves: np.ndarray) -> Array:
        series = coefficients.sum(axis=-2).reshape(*east.shape[:-1], _CHANNELS, _HARMONICS)
        return jnp.swapaxes(series @ waves, -1, -2)

    even, odd = jnp.split(votes, 2, axis=-1)
    return at_headings(even * cos - odd * sin, np.cos(_ANGLES)) + at_headings(
        even * sin + odd * cos, np.sin(_ANGLES)
    )
