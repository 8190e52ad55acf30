import pytest

import target_gym as tg
from support import Walk, run_python
from target_gym import registry


def test_make_shares_envs_and_applies_sizes_and_numbers():
    env, params = tg.make("formation", num_wingmen=3, wind_x=4.0)
    assert (env.num_wingmen, params) == (3, tg.FormationParams(wind_x=4.0))
    assert env is tg.make("formation", num_wingmen=3)[0]
    assert tg.make("formation")[0] is tg.make("formation", num_wingmen=2)[0]
    assert env == tg.Formation(3) != tg.Formation(2)
    assert hash(env) == hash(tg.Formation(num_wingmen=3))


def test_unknown_names_list_the_known_ones():
    with pytest.raises(ValueError, match=r"Did you mean 'formation'.*plane3d_heading, patrol"):
        tg.make("formations")
    with pytest.raises(ValueError, match="Did you mean 'num_wingmen'"):
        tg.make("formation", wingmen=3)
    with pytest.raises(ValueError, match="Unknown patrol parameter 'num_wingmen'"):
        tg.make("patrol", num_wingmen=3)


@pytest.mark.parametrize("count", [0, 5, -1, 2.0, True, "2", None, [2]])
def test_the_number_of_wingmen_is_1_to_4(count):
    with pytest.raises(ValueError, match="whole number from 1 to 4"):
        tg.make("formation", num_wingmen=count)


@pytest.mark.parametrize("method", ["rk4", "rk5_2", "rk4_0", 4])
def test_an_unknown_integrator_is_refused(method):
    with pytest.raises(ValueError, match="as in 'rk4_2'"):
        tg.make("patrol", integration_method=method)


def test_a_users_own_task_can_be_registered(monkeypatch):
    monkeypatch.setattr(registry, "_TASKS", dict(registry._TASKS))
    tg.register("walk", Walk)
    env, params = tg.make("walk", stride=0.5)
    assert (env, params.stride, tg.list_envs()[-1]) == (Walk(), 0.5, "walk")
    with pytest.raises(ValueError, match="already registered as 'formation'"):
        tg.register("formation", Walk)
    with pytest.raises(ValueError, match="name is letters"):
        tg.register("my walk", Walk)
    with pytest.raises(ValueError, match="has no expert"):
        tg.make_expert("walk")


def test_every_public_name_resolves():
    assert all(getattr(tg, name).__name__ == name for name in tg.__all__)
    assert not hasattr(tg, "no_such_name")


def test_import_is_silent_and_does_not_load_jax():
    done = run_python(
        "import sys, target_gym; target_gym.list_envs(); assert 'jax' not in sys.modules"
    )
    assert done.stdout + done.stderr == ""
