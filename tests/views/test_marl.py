import copy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
from support import KEY, Pair, Walk, assert_close, assert_equal, run_python
from target_gym.core.env import Seat
from target_gym.views.marl import MultiAgentView

SHORT = tg.FormationParams(max_steps_in_episode=30)
MARL = tg.FormationMARL(params=SHORT)
ACTIONS = dict(zip(MARL.agents, jnp.linspace(-1, 1, 9).reshape(3, 3), strict=True))


def joined(per_agent):
    return jnp.concatenate([per_agent[agent] for agent in MARL.agents])


def test_the_two_views_are_one_step_through_trips_and_time_limits():
    obs, state = MARL.reset(KEY)
    assert_equal((joined(obs), state), MARL.env.reset(KEY, SHORT))
    trips = episodes = 0
    for key in jax.random.split(KEY, 65):
        joint_obs, joint_state, reward, _, truncated, joint = MARL.env.step(
            key, state, joined(ACTIONS), SHORT
        )
        obs, state, rewards, dones, info = MARL.step(key, state, dict(reversed(ACTIONS.items())))
        assert_equal(rewards, dict.fromkeys(MARL.agents, reward))
        assert_equal(dones, dict.fromkeys([*MARL.agents, "__all__"], truncated))
        assert_close((joined(obs), state), (joint_obs, joint_state))
        assert_close(joined(info["final_observation"]), joint["final_observation"])
        assert_close(sum(info["costs"].values()) + info["trip_cost"], -reward)
        trips, episodes = trips + info["tripped"], episodes + truncated
    assert trips > 0
    assert episodes == 2


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_agents_and_spaces(count):
    marl = tg.FormationMARL(count)
    wingmen = [f"wingman_{index}" for index in range(count)]
    assert (marl.agents, marl.num_agents) == (["lead", *wingmen], count + 1)
    assert marl.agent_classes == {"lead": ["lead"], "wingman": wingmen}
    obs, state = jax.eval_shape(marl.reset, KEY)
    for agent, size in zip(marl.agents, [16 + 3 * count] + [26] * count, strict=True):
        assert obs[agent].shape == marl.observation_space(agent).shape == (size,)
        assert marl.action_space(agent).sample(KEY).shape == (3,)
        assert marl.get_avail_actions(state)[agent].tolist() == [True] * 3


def test_step_env_reports_the_time_limit_and_step_takes_a_reset_state():
    marl = MultiAgentView(Walk())
    actions = {"agent": jnp.zeros(1)}
    start = marl.reset(KEY)[1]
    last = start.replace(time=jnp.int32(4))
    _, state, _, dones, info = marl.step_env(KEY, last, actions)
    assert (state.time, dones["__all__"], info["truncated"]) == (5, True, True)

    chosen = start.replace(position=jnp.float32(0.125))
    for obs, state, *_ in (
        marl.step(KEY, last, actions, chosen),
        marl.step(KEY, last, actions, reset_state=chosen),
    ):
        assert_equal((obs, state), (marl.get_obs(chosen), chosen))
    assert marl.step(KEY, start, actions, chosen)[1].position != 0.125


def test_jaxmarls_own_wrapper_logs_the_team_return_with_one_trace():
    from jaxmarl.wrappers.baselines import LogWrapper

    logged = LogWrapper(MARL)

    def step(state, key):
        _, state, rewards, _, info = logged.step(key, state, ACTIONS)
        return state, (rewards["lead"], info["returned_episode_returns"])

    rewards, returns = jax.lax.scan(step, logged.reset(KEY)[1], jax.random.split(KEY, 30))[1]
    assert_close(returns[-1], np.full(3, rewards.sum()))


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"lead": jnp.zeros(3)}, r"each of \['lead', 'wingman_0', 'wingman_1'\], got \['lead'\]"),
        (ACTIONS | {"wingman_2": jnp.zeros(3)}, "got .*wingman_2"),
        (np.zeros(9), "Expected a dict .* got ndarray"),
        (
            ACTIONS | {"lead": jnp.zeros(4), "wingman_0": jnp.zeros(2)},
            r"lead expects .* \(3,\), got \(4,\)",
        ),
    ],
)
def test_bad_actions_say_what_was_expected(actions, message):
    with pytest.raises(ValueError, match=message):
        MARL.step(KEY, MARL.reset(KEY)[1], actions)


def test_the_padded_view_pads_names_and_stacks_in_seat_order():
    class Uneven(Pair):  # and not in alphabetical order
        seats = (
            Seat("right", "cart", slice(0, 2), slice(0, 1)),
            Seat("left", "cart", slice(1, 2), slice(1, 2)),
        )

    plain, padded = tg.make_marl(Uneven()), tg.make_marl(Uneven(), padded=True)
    actions, state = dict.fromkeys(plain.agents, jnp.ones(1)), padded.reset(KEY)[1]
    obs, state, rewards, dones, info = copy.deepcopy(padded).step(KEY, start := state, actions)
    _, _, *outcome, plain_info = plain.step(KEY, start, actions)
    x, y = state.position.tolist()
    assert (obs["right"].tolist(), obs["left"].tolist()) == ([x, y, 1, 0], [y, 0, 0, 1])
    assert obs["world_state"].tolist() == [[x, y]] * 2
    assert_equal([rewards, dones], outcome)
    assert info["costs"].tolist() == [plain_info["costs"][agent] for agent in ("right", "left")]


def test_loading_it_prints_nothing_and_keeps_a_callers_redirection():
    done = run_python("""
import io, sys, target_gym as tg
mine = sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
tg.FormationMARL()
assert (sys.stdout, sys.stderr) == mine and not mine[0].getvalue()
""")
    assert done.stdout + done.stderr == ""
