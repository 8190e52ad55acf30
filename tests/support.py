"""What several test files share."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import target_gym as tg
from target_gym.civ.minigames import MINI_GAMES
from target_gym.core.env import Seat
from target_gym.core.policy import Policy
from target_gym.flight import Aircraft

ROOT = Path(__file__).parent.parent
KEY = jax.random.key(7)
PAIR_NOISE = 0.1
FIELDS = [field.name for field in dataclasses.fields(Aircraft)]
# The mini-games are one class with other params, and have tests of their own.
TASKS = [name for name in tg.list_envs() if name not in MINI_GAMES]


def each_task(*quick, long=()):
    """Every task as a test's parameter. Those that are not `quick` are left out of `make test`."""
    marks = {
        n: [pytest.mark.slow] * (n not in quick) + [pytest.mark.long] * (n in long) for n in TASKS
    }
    return [pytest.param(name, marks=own) for name, own in marks.items()]


def cruising(**changes):
    level = dict.fromkeys(FIELDS, 0.0) | {
        "z": 5000.0,
        "x_dot": 200.0,
        "power": 0.5,
        "fuel": 19088.0,
    }
    return Aircraft(
        **{name: jnp.asarray(value, float) for name, value in (level | changes).items()}
    )


def assert_close(actual, expected, rtol=1e-5, atol=1e-6):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol, atol), actual, expected)


def assert_equal(actual, expected):
    jax.tree.map(np.testing.assert_array_equal, actual, expected)


def row(tree, index):
    return jax.tree.map(lambda leaf: leaf[index], tree)


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")} | environment
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done


class WalkParams(tg.Params):
    max_steps_in_episode: int = 5
    stride: float = 1.0


@struct.dataclass
class WalkState:
    time: jax.Array
    position: jax.Array


@dataclasses.dataclass(frozen=True)
class Walk(tg.Env):
    """A random walk that ends above 2 and restarts below -2. It compiles in a blink."""

    default_params = WalkParams()
    observation_columns = (tg.Column("position"), tg.Column("time"))
    action_columns = (tg.Column("push"),)

    def start(self, key, params):
        return WalkState(jnp.int32(0), params.stride * jax.random.uniform(key))

    def advance(self, key, state, action, params):
        position = state.position + params.stride * (action[0] + jax.random.normal(key))
        return tg.Outcome(
            state.replace(position=position),
            reward=-(position**2),
            terminated=position > 2,
            restart=position < -2,
            info={"tripped": position < -2},
        )

    def view(self, state, params):
        return jnp.stack([state.position, state.time])


@dataclasses.dataclass(frozen=True)
class Pair(tg.Env):
    """Two carts of one role, each to be pushed to zero. It trains in seconds."""

    default_params = WalkParams(max_steps_in_episode=20)
    observation_columns = (tg.Column("left.position"), tg.Column("right.position"))
    action_columns = (tg.Column("left.push"), tg.Column("right.push"))
    seats = (
        Seat("left", "cart", slice(0, 1), slice(0, 1)),
        Seat("right", "cart", slice(1, 2), slice(1, 2)),
    )

    def start(self, key, params):
        return WalkState(jnp.int32(0), jax.random.uniform(key, (2,), minval=-1.0, maxval=1.0))

    def advance(self, key, state, action, params):
        push = jnp.clip(action, -1, 1) + PAIR_NOISE * jax.random.normal(key, (2,))
        position = state.position + params.stride * push
        costs = 100 * position**2
        info = {"costs": {"left": costs[0], "right": costs[1]}}
        return tg.Outcome(state.replace(position=position), -costs.sum(), info=info)

    def view(self, state, params):
        return state.position


@dataclasses.dataclass(frozen=True)
class Doors(tg.Env):
    """Two players each open a door and ring a bell. Door 0 pays least, and one other is locked."""

    rivals: bool = False

    default_params = WalkParams(max_steps_in_episode=4)
    counted_names = ("illegal",)
    observation_columns = (tg.Column("a.locked", scale=2.0), tg.Column("b.locked", scale=2.0))
    action_columns = tuple(
        tg.Column(f"{player}.{name}", choices=choices)
        for player in "ab"
        for name, choices in {"door": ("0", "1", "2"), "bell": ("no", "yes")}.items()
    )

    @property
    def seats(self):
        return (
            Seat("a", "player", slice(0, 1), slice(0, 2)),
            Seat("b", "player", slice(1, 2), slice(2, 4), -1 if self.rivals else 1),
        )

    def start(self, key, params):
        return WalkState(jnp.int32(0), 1.0 + jax.random.bernoulli(key, shape=(2,)).astype(float))

    def advance(self, key, state, action, params):
        door, bell = action[::2], action[1::2]
        legal = (door >= 0) & (door < 3) & (door != state.position)
        earned = jnp.where(legal, door, 0) + (bell == state.position - 1)
        reward = earned @ jnp.array([float(seat.sign) for seat in self.seats])
        moved = state.replace(position=self.start(key, params).position)
        return tg.Outcome(moved, reward, info={"illegal": jnp.sum(~legal)})

    def view(self, state, params):
        return state.position

    def action_mask(self, obs):
        return (obs[..., None] != np.array([0, 1, 2, 0, 0])).reshape(*obs.shape[:-1], 10)


def walk_expert(env, params):
    return Policy(params=0.5, init_state=(), apply_fn=push_back, observation_size=2)


def push_back(gain, memory, obs):
    return -gain * obs[:1], memory
