"""Discrete actions and their masks in every view, on a task that compiles in a blink."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
from support import KEY, Doors, assert_equal
from target_gym.core.choices import MultiDiscrete


def mask_for(locked):
    return [True, locked != 1, locked != 2, True, True]


def test_a_sample_is_uniform_over_what_the_mask_allows():
    space, mask = MultiDiscrete([4, 2]), jnp.array([1, 0, 1, 1, 0, 1], bool)
    keys = jax.random.split(KEY, 3000)
    drawn = jax.vmap(space.sample, (0, None))(keys, mask)
    assert np.bincount(drawn[:, 0]) / 3000 == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.03)
    assert set(drawn[:, 1].tolist()) == {1}
    assert len(np.unique(jax.vmap(space.sample)(keys), axis=0)) == 8
    inside = [space.contains(x) for x in ([3, 1], [3, 2], [-1, 0], [0.5, 0], [0])]
    assert inside == [True, False, False, False, False]
    assert space.best(jnp.array([np.nan, 9, -np.inf, -1, 9, -np.inf]), mask).tolist() == [0, 1]


@pytest.mark.parametrize("door", [1.5, 0.5, np.nan, np.inf, 3, -1, 2**32, 2.0**40])
def test_what_is_no_choice_is_never_rounded_into_one(door):
    (env := tg.make_gymnasium(Doors())).reset(seed=0)
    assert env.step([door, 0, 0.0, 0])[4]["illegal"] == 1
    state = Doors().reset(KEY)[1]
    assert Doors().step(KEY, state, np.array([door, 0, 0, 0], float))[5]["illegal"] == 1


@pytest.mark.parametrize("wrap", [lambda env: env, tg.ScaleObservations, tg.CompressRewards])
def test_gymnasium_gives_the_mask_of_the_observation_beside_it(wrap):
    tg.check_env(wrap(Doors()))
    env = tg.make_gymnasium(wrap(Doors()))
    _, info = env.reset(seed=0)
    for _ in range(20):
        expected = [allowed for locked in env.state.position for allowed in mask_for(locked)]
        assert env.action_masks().tolist() == expected
        *_, info = env.step(env.action_space.sample(info["action_mask"]))
        assert info["illegal"] == 0


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_gives_the_masks_of_new_episodes_too(mode):
    envs = tg.make_vector(Doors(), 5, autoreset_mode=mode)
    obs, info = envs.reset(seed=0)
    for _ in range(12):
        assert info["action_mask"].tolist() == [mask_for(a) + mask_for(b) for a, b in obs]
        assert_equal((envs.action_masks(), info["_action_mask"]), (info["action_mask"], True))
        obs, *_, info = envs.step(envs.action_space.sample())


def test_rivals_get_opposite_rewards_and_their_own_masks():
    zoo, marl = tg.make_pettingzoo(Doors(rivals=True)), tg.make_marl(Doors(rivals=True))
    obs, infos = zoo.reset(seed=1)
    for agent in "ab":
        assert zoo.action_space(agent).nvec.tolist() == [3, 2]
        assert np.concatenate(infos[agent]["action_mask"]).tolist() == mask_for(obs[agent][0])
    locked = int(obs["a"][0])
    rewards = zoo.step({"a": [3 - locked, locked - 1], "b": [0, 5]})[1]
    assert rewards == {"a": 4 - locked, "b": locked - 4}

    obs, state = marl.reset(KEY)
    for agent, mask in marl.get_avail_actions(state).items():
        assert mask.tolist() == mask_for(obs[agent][0])
    locked = int(obs["a"][0])
    rewards = marl.step(KEY, state, {"a": [3 - locked, locked - 1], "b": [0, 5]})[2]
    assert rewards == {"a": 4 - locked, "b": locked - 4}


def test_the_padded_view_makes_one_choice_of_several_for_jaxmarls_own_manager():
    from jaxmarl.wrappers.baselines import CTRolloutManager

    plain, padded = tg.make_marl(Doors()), tg.make_marl(Doors(), padded=True)
    state = padded.reset(KEY)[1]
    allowed = padded.get_avail_actions(state)["a"].tolist()
    assert padded.action_space("a").n == len(allowed) == 6
    for action in range(6):
        _, _, rewards, _, info = padded.step(KEY, state, {"a": action, "b": 0})
        assert rewards == plain.step(KEY, state, {"a": divmod(action, 2), "b": [0, 0]})[2]
        assert allowed[action] == (info["illegal"][0] == 0)
    for action in (-1, 6):
        assert padded.step(KEY, state, {"a": action, "b": 0})[4]["illegal"][0] == 1

    manager = CTRolloutManager(padded, batch_size=8)
    manager.get_valid_actions = jax.vmap(padded.get_avail_actions)
    _, states = manager.batch_reset(KEY)
    last = {a: 5 - mask[:, ::-1].argmax(1) for a, mask in manager.get_valid_actions(states).items()}
    assert not manager.batch_step(KEY, states, last)[4]["illegal"].any()


def test_the_five_value_view_takes_the_best_legal_scores():
    env, params = tg.make_five_value(Doors())
    assert env.action_space(params).shape == (env.num_actions,) == (10,)
    state = env.reset(KEY)[1]
    for locked in (1.0, 2.0):
        state = state.replace(position=jnp.full(2, locked))
        _, _, reward, _, info = env.step(KEY, state, jnp.tile(jnp.array([0, 0.5, 1, 0, 1]), 2))
        assert (reward, info["illegal"]) == (4, 0)  # door 2 and a wrong bell, or 1 and a right one


class NoWayOut(Doors):
    def action_mask(self, obs):
        return super().action_mask(obs) & (np.arange(10) < 8)


def test_a_mask_must_leave_a_choice():
    with pytest.raises(AssertionError, match="must leave a choice"):
        tg.check_env(NoWayOut())


@pytest.mark.sb3
def test_sb3_gets_masks_as_maskable_ppo_asks_for_them():
    envs = tg.make_sb3(Doors(), 3)
    obs = envs.reset()
    assert envs.has_attr("action_masks")
    masks = np.stack(envs.env_method("action_masks"))
    assert masks.tolist() == [mask_for(a) + mask_for(b) for a, b in obs]
