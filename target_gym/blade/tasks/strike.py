"""`strike`: two bombers find a way through a belt of SAM sites, hit a depot and get home."""

import dataclasses
import json
from functools import cached_property

import jax.numpy as jnp

from target_gym.blade.tasks.base import ScenarioParams, ScenarioTask, Turn, default_reward, is_quiet
from target_gym.blade.tasks.setup import Setup, Team
from target_gym.blade.tasks.shipped import document_of
from target_gym.core.params import number
from target_gym.core.types import Count, Flag, Scalar
from target_gym.scenario.geometry import distance
from target_gym.scenario.state import State, Status


class StrikeParams(ScenarioParams):
    site_spread_nm: float = number(7.0, "nm", at_least=0, at_most=5000)
    kill_reward: float = number(0.0)
    loss_penalty: float = number(0.3)
    objective_reward: float = number(1.0)
    progress_reward: float = number(0.5)
    landing_reward: float = number(0.2)


@dataclasses.dataclass(frozen=True)
class Strike(ScenarioTask):
    full_view: bool = False

    name = "strike"
    expert_type = "target_gym_baselines.scripted:strike_expert"
    params_type = StrikeParams

    @cached_property
    def setup(self) -> Setup:
        document = document_of(self.name)
        document["currentScenario"]["missions"] = []  # the learner finds its own way
        team = Team("blue", objectives=("depot",))
        return Setup(json.dumps(document), (team,), full_view=self.full_view)

    def score(self, turn: Turn, params: StrikeParams) -> Scalar:
        return (
            default_reward(turn, params)
            + params.progress_reward * self._progress(turn)
            + params.landing_reward * (self._home_safe(turn.after) - self._home_safe(turn.before))
        )

    def is_over(self, turn: Turn, params: StrikeParams) -> Flag:
        return ~jnp.any(turn.after.units.active[self.setup.briefing.rows]) & is_quiet(turn.after)

    def _home_safe(self, world: State) -> Count:
        """The bombers in the hangar, once the depot is gone."""
        landed = world.units.status[self.setup.briefing.rows] == Status.HANGARED
        return jnp.sum(landed & ~world.units.active[self.row("depot")])

    def _progress(self, turn: Turn) -> Scalar:
        """The share of a leg that the bombers gained: to the depot, or once it is gone, to base."""
        before, after, rows = turn.before.units, turn.after.units, self.setup.briefing.rows
        base, depot = (before.place[:, self.row(id), None] for id in ("base", "depot"))
        goal = jnp.where(before.active[self.row("depot")], depot, base)
        gained = distance(before.place[:, rows], goal) - distance(after.place[:, rows], goal)
        return jnp.mean(gained / distance(base, depot))
