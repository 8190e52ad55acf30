"""Write a task of your own, register it, check it and fly it."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import struct

import target_gym as tg


class HoverParams(tg.Params):
    thrust: float = 20.0


@struct.dataclass
class HoverState:
    time: jax.Array
    height: jax.Array
    climb: jax.Array


@dataclasses.dataclass(frozen=True)
class Hover(tg.Env):
    """Hold a drone at 10 m."""

    default_params = HoverParams()
    observation_columns = (tg.Column("height", "m", 10.0), tg.Column("climb", "m/s"))
    action_columns = (tg.Column("thrust"),)

    def start(self, key, params):
        return HoverState(jnp.int32(0), 5 + 10 * jax.random.uniform(key), jnp.zeros(()))

    def advance(self, key, state, action, params):
        climb = state.climb + 0.1 * (params.thrust * (jnp.clip(action[0], -1, 1) + 1) / 2 - 9.81)
        state = state.replace(height=state.height + 0.1 * climb, climb=climb)
        crashed = state.height < 0
        cost = jnp.where(crashed, 1e6, (state.height - 10) ** 2)
        return tg.Outcome(state, -cost, terminated=crashed, info={"tripped": crashed})

    def view(self, state, params):
        return jnp.stack([state.height, state.climb])


tg.register("hover", Hover, version=1, summary="A drone holds its height")
env, params = tg.make("hover", thrust=25.0)
tg.check_env(env, params)


def hold_height(obs):
    return 10 - obs[:1] - obs[1:]


run = tg.rollout(env, params, hold_height, jax.random.key(0), num_envs=16, record=["next_obs"])

heights = run.record["next_obs"][:, -1, 0]
print(f"The drones end at {heights.mean():.2f} m on average, with {run.trips.sum()} crashes")
assert run.episodes.min() == 1
assert abs(heights - 10).max() < 0.5
