import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from target_gym.bench import loops, subjects
from target_gym.bench.__main__ import prepare
from target_gym.bench.case import Case, described
from target_gym.bench.turns import measure
from target_gym.blade import EXAMPLE
from target_gym.cli.main import main

# A worker whose clock moves only when it works: 5 s to compile, and then 1 s for each env.
PACED = """
import time
from target_gym.bench import worker

now = [0.0]
time.perf_counter = lambda: now[0]

def prepare(case):
    print("noise from a library")
    if case.task == "refuses":
        raise ValueError("no such task")
    if case.task == "crashes":
        raise MemoryError("out of memory")
    if case.task == "exits":
        raise SystemExit("last words")

    if case.task == "hangs":
        import signal
        worker._GRACE_SECONDS = 0.01
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # as it is while XLA runs
        time.sleep(600)

    def run():
        now[0] += case.envs + 5 * (now[0] == 0)

    return worker.Job(run, 100)

worker.serve(prepare)
"""


def paced(*pairs):
    return list(measure(pairs, False, 2, lambda _: [sys.executable, "-c", PACED]))


def test_rates_ratios_and_compile_times_follow_from_the_clock():
    quick, slow = Case("scan", "a", 2), Case("scan", "a", 8)
    paired, alone = paced((quick, slow), (slow, None))
    assert (paired["rate"], paired["compile_s"], paired["ratio"]) == (50, 5, [4, 4, 4])
    assert paired["beside"]["rate"] == alone["rate"] == 12.5
    assert alone["process_mb"] > 0


def test_a_case_that_fails_says_why_and_spares_the_rest():
    tasks = "refuses", "crashes", "exits", "works"
    results = paced(*((Case("scan", task), None) for task in tasks))
    assert results[0] == {"error": "no such task"}
    assert results[1] == {"error": "MemoryError: out of memory"}
    assert results[2] == {"error": "It stopped with status 1. last words"}
    assert results[3]["rate"] == 100


def test_a_busy_worker_ends_once_nobody_waits_for_it():
    request = json.dumps({"case": Case("scan", "hangs"), "cores": []})
    done = subprocess.run([sys.executable, "-c", PACED], input=request, text=True, timeout=60)
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("work", "task", "steps"),
    [
        *((work, "walk", 15) for work in ("scan", "staggered", "bootstrapping", "expert")),
        *((work, "walk", 15) for work in ("rollout", "recording", "vector", "same-step-vector")),
        *((work, "doors", 12) for work in ("scan", "jaxmarl", "vector")),
        ("jaxmarl", "pair", 60),
        ("gymnasium", "walk", 5),
        ("host-expert", "walk", 5),
        ("pettingzoo", "doors", 4),
    ],
)
def test_a_work_counts_one_episode_of_each_env(work, task, steps, toy_tasks):
    job = prepare(Case(work, task, 3))
    job.run()
    assert job.amount == steps


def test_the_loop_takes_every_step_with_keys_of_its_own_swept_or_not(toy_tasks):
    (((_, state), _), rewards), (_, swept_rewards) = (
        prepare(Case("scan", "pair", 4, steps=7, swept=swept)).run() for swept in (False, True)
    )
    assert state.time.tolist() == [7] * 4
    assert len(np.unique(state.position)) == 8
    np.testing.assert_allclose(rewards, swept_rewards, rtol=1e-5)


def test_the_untrained_policy_reads_every_observation_in_both_forms():
    obs, policy = np.arange(74.0, dtype=np.float32), loops.untrained(9)
    assert np.all(jax.jacobian(policy)(obs, None) != 0)
    np.testing.assert_allclose(loops.untrained_in_numpy(9)(obs), policy(obs, None), rtol=1e-5)


def test_the_largest_batch_shrinks_as_the_state_grows():
    small, large = (
        subjects.envs_of(Case("scan", "", "max"), lambda size=size: np.zeros(size, np.float32))
        for size in (100, 800)
    )
    assert small == 8 * large


def test_speeds_are_given_to_three_figures():
    assert described(1_234_567, "steps") == "1,230,000 steps/s"
    assert described(400, "loads") == "2.5 ms"
    assert described(0.25, "runs") == "4 s"


def test_all_leaves_out_the_works_that_do_not_suit(monkeypatch, capsys):
    monkeypatch.setattr("target_gym.cli.bench.measure", lambda pairs, _: [{}] * len(pairs))
    assert main(["bench", "--work", "all", "--swept", "--envs", "max", "--json"]) == 0
    works = {row["work"] for row in json.loads(capsys.readouterr().out)["rows"]}
    assert works == {"scan", "staggered", "bootstrapping", "expert", "jaxmarl", "rollout"}


def test_the_command_times_a_file(capsys):
    assert main(["bench", str(EXAMPLE), "--work", "load", "--json"]) == 0
    [row] = json.loads(capsys.readouterr().out)["rows"]
    assert (row["work"], Path(row["task"]), row["units"]) == ("load", EXAMPLE, 11)
    assert row["rate"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["formatoin"], "Did you mean 'formation'"),
        (["formation", "--set", "windx=3"], "Did you mean 'wind_x'"),
        (["formation", "--work", "ticks"], "needs a scenario file"),
        (["formation", "--work", "vector", "--swept"], "--swept is for"),
        (["formation", "--work", "scan", "bare-ticks"], "needs a scenario, and"),
        (["formation", "--work", "start", "--set", "wind_x=3"], "--set is not for"),
        (["formation", "--work", "recording", "--envs", "max"], "--envs max is not for"),
        (["formation", "--cores", "4096"], "can be used here"),
        ([str(EXAMPLE), "--work", "expert"], "needs a task"),
        (["nowhere.json"], "nowhere.json"),
    ],
)
def test_a_mistake_is_named_before_anything_is_timed(arguments, message, capsys):
    assert main(["bench", *arguments]) != 0
    assert message in capsys.readouterr().err
