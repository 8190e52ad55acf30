"""Give each env its own parameters: first in `tg.rollout`, then under a `vmap` of your own."""

import jax
import jax.numpy as jnp
import numpy as np

import target_gym as tg

ENVS = 256

env, params = tg.make("plane3d_heading")
pid = tg.make_expert("plane3d_heading")
mass_key, flight_key = jax.random.split(jax.random.key(0))

masses = jax.random.uniform(mass_key, (ENVS,), minval=55_000, maxval=85_000)
varied = params.replace(initial_mass=masses)
run = tg.rollout(env, varied, pid, flight_key, num_envs=ENVS, num_steps=250)

miss = np.abs(run.state.z - run.state.target_altitude)
pitch = np.degrees(run.state.theta)
light, _, heavy = thirds = np.array_split(np.argsort(masses), 3)
for third in thirds:
    print(
        f"{masses[third].mean():,.0f} kg: {miss[third].mean():.1f} m off its altitude,"
        f" at a pitch of {pitch[third].mean():.1f} degrees"
    )
assert miss.mean() < 2  # one PID serves every mass
assert pitch[heavy].mean() > pitch[light].mean() + 0.5  # more weight needs more lift


def first_observation(key, speed):
    return env.reset(key, params.replace(initial_x_dot=speed))[0]


speeds = jnp.array([180.0, 200.0, 220.0])
obs = jax.vmap(first_observation)(jax.random.split(flight_key, 3), speeds)
print("Starting speeds, m/s:", obs[:, 0])
assert np.allclose(obs[:, 0], speeds)
