"""Subclasses of the flight tasks, which may do what the tasks' own methods never do."""

import jax
import jax.numpy as jnp
import numpy as np

import target_gym as tg
from support import KEY, assert_close
from target_gym.flight.airframe import Controls
from target_gym.flight.cost import Term

ACTION = np.array([0.1, 0.2, 0.3], "f4")
BAD_ACTION = np.array([np.nan, 0.2, 0.3], "f4")


def take_step(env, action):
    params = env.default_params
    return env.transition(KEY, env.start(KEY, params), action, params)


def test_nan_action_trips_when_move_absorbs_it():
    class BangBang(tg.Plane3DHeading):
        def move(self, state, controls, params):
            power = jnp.where(controls[0].power > 0, 1.0, -1.0)
            return super().move(state, [controls[0]._replace(power=power)], params)

        def margin(self, before, after, params):
            return abs(after.gust.x - before.gust.x)  # 0, a trip, if `before` has the new gust

    step = jax.jit(jax.vmap(lambda action: take_step(BangBang(), action).restart))
    assert step(np.stack([ACTION, BAD_ACTION])).tolist() == [False, True]


def test_gradient_by_captured_weight_ignores_nan_env():
    def sum_rewards(weight):
        class WeightedTerm(Term):
            def cost_at(self, size, exponent):
                return weight * size

        class Weighted(tg.Plane3DHeading):
            def terms(self, state, params):
                return [[WeightedTerm(*term) for term in super().terms(state, params)[0]]]

        outcomes = jax.vmap(lambda action: take_step(Weighted(), action))(
            np.stack([ACTION, BAD_ACTION])
        )
        return outcomes.reward.sum(), outcomes.reward[0]

    gradient, reward = jax.jit(jax.grad(sum_rewards, has_aux=True))(1.0)
    assert reward < 0
    assert_close(gradient, reward)


def test_python_integer_controls_differentiate():
    class FixedLead(tg.PlanePatrol):
        def move(self, state, controls, params):
            return self.fly_team(state, [Controls(1, 0.0, 0), *controls], params)

    compute_gradient = jax.grad(lambda action: take_step(FixedLead(), action).reward)
    gradient = jax.jit(compute_gradient)(ACTION)
    assert np.all(np.isfinite(gradient) & (gradient != 0))
