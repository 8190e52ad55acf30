"""Fly a batch in a scan loop of your own, and keep a tally of each episode."""

import jax
import jax.numpy as jnp

import target_gym as tg

ENVS, EPISODES = 64, 2

env, params = tg.make("plane3d_heading")
policy = tg.make_expert("plane3d_heading").batched()  # put your own policy here
reset, step = jax.vmap(env.reset, (0, None)), jax.vmap(env.step, (0, 0, 0, None))


def one_step(carry, keys):
    obs, state, memory, cost = carry
    action, memory = policy(memory, obs)
    obs, state, reward, terminated, truncated, info = step(keys, state, action, params)
    done, cost = terminated | truncated, cost - reward

    # Where an episode ended, `obs` is already of the next one.
    last = info["final_observation"]
    tally = done, cost, last[:, 2] - last[:, 10]  # altitude less its target
    memory = tg.reset_where_done(done, memory, policy.init_state(ENVS))
    return (obs, state, memory, jnp.where(done, 0, cost)), tally


@jax.jit
def fly(key):
    keys = jax.random.split(key, (1 + EPISODES * params.max_steps_in_episode, ENVS))
    start = *reset(keys[0], params), policy.init_state(ENVS), jnp.zeros(ENVS)
    return jax.lax.scan(one_step, start, keys[1:])[1]


done, cost, altitude_error = jax.device_get(fly(jax.random.key(0)))
miss = abs(altitude_error[done]).mean()
print(f"{done.sum()} episodes cost {cost[done].mean():,.0f} each on average,")
print(f"and ended {miss:.1f} m from their target altitude")
assert done.sum() == EPISODES * ENVS
assert miss < 2
