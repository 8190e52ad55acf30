"""Trim an airliner: follow the simulator's gradient to the fixed controls that hold it level."""

import jax
import jax.numpy as jnp
from scipy.optimize import minimize

import target_gym as tg

env, params = tg.make("plane3d_heading", turbulence_sigma=0.0)


def unsteadiness(controls):
    """The mean square of the climb rate and of the change in speed, over 30 s of one flight."""
    action = jnp.append(controls, 0.0)  # power and stick, with the ailerons centred
    start = params.replace(initial_power=(controls[0] + 1) / 2)  # the engines begin at that power
    key = jax.random.key(0)
    run = tg.rollout(env, start, lambda obs: action, key, num_envs=1, num_steps=30, record=["obs"])
    speed, climb = run.record["obs"][..., 0], run.record["obs"][..., 3]
    return jnp.mean(climb**2 + (speed - params.initial_x_dot) ** 2)


value_and_gradient = jax.jit(jax.value_and_grad(unsteadiness))
centred = jnp.zeros(2)
before, _ = value_and_gradient(centred)
best = minimize(value_and_gradient, centred, jac=True, bounds=[(-1, 1)] * 2, tol=1e-4)

print(f"Power {best.x[0]:.3f} and stick {best.x[1]:.3f}, found in {best.nfev} flights,")
print(f"cut the drift from {before**0.5:.1f} to {best.fun**0.5:.1f} m/s")
assert best.fun < before / 25
