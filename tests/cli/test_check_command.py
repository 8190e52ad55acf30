"""`target-gym check` passes under float32 rounding, and fails on a real fault."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from target_gym import registry
from target_gym.cli import check
from target_gym.cli.main import main
from target_gym.verification.comparison import compare_outputs
from target_gym.verification.record import CONFIGS, perturb_floats
from target_gym.verification.recording import list_recorded_tasks, load_recording
from target_gym.verification.replay import check_replay, compile_replays

TASK = "plane3d_heading"


@pytest.fixture(scope="module")
def replay():
    return compile_replays([load_recording(TASK)], 32)[0]


@pytest.fixture
def run_command(monkeypatch, capsys):
    """Run the command on a program that is already compiled."""

    def run(replay, *options):
        monkeypatch.setattr(check, "compile_replays", lambda *_: [replay])
        return main(["check", TASK, *options]), capsys.readouterr().out

    return run


def scale_parameter(replay, name, factor):
    params = replay.params.replace(**{name: getattr(replay.params, name) * factor})
    return replay._replace(params=params)


def find_failures(actual, recording):
    columns = registry.make(recording.task)[0].observation_columns
    return [e for e in compare_outputs(actual, recording, columns).values() if not e.passed]


def test_check_reports_device_errors_and_speed(replay, run_command):
    status, output = run_command(replay, "--json")
    report = json.loads(output)
    [row] = report["tasks"]
    assert status == 0 and report["passed"] and jax.__version__ in report["device"]
    assert (row["task"], row["envs"], row["steps"]) == (TASK, 32, 32)
    assert row["steps_per_second"] > 0 and row["compile_seconds"] > 0
    assert set(row["errors"]) == {"observation", "reward", "terminated", "truncated", "tripped"}


def test_check_exits_with_1_and_names_the_mismatch(replay, run_command):
    status, output = run_command(scale_parameter(replay, "e_floor_altitude", 1.01))
    assert status == 1 and "FAIL" in output and "in reward at step" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["formaton"], "'formaton'. Choose from"), (["civ"], "'civ'"), ([TASK, "--envs=2"], "7 envs")],
)
def test_check_rejects_bad_input(arguments, message, capsys):
    assert main(["check", *arguments]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["gravity", "initial_mass", "I_x", "cd0", "cl_alpha", "turbulence_sigma"]
)
def test_replay_fails_if_a_parameter_changes_by_one_percent(replay, name):
    assert not check_replay(scale_parameter(replay, name, 1.01)).passed


def test_replay_passes_if_parameters_and_actions_change_by_rounding(replay):
    rng = np.random.default_rng(1)
    for name in ("gravity", "initial_mass", "cl_alpha"):
        replay = scale_parameter(replay, name, 1 + 2**-23)
    changed = replay._replace(inputs=perturb_floats(replay.inputs, 2, rng))
    result = check_replay(changed)
    assert result.passed and result.errors["observation"].error > 0


def test_replay_fails_on_one_wrong_key_in_the_last_env(replay):
    step_keys = replay.inputs.step_keys.copy()
    step_keys[-2, -1, 0] ^= 1
    result = check_replay(replay._replace(inputs=replay.inputs._replace(step_keys=step_keys)))
    assert not result.passed


@pytest.mark.parametrize("task", CONFIGS)
def test_comparison_rejects_low_precision_nan_and_wrong_counts(task):
    recording = load_recording(task)
    copies = {name: np.concatenate([x, x], axis=1) for name, x in recording.expected.items()}
    assert not find_failures(copies, recording)

    tf32 = (copies["observation"].view(np.uint32) + 0x1000 & 0xFFFFE000).view(np.float32)
    for rounded in (tf32, copies["observation"].astype(jnp.bfloat16).astype(np.float32)):
        assert find_failures(copies | {"observation": rounded}, recording)

    for name, change in [("observation", np.nan), ("reward", np.inf), (CONFIGS[task].event, -1)]:
        changed = copies[name].astype(float)
        changed[5, -1] += change
        [failure] = find_failures(copies | {name: changed}, recording)
        assert failure.step_index == 5


def test_recordings_are_current_and_contain_events_and_resets():
    assert list_recorded_tasks() == list(CONFIGS)
    for task, config in CONFIGS.items():
        recording = load_recording(task)
        expected = recording.expected
        assert recording.overrides == config.overrides
        assert (recording.tolerances["observation"] < 0.01).mean() > 0.85
        assert expected[config.event][:-1].any(axis=0).all()
        assert (expected["terminated"] | expected["truncated"])[:-1].any(axis=0).all()


def test_load_recording_rejects_another_task_version(monkeypatch):
    monkeypatch.setitem(
        registry._TASKS, TASK, dataclasses.replace(registry.find_task(TASK), version=99)
    )
    with pytest.raises(ValueError, match=r"version 99\. Regenerate"):
        load_recording(TASK)


@pytest.mark.slow
def test_check_passes_on_every_recorded_task(capsys):
    assert main(["check", "--envs", "16"]) == 0, capsys.readouterr().out
    assert capsys.readouterr().out.count(" pass ") == len(CONFIGS)
