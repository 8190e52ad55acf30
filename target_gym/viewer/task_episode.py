"""An episode of a task, and how to cut them from a rollout."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from target_gym import registry
from target_gym.blade.json_text import Json
from target_gym.core.batching import rows_of
from target_gym.core.env import Env, get_scored_reward
from target_gym.core.inspection import require_task
from target_gym.core.params import swept_leaves
from target_gym.core.rollout import Rollout, Step
from target_gym.viewer.episode import Block, Episode, Table, Track
from target_gym.viewer.scene import Chart, Mark, Scene
from target_gym.viewer.step_charts import step_charts

_TOLD_BY_STEP = {"terminated", "truncated", "final_observation"}


@dataclasses.dataclass(frozen=True, eq=False)
class TaskEpisode(Episode):
    """Each field of `steps` is a NumPy stack over time, and `states()` gives each state in turn.

    `steps.state` is None if it was not kept, and has one more row if the last state is known.
    """

    env: Env
    params: Any
    steps: Step
    label: str = ""
    seed: int | None = None

    @property
    def frames(self) -> int:
        if self.steps.state is None:
            raise ValueError("These episodes were recorded without states: write .csv or .npz.")
        return len(self.steps.state.time)

    def states(self) -> Iterator[Any]:
        states = self.env.get_task_state(self.steps.state)
        return (rows_of(states, frame) for frame in range(self.frames))

    def empty_scene(self) -> Scene:
        return self.env.scene(self.params)

    def marks(self) -> list[Mark]:
        tripped = np.flatnonzero(self.steps.info.get("tripped", ()))
        texts = np.where(np.isfinite(self.steps.action).all(axis=1), "trip", "trip: NaN action")
        return [Mark(min(step + 1, self.frames - 1), str(texts[step])) for step in tripped.tolist()]

    def charts(self) -> list[Chart]:
        return step_charts(self.env, self.steps)

    def outcome(self) -> dict[str, float]:
        steps = self.steps
        total = float(steps.reward.sum(dtype=float))
        outcome = {"steps": len(steps.reward), "return": total}
        if "tripped" in steps.info:
            # As scored: before any wrapper, and with the steps after a termination free.
            count = self.params.max_steps_in_episode if steps.terminated[-1] else len(steps.reward)
            cost = -np.asarray(get_scored_reward(steps.reward, steps.info)).sum(dtype=float)
            outcome["episode_cost"] = float(cost / count)
            outcome["trips"] = int(steps.info["tripped"].sum())
        return outcome | {name: steps.info[name].sum().item() for name in self.env.counted_names}

    def table(self, track: Track) -> Iterator[Table]:
        env, steps = self.env, self.steps
        seen, count = [column.name for column in env.observation_columns], len(steps.reward)
        table: Table = {
            "step": np.arange(count, dtype=np.int32),
            "obs": Block(seen, steps.obs),
            "action": Block([column.name for column in env.action_columns], steps.action),
            **{name: getattr(steps, name) for name in ("reward", "terminated", "truncated")},
        }
        info = {name: value for name, value in steps.info.items() if name not in _TOLD_BY_STEP}
        for path, values in jax.tree.leaves_with_path({"info": info}):
            name, flat = (
                jax.tree_util.keystr(path, simple=True, separator="."),
                values.reshape(count, -1),
            )
            table[name] = (
                Block([*map(str, range(flat.shape[1]))], flat) if values.ndim > 1 else values
            )
        if steps.state is not None:
            columns = self.empty_scene().columns(
                env.get_task_state(rows_of(steps.state, slice(count)))
            )
            table |= {f"state.{name}": values for name, values in columns.items()}
        table["next_obs"] = Block(seen, steps.next_obs)
        if env.is_discrete:
            choices = [f"{c.name}={choice}" for c in env.action_columns for choice in c.choices]
            table["action_mask"] = Block(choices, np.asarray(env.action_mask(steps.obs)))
        yield table

    def about(self) -> Json:
        name = self.env.name
        return {
            "task": name,
            "version": registry.find_version(name, self.params),
            "env": re.sub(r" at 0x\w+", "", repr(self.env)),  # its sizes and wrappers
            "obs_units": [column.unit for column in self.env.observation_columns],
        }


def record_rollout(env: Any, params: Any, run: Rollout, label: str = "") -> list[TaskEpisode]:
    """The episodes in a rollout, env by env. Each env's last may be unfinished.

    Args:
        env: The task that was run, by name or as an env.
        params: Its parameters, as given to `tg.rollout`.
        run: The result of `tg.rollout(..., record="all")`. For a table, `state` may be left out.
        label: The policy's name.
    """
    env, params = registry.resolve_task(env, params, {})
    require_task(env, "record_rollout")
    kept = jax.device_get(run.record)
    fields = kept._asdict() if isinstance(kept, Step) else kept
    if not (isinstance(fields, dict) and fields.keys() >= set(Step._fields) - {"state"}):
        raise ValueError('Expected the result of tg.rollout(..., record="all").')
    batch = Step._make(map(fields.get, Step._fields))
    sizes = len(env.observation_columns), env.num_actions
    if (got := (batch.obs.shape[-1], batch.action.shape[-1])) != sizes:
        raise ValueError(
            f"This env has {sizes} observations and actions, and the rollout {got}. "
            "Give the env that was run, with its wrappers."
        )
    leaves, structure = jax.tree.flatten(params)
    swept, episodes = swept_leaves(params, env.default_params), []
    for index, done in enumerate(batch.terminated | batch.truncated):
        own = jax.tree.unflatten(
            structure, [x[index] if n in swept else x for n, x in enumerate(leaves)]
        )
        ends = np.union1d(np.flatnonzero(done) + 1, [len(done)]).tolist()
        for start, end in zip([0, *ends], ends, strict=False):
            episodes.append(
                TaskEpisode(env, own, rows_of(batch, (index, slice(start, end))), label)
            )
    return episodes
