"""The experts of the scenario tasks. Each unit acts on its own observation, and has no memory."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from target_gym.blade.tasks.base import ScenarioTask
from target_gym.core.env import Action, Observation
from target_gym.core.policy import Policy
from target_gym.scenario.command import tactics
from target_gym.scenario.command.briefing import Command
from target_gym.scenario.command.obey import Actions
from target_gym.scenario.command.picture import Picture, Values
from target_gym.scenario.command.tactics import EAST, NORTH


class Penetration(NamedTuple):
    look_ahead_nm: float = 5.0
    margin_nm: float = 1.0
    caution: float = 2.8  # the cost of each mile inside a threat; heading the right way earns 1
    persistence: float = 1.0  # what it earns to hold a heading
    approach_nm: float = 4.3


class Interception(NamedTuple):
    station_nm: float = 7.0
    sector_nm: float = 195.0  # how much nearer a bomber in its own sector counts as
    taken_nm: float = 75.0  # how much further one counts as, for each fighter nearer to it
    lead: float = 0.18  # the share of the range by which it aims ahead


def strike_expert(env: ScenarioTask, params: Any) -> Policy:
    return _policy(env, _penetrate, Penetration())


def air_battle_expert(env: ScenarioTask, params: Any) -> Policy:
    """It is the script that flies the other team."""
    return _policy(env, _dogfight, ())


def fleet_defence_expert(env: ScenarioTask, params: Any) -> Policy:
    return _policy(env, _intercept, Interception())


def _penetrate(picture: Picture, gains: Penetration) -> Actions:
    """Take the heading that best trades progress against passing through a known threat."""
    own, home, site = picture.own, picture.home, picture.contact
    outbound = (picture.objective.present > 0) & (own.rounds > 0)
    _, east, north, nm = (
        jnp.where(outbound, *ends) for ends in zip(picture.objective, home, strict=True)
    )
    progress = (east * EAST + north * NORTH) / jnp.maximum(nm, 1e-3)
    steadiness = own.heading_east * EAST + own.heading_north * NORTH

    # Shaped (seats, sites, headings): the nearest that each leg passes to each site.
    site_east, site_north = site.east[..., None], site.north[..., None]
    along = jnp.clip(site_east * EAST + site_north * NORTH, 1.0, gains.look_ahead_nm)
    passes = jnp.hypot(site_east - along * EAST, site_north - along * NORTH)
    radius = jnp.where(site.threat > 0, site.threat + gains.margin_nm, 0)[..., None]
    danger = jnp.sum(jnp.maximum(radius - passes, 0), axis=1)

    move = tactics.best_move(progress + gains.persistence * steadiness - gains.caution * danger)
    order = jnp.where(~outbound & (home.range < gains.approach_nm), Command.RETURN.value, move)
    attack = tactics.fire_at_first(picture, (site.objective > 0) & (site.targeted == 0))
    return tactics.actions(picture, order, attack)


def _intercept(picture: Picture, gains: Interception) -> Actions:
    """Guard a sector each, and go for the nearest bomber that others do not have."""
    own, home, friend, bomber = picture.own, picture.home, picture.friend, picture.contact
    sector = np.linspace(0, 2 * np.pi, len(own.active), endpoint=False)[:, None]
    out_east, out_north = bomber.east - home.east, bomber.north - home.north
    out_nm = jnp.maximum(jnp.hypot(out_east, out_north), 1e-3)
    in_sector = (out_east * np.sin(sector) + out_north * np.cos(sector)) / out_nm
    apart = jnp.hypot(
        bomber.east[:, None] - friend.east[..., None],
        bomber.north[:, None] - friend.north[..., None],
    )
    hunting = ((friend.aircraft > 0) & (friend.rounds > 0))[..., None]
    nearer = jnp.sum(hunting & (apart < bomber.range[:, None] - 0.1), axis=1)
    cost = bomber.range + gains.taken_nm * nearer - gains.sector_nm * in_sector
    chosen = jnp.argmin(jnp.where(bomber.present > 0, cost, jnp.inf), axis=1, keepdims=True)

    def ahead(offset: Values, outward: Values) -> Values:
        aim = offset - gains.lead * bomber.range * outward / out_nm
        return jnp.take_along_axis(aim, chosen, axis=1)

    chase = tactics.head(ahead(bomber.east, out_east), ahead(bomber.north, out_north))
    station = tactics.go_to(
        home.east + gains.station_nm * np.sin(sector),
        home.north + gains.station_nm * np.cos(sector),
    )
    order = jnp.where(bomber.present[:, :1] > 0, chase, station)
    order = jnp.where(own.hangared > 0, Command.LAUNCH.value, order)
    return tactics.actions(picture, order, tactics.fire_at_first(picture, bomber.targeted == 0))


def _dogfight(picture: Picture, gains: Any) -> Actions:
    return tactics.dogfight(picture)


def _policy(env: ScenarioTask, script: Callable[[Picture, Any], Actions], gains: Any) -> Policy:
    size = len(env.observation_columns)
    return Policy(params=gains, init_state=(), apply_fn=_Law(env, script), observation_size=size)


@dataclasses.dataclass(frozen=True)
class _Law:
    env: ScenarioTask
    script: Callable[[Picture, Any], Actions]

    def __call__(self, gains: Any, memory: Any, obs: Observation) -> tuple[Action, Any]:
        return self.script(self.env.entities(obs), gains).ravel(), memory
