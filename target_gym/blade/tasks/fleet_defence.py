"""`fleet_defence`: a carrier's fighters meet four raids, each from anywhere."""

import dataclasses
import json
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from target_gym.blade.tasks.base import ScenarioParams, ScenarioTask, Turn, default_reward, is_quiet
from target_gym.blade.tasks.setup import Setup, Team
from target_gym.blade.tasks.shipped import document_of
from target_gym.core import random
from target_gym.core.params import number
from target_gym.core.types import Flag, Scalar
from target_gym.scenario.command import starts
from target_gym.scenario.state import State
from target_gym.scenario.tables import Mask

_FIGHTERS = tuple(f"fighter-{number}" for number in range(1, 5))


class FleetDefenceParams(ScenarioParams):
    kill_reward: float = number(0.1)
    loss_penalty: float = number(0.1)
    protected_penalty: float = number(1.0)
    raid_delay_nm: float = number(50.0, "nm", at_least=0, at_most=5000)


@dataclasses.dataclass(frozen=True)
class FleetDefence(ScenarioTask):
    full_view: bool = False

    name = "fleet_defence"
    expert_type = "target_gym_baselines.scripted:fleet_defence_expert"
    params_type = FleetDefenceParams

    @cached_property
    def setup(self) -> Setup:
        team = Team("blue", units=_FIGHTERS, protect=("carrier",))
        return Setup(json.dumps(document_of(self.name)), (team,), full_view=self.full_view)

    def deploy(self, key: PRNGKeyArray, world: State, params: FleetDefenceParams) -> State:
        raid = np.zeros(world.capacities.units, np.int32)  # counts from 1
        for number_, mission in enumerate(self.setup.body["missions"], 1):
            raid[[self.row(id) for id in mission["assignedUnitIds"]]] = number_
        draws = random.uniform(random.child(key, 0), 0, 1, np.stack([2 * raid, 2 * raid + 1]))
        turn, delay = jnp.where(raid > 0, draws, 0)
        carrier = world.units.place[:, self.row("carrier")]
        world = starts.swung(world, carrier, 360 * turn, params.raid_delay_nm * delay)
        return super().deploy(random.child(key, 1), world, params)

    def score(self, turn: Turn, params: FleetDefenceParams) -> Scalar:
        """A raider that has fired its missiles is no longer worth anything."""
        return default_reward(turn._replace(hostile=_armed_raiders(turn)), params)

    def is_over(self, turn: Turn, params: FleetDefenceParams) -> Flag:
        spent = ~jnp.any(_armed_raiders(turn) & turn.after.units.active)
        return turn.wiped_out(turn.protected) | (spent & is_quiet(turn.after))


def _armed_raiders(turn: Turn) -> Mask:
    return turn.hostile & jnp.any(turn.after.units.rounds > 0, axis=0)
