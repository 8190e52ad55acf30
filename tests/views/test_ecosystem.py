"""What outside trainers rely on, for every registered task.

`test_check.py` plays every task against the gymnax contract, and `test_stateful.py` against
Gymnasium's and PettingZoo's. Most of the rest is a matter of types, and needs no compiling.
"""

import copy
import dataclasses
import pickle

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers.purerl import FlattenObservationWrapper, LogWrapper

import target_gym as tg
from support import KEY, TASKS, assert_equal, each_task

every_task = pytest.mark.parametrize("task", each_task("formation", "strike"))
SIZES = [
    *(("formation", {"num_wingmen": count}) for count in (1, 3, 4)),
    *(("air_battle", {"team_size": count}) for count in (1, 16)),
    ("air_battle", {"team_size": 3, "self_play": True, "full_view": True}),
]


def types(tree):
    return jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype, leaf.weak_type), tree)


def stepped(env, params):
    """The types of a reset, and of a step from it."""
    first = jax.eval_shape(env.reset, KEY, params)
    action = jax.eval_shape(env.action_space(params).sample, KEY)
    return first, jax.eval_shape(env.step, KEY, first[1], action, params)


@every_task
def test_an_env_is_immutable_and_it_and_its_wrappers_survive_copying(task):
    env, params = tg.make(task)
    with pytest.raises(dataclasses.FrozenInstanceError):
        env.size = 1
    wrapped = tg.CompressRewards(tg.ScaleObservations(env))
    for clone in (copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))):
        assert (clone(env), hash(clone(env)), clone(wrapped)) == (env, hash(env), wrapped)
        assert_equal(clone(params), params)
        for view in (tg.make_five_value(task)[0], tg.make_marl(task, padded=task != "civ")):
            assert clone(view).env == env
        assert clone(tg.make_gymnasium(task)).action_space.shape == (env.num_actions,)


@every_task
def test_the_gymnax_step_has_six_values_and_a_small_plain_info(task):
    env, params = tg.make(task)
    first, (obs, state, *_, info) = stepped(env, params)
    assert types((obs, state)) == types(first) == types(stepped(env, None)[0])
    assert type(info) is dict and info.pop("final_observation") == obs
    assert {"terminated", "truncated"} <= info.keys()
    assert sum(leaf.size for leaf in jax.tree.leaves(info)) < 32
    for column in env.observation_columns:
        assert column.name and 0 < column.scale < np.inf

    with pytest.raises(ValueError, match=rf"shape \({env.num_actions},\), got \(99,\)"):
        jax.eval_shape(env.step, KEY, state, np.zeros(99), params)
    if env.is_discrete:
        with pytest.raises(ValueError, match="does not support transition gradients"):
            env.with_transition_gradients()
    else:
        assert env.with_transition_gradients().transition_gradients_enabled


@every_task
def test_gymnaxs_wrappers_and_the_five_value_step_fit_it(task):
    env, params = tg.make(task)
    *_, info = stepped(LogWrapper(FlattenObservationWrapper(env)), params)[1]
    assert "returned_episode_returns" in info
    first, (obs, state, reward, done, _) = stepped(*tg.make_five_value(task))
    assert types((obs, state)) == types(first)
    assert (reward.shape, done.shape, done.dtype) == ((), (), bool)


@every_task
@pytest.mark.parametrize("padded", [False, True])
def test_the_jaxmarl_view_has_all_that_stock_scripts_use(task, padded):
    if padded and task == "civ":
        with pytest.raises(ValueError, match="too many combinations"):
            tg.make_marl(task, padded=True)
    marl = tg.make_marl(
        task, padded=padded, **{"form": "action"} if padded and task == "civ" else {}
    )
    from jaxmarl.wrappers.baselines import LogWrapper

    assert marl.agents == [seat.name for seat in marl.env.seats] and marl.name == task
    assert sorted(sum(marl.agent_classes.values(), [])) == sorted(marl.agents)  # noqa: RUF017
    actions = {agent: jax.eval_shape(marl.action_space(agent).sample, KEY) for agent in marl.agents}
    first = jax.eval_shape(marl.reset, KEY)
    obs, state, rewards, dones, info = jax.eval_shape(marl.step, KEY, first[1], actions)
    assert (
        types((obs, state)) == types(first) == types((jax.eval_shape(marl.get_obs, state), state))
    )
    assert set(dones) - set(rewards) == {"__all__"} and {"terminated", "truncated"} <= info.keys()
    assert jax.eval_shape(marl.get_avail_actions, state).keys() == rewards.keys()
    for agent in marl.agents:
        assert obs[agent].shape == marl.observation_space(agent).shape
    if padded:
        assert obs.pop("world_state").shape == (marl.num_agents, marl.world_state_size())
        assert len({leaf.shape for leaf in obs.values()}) == 1
        logged = LogWrapper(marl)
        info = jax.eval_shape(logged.step, KEY, jax.eval_shape(logged.reset, KEY)[1], actions)[4]
        assert {leaf.shape for leaf in jax.tree.leaves(info)} == {(marl.num_agents,)}
    else:
        assert info["final_observation"] == obs


@pytest.mark.slow
@pytest.mark.parametrize(("task", "sizes"), SIZES)
def test_spaces_and_experts_fit_every_size(task, sizes):
    env, params = tg.make(task, **sizes)
    first, (obs, state, *_) = stepped(env, params)
    assert types((obs, state)) == types(first)
    assert obs.shape == env.observation_space().shape == (env.seats[-1].observation.stop,)
    expert = tg.make_expert(task, **sizes)
    action, _ = jax.eval_shape(expert.act, expert.init_state, obs)
    assert (action.shape, action.dtype) == (env.action_space().shape, env.action_space().dtype)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_types_hold_still_in_64_bit_mode(task, float64):
    first, (obs, state, reward, *_) = stepped(*tg.make(task))
    assert types((obs, state)) == types(first) and obs.dtype == reward.dtype == np.float64


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_every_parameter_can_be_vmapped(task):
    env, params = tg.make(task)
    swept = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), params)
    action = jnp.zeros(env.num_actions)
    step = jax.vmap(lambda params: env.step(KEY, env.reset(KEY, params)[1], action, params)[0])
    chex.assert_shape(jax.eval_shape(step, swept), (2, *env.observation_space().shape))
