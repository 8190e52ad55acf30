"""JAX fixes its devices when it starts, so each test runs this file's jobs in new processes."""

import json
import os
import re
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.experimental.multihost_utils import process_allgather

import target_gym as tg
from support import KEY, ROOT, Pair, Walk, assert_close, assert_equal, run_python, walk_expert
from target_gym.core.machine import usable_cores
from target_gym_baselines.episodes import fly_in_batches
from target_gym_baselines.learning import checkpoint
from target_gym_baselines.learning.algorithms import make_trainer

SMALL = {"envs": 8, "horizon": 5, "width": 8, "steps": 3 * 8 * 5}
# Minibatches of 13 rows, which no count of devices here divides.
SETTINGS = {"ippo": SMALL | {"minibatches": 3}, "apg": SMALL}

FOLDERS = [str(ROOT / "tests"), str(ROOT / "tests" / "core")]
CHILD = """
import pathlib, sys, jax, numpy
job, folder, address, processes, index = sys.argv[1:]
if int(processes) > 1:  # before `support` makes its first array
    jax.distributed.initialize(
        address, int(processes), int(index), coordinator_bind_address=address
    )
import test_devices
result = getattr(test_devices, job)(pathlib.Path(folder))
numpy.savez(f"{folder}/{index}.npz", *jax.tree.leaves(result))
"""


def roll(num_envs=8, resume=None, key=KEY):
    params = Walk.default_params.replace(stride=np.linspace(0.5, 1.5, num_envs, dtype="f4"))
    sizes = {"num_envs": num_envs, "num_steps": 15}
    return tg.rollout(Walk(), params, explore, key, record="reward", resume=resume, **sizes)


def explore(obs, key):
    return jax.random.normal(key, (1,)) - 0.3 * obs[:1]


def update(algo, **changes):
    """The learner after an iteration. Adam's moments in it show the gradient's size too."""
    trainer = make_trainer(Pair(), algo, SETTINGS[algo] | changes)
    arguments = trainer.begin(0), 0, 0, 1, Pair.default_params
    program = type(trainer).run.lower(trainer, *arguments).compile()
    if jax.device_count() > 1:  # the devices add up their parts of the gradient
        sums = [line for line in program.as_text().splitlines() if " all-reduce(" in line]
        flat_shape = f"[{sum(leaf.size for leaf in jax.tree.leaves(arguments[0].weights))}]"
        shapes = [flat_shape] if algo == "ippo" else ["[1,8]", "[8,1]"]
        assert any(shape in line for line in sums for shape in shapes), sums
    return program(*arguments)


def train(out, **options):
    return tg.train("pair", "ippo", out, settings=SETTINGS["ippo"], **options)


