import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
from support import KEY, Walk, each_task

slow = pytest.mark.slow
VARIANTS = [
    ("formation", {"num_wingmen": 1, "continuing": False, "swept_collisions": False}),
    ("formation", {"num_wingmen": 4, "safe_start": False, "trimmed_start": True}),
]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            pytest.param(*x.values, {}, marks=x.marks)
            for x in each_task("formation", long=["air_battle", "fleet_defence", "civ"])
        ),
        *(pytest.param(*variant, marks=[slow, pytest.mark.long]) for variant in VARIANTS),
    ],
)
def test_every_task_keeps_the_contract(name, options):
    env, params = tg.make(name, **options)
    tg.check_env(env, params)

    # With the programs that the check has compiled: a NaN is flagged, and no start comes twice.
    params = params.replace(max_steps_in_episode=1)
    obs, state = env.reset(KEY, params)
    starts = {obs.tobytes()}
    for key in jax.random.split(KEY, 4):
        action = jnp.full(
            env.num_actions, -1 if env.is_discrete else np.nan, env.action_space().dtype
        )
        obs, state, reward, _, _, info = env.step(key, state, action, params)
        assert np.isfinite([*obs, *info["final_observation"], reward]).all()
        flag = info.get("tripped", info.get("illegal"))
        assert flag if flag is not None else info["illegal_orders"] == env.num_actions
        starts.add(obs.tobytes())
    assert len(starts) == 5


@slow
def test_the_contract_holds_in_64_bit_mode(float64):
    tg.check_env(*tg.make("patrol"))


def test_other_peoples_envs_can_pass():
    tg.check_env(Walk())
    tg.check_env(*gymnax.make("CartPole-v1"))


class WeakStart(Walk):
    def start(self, key, params):
        return super().start(key, params).replace(position=0.5)


class WrongSpace(Walk):
    observation_columns = (tg.Column("position"),)


class SameNames(Walk):
    observation_columns = (tg.Column("position"),) * 2


class LateStart(Walk):
    def start(self, key, params):
        return super().start(key, params).replace(time=jnp.int32(1))


class NanReward(Walk):
    def advance(self, *args):
        return super().advance(*args)._replace(reward=jnp.float32(jnp.nan))


class VectorReward(Walk):
    def advance(self, *args):
        return super().advance(*args)._replace(reward=jnp.zeros(2))


class NoTimeLimit(Walk):
    def is_truncated(self, state, params):
        return jnp.bool(False)

    def advance(self, *args):
        return super().advance(*args)._replace(terminated=False)


class KeepsItsKey(Walk):
    def reset(self, key, params=None):
        obs, state = super().reset(key, params)
        return obs, state.replace(position=jax.random.fold_in(key, 1))


@pytest.mark.parametrize(
    ("broken", "rule"),
    [
        (WeakStart, r"state\.position is .*weak.* would compile twice"),
        (WrongSpace, "the observation space is"),
        (SameNames, "different names"),
        (LateStart, r"start with state\.time == 0"),
        (NanReward, "must be finite"),
        (VectorReward, "reward must be a scalar"),
        (NoTimeLimit, "time limit"),
        (KeepsItsKey, "leaks future noise"),
    ],
)
def test_a_broken_env_is_told_which_rule_it_breaks(broken, rule):
    with pytest.raises(AssertionError, match=rule):
        tg.check_env(broken())