def launch(job, folder, devices, processes=1):
    """What `job(folder)` returns in each process, as a list of leaves."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    path = os.pathsep.join(filter(None, [*FOLDERS, os.environ.get("PYTHONPATH")]))
    settings = {"PYTHONPATH": path, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    settings["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # compiling takes nearly all the time
    command = [sys.executable, "-c", CHILD, job.__name__, folder, address, str(processes)]
    children = [
        subprocess.Popen([*command, str(index)], env=os.environ | settings)
        for index in range(processes)
    ]
    try:
        assert [child.wait(timeout=300) for child in children] == [0] * processes
    finally:
        for child in children:
            child.kill()
    return [list(np.load(folder / f"{index}.npz").values()) for index in range(processes)]


def on_local_devices(folder):
    runs = [roll(resume=roll()), roll(num_envs=2)]
    assert [len(run.obs.sharding.device_set) for run in runs] == [4, 2]
    assert_equal(roll(key=jax.device_put(KEY, jax.devices()[1])), roll())
    with jax.default_device(jax.devices()[1]):
        assert roll().obs.sharding.device_set == {jax.devices()[1]}
    assert_device_bound_policies_score()
    return runs, updates(), score_expert()


def assert_device_bound_policies_score():
    tg.register("walk", Walk)
    expected = tg.score_policy("walk", jax.jit(lambda obs: -obs[:1]), 2)["episode_cost"]

    def act_with_effect(obs):
        jax.debug.callback(lambda: None, ordered=True)
        return -obs[:1]

    pinned = jax.sharding.SingleDeviceSharding(jax.devices()[0])
    for policy in (jax.jit(act_with_effect), jax.jit(lambda obs: -obs[:1], out_shardings=pinned)):
        assert_close(tg.score_policy("walk", policy, 2)["episode_cost"], expected)


def score_expert():
    """Return the costs of 7 seeds, which no device count here divides, with committed weights."""
    expert = jax.device_put(walk_expert(Walk(), None), jax.devices()[-1])
    seeds = [5, 3, 9, 0, 1, 8, 2]
    return fly_in_batches(Walk(), Walk.default_params, expert, seeds, most=2).costs


def updates():
    return update("ippo"), update("apg"), update("ippo", envs=10)  # which 2 of 4 devices divide


def in_two_processes(folder):
    first = roll()
    assert len(first.obs.sharding.device_set) == 4
    assert [shard.data.shape for shard in first.steps.addressable_shards] == [(2,), (2,)]
    run = process_allgather(roll(resume=first), tiled=True)
    with pytest.raises(ValueError, match="Cannot share 7 envs evenly among 2 processes"):
        roll(num_envs=7)

    tg.register("pair", Pair)
    # Each process has a path of its own, as on hosts that share no disk.
    index = jax.process_index()
    out = folder / f"run-{index}.npz"
    with pytest.raises(ValueError, match=r"Process 1 has another run .* its seed is 1, not 0"):
        train(out, seed=index)

    def stop(header, total):
        raise OSError("The disk is full.")

    with pytest.raises([OSError, RuntimeError][index], match="The disk is full"):
        train(out, on_report=stop)
    with pytest.raises([ValueError, RuntimeError][index], match="is from another run"):
        train(out, seed=1)
    reports = []
    header = train(out, on_report=lambda header, total: reports.append(header.iterations_done))
    assert reports == [[2, 3], []][index]
    assert header == train(out) == checkpoint.load(folder / "run-0.npz").header
    return run


def test_rollouts_and_updates_are_the_same_on_any_number_of_devices(tmp_path):
    (sharded,) = launch(on_local_devices, tmp_path, devices=4)
    runs = jax.tree.leaves([roll(resume=roll()), roll(num_envs=2)])
    assert_close(sharded[: len(runs)], runs)
    assert_close(sharded[len(runs) :], jax.tree.leaves((updates(), score_expert())))


@pytest.mark.slow
def test_two_processes_roll_out_train_and_resume_as_one_does(tmp_path, toy_tasks):
    first, second = launch(in_two_processes, tmp_path, devices=2, processes=2)
    assert_equal(first, second)
    assert_close(first, jax.tree.leaves(roll(resume=roll())))
    assert not (tmp_path / "run-1.npz").exists()
    train(tmp_path / "alone.npz")
    together, alone = (checkpoint.load(tmp_path / name) for name in ("run-0.npz", "alone.npz"))
    assert_close(together.arrays, alone.arrays)


def with_an_empty_table(folder):
    """`strike` has no mission to join, so its state holds an array of no size."""
    env, params = tg.make("strike")
    run = tg.rollout(env, params, tg.make_expert("strike"), KEY, num_envs=4, num_steps=2)
    assert len(run.obs.sharding.device_set) == jax.device_count()
    return run.total_reward, run.state.world.units.place


@pytest.mark.slow
@pytest.mark.long
def test_a_scenario_task_rolls_out_on_several_devices(tmp_path):
    (sharded,) = launch(with_an_empty_table, tmp_path, devices=4)
    assert_close(sharded, list(with_an_empty_table(tmp_path)))


def test_use_all_cores_makes_one_device_per_core():
    """It runs the manual's example, which needs a process in which JAX has not started."""
    page = (ROOT / "docs" / "devices.md").read_text("utf-8")
    (example,) = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    check = f"import jax; assert jax.device_count('cpu') == {usable_cores()}; tg.use_all_cores()"
    run_python(example + check)


def test_use_all_cores_keeps_configured_count():
    script = "import jax, target_gym as tg; tg.use_all_cores(); assert jax.device_count('cpu') == 3"
    run_python(script, JAX_NUM_CPU_DEVICES="3")


def test_use_all_cores_rejects_late_call(monkeypatch):
    monkeypatch.setattr("target_gym.core.machine.usable_cores", lambda: jax.device_count("cpu") + 1)
    with pytest.raises(RuntimeError, match=r"before tg\.make"):
        tg.use_all_cores()


def test_run_command_gives_same_report_on_any_device_count():
    script = """
import sys, target_gym as tg
from support import Walk, walk_expert
from target_gym.cli.main import main
tg.register("walk", Walk, expert=walk_expert)
sys.exit(main(["run", "walk", "--envs", "7", "--json"]))
"""
    runs = (run_python(script, JAX_NUM_CPU_DEVICES=count) for count in ("1", "3"))
    one, three = (json.loads(run.stdout) for run in runs)
    assert one["envs"] == three["envs"] == 7
    assert_close(three["cost_per_step"], one["cost_per_step"])
