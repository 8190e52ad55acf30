import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from target_gym.blade import EXAMPLE, read_recording, run_study
from target_gym.cli.main import main

COMMAND = Path(sys.executable).with_name("target-gym")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.usefixtures("toy_tasks")
def test_two_policies_are_replayed_seed_by_seed(capsys):
    Path("mine.py").write_text("print('hello')\ndef act(obs):\n    return [-0.5 * obs[0]]\n")
    policies = ["--policy", "pid", "--policy", "mine.py:act"]
    assert main(["replay", "walk", *policies, "--seeds", "4-5", "--json"]) == 0
    out, err = capsys.readouterr()
    episodes = json.loads(out)["episodes"]
    assert [(e["policy"], e["seed"]) for e in episodes] == [
        (policy, seed) for seed in (4, 5) for policy in policies[1::2]
    ]
    assert episodes[0]["return"] == pytest.approx(episodes[1]["return"])
    assert (err, Path("walk.html").stat().st_size) == ("hello\n", json.loads(out)["bytes"])
    assert main(["replay", "doors", "--seeds", "50", "--steps", "3", "--out", "new/a.NPZ"]) == 0
    assert capsys.readouterr().out.startswith("Wrote 50 episodes to new/a.NPZ")
    assert np.load("new/a.NPZ")["action"].shape == (150, 4)


@pytest.mark.usefixtures("toy_tasks")
def test_a_fault_in_a_policy_says_where_it_is(capsys):
    Path("mine.py").write_text("def act(obs):\n    return obs @ [1, 2, 3]\n")
    assert main(["replay", "walk", "--policy", "mine.py:act"]) == 2
    assert capsys.readouterr().err.endswith("(in mine.py, line 2)\n")


def test_a_southern_origin_is_not_taken_for_an_option():
    assert (
        main(
            [
                "replay",
                "plane3d_heading",
                "--steps",
                "2",
                "--origin",
                "-33.9,151.2",
                "--out",
                "a.jsonl",
            ]
        )
        == 0
    )
    assert read_recording("a.jsonl")[0].aircraft[0].latitude == pytest.approx(-33.9)


@pytest.mark.slow
def test_a_files_replay_is_that_run_of_its_study():
    order = (5, "launch_aircraft_from_ship('carrier')")
    Path("o.json").write_text(
        json.dumps({"format": 1, "orders": [{"tick": 5, "action": order[1]}]})
    )
    options = ["--seed", "7", "--ticks", "625", "--every", "100", "--orders", "o.json"]
    assert main(["replay", str(EXAMPLE), "--policy", "pid", *options, "--out", "a.jsonl"]) == 0
    frames = []
    run_study(EXAMPLE, 1, 625, seed=7, orders=[order], on_frame=frames.append, frame_every=100)
    for ours, theirs in zip(read_recording("a.jsonl"), frames, strict=True):
        wanted = {unit["id"]: unit["latitude"] for unit in theirs["currentScenario"]["aircraft"]}
        assert {unit.id: unit.latitude for unit in ours.aircraft} == pytest.approx(wanted)
    assert main(["replay", "a.jsonl", "--out", "a.acmi"]) == 0
    assert Path("a.acmi").read_text().count("\n#") == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("formation --out a.avi", "Unknown extension '.avi'"),
        ("formation --out a.acmi --seeds 2", "takes one episode"),
        ("formation --out folder.html", "is a folder"),
        ("formation --out broken.json/a.html", "Not a directory"),
        ("formation --origin 95,0", "origin must be"),
        ("formation --ticks 5", "--ticks is not for a task"),
        ("formation --policy pdi", "Unknown policy 'pdi'"),
        ("formation --policy weights.npz --out weights.npz", "overwrite its own input"),
        ("formation --policy broken.py:act", "SyntaxError"),
        ("formation --fps 5", "--fps is only for .gif and .mp4"),
        ("a.jsonl --policy random", "shown as it is"),
        (f"{EXAMPLE} --origin 1,1 --out a.acmi", "has its own place"),
        ("missing.json", "No such file or directory: missing.json"),
        ("broken.json", "broken.json: $"),
        ("weights.npz", "Expected a task, FILE.json or FILE.jsonl"),
        (f"{EXAMPLE} --policy oracle", "Unknown policy 'oracle'"),
        (f"{EXAMPLE} --set side=Green", "no side called 'Green'"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(arguments, message, capsys):
    Path("folder.html").mkdir()
    for name in ("broken.json", "broken.py", "weights.npz"):
        Path(name).write_text("{")
    assert main(["replay", *arguments.split()]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), len(list(Path().iterdir()))) == ("", 1, 4)
    assert message in err


def test_mp4_without_its_library_says_what_to_install(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert main(["replay", "formation", "--out", "a.mp4"]) == 2
    assert "pip install av" in capsys.readouterr().err


def start(*arguments, **streams):
    environment = {name: value for name, value in os.environ.items() if "JAX_COMP" not in name}
    environment |= {"XDG_CACHE_HOME": str(Path("cache").resolve()), "TERM": "xterm"}
    return subprocess.Popen([COMMAND, *map(str, arguments)], env=environment, **streams)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_keeps_the_old_file_and_leaves_no_other(stop):
    Path("a.csv").write_text("old")
    process = start("replay", EXAMPLE, "--ticks", 10**7, "--out", "a.csv", stderr=subprocess.PIPE)
    while not list(Path().glob(".*.partial")):
        assert process.poll() is None
        time.sleep(0.1)
    time.sleep(3)  # into the compiler
    process.send_signal(stop)
    assert (process.communicate()[1], process.returncode) == (b"", 130)
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "cache"]
    assert Path("a.csv").read_text() == "old"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is Linux's")
def test_progress_goes_to_a_terminal_alone_and_a_second_run_compiles_nothing():
    def entries():
        return {path.name for path in Path("cache/target_gym").glob("jit__fly*-cache")}

    arguments = ["replay", "plane3d_heading", "--policy", "zero", "--steps", 5]
    terminal, follower = os.openpty()
    process, shown = start(*arguments, stderr=follower), b""
    os.close(follower)
    with contextlib.suppress(OSError):  # which is how a terminal ends
        while text := os.read(terminal, 2**16):
            shown += text
    assert process.wait() == 0 and b"Flying" in shown
    first = entries()
    assert start(*arguments, "--seed", 1, stderr=subprocess.PIPE).communicate()[1] == b""
    assert entries() == first != set()
    assert Path("cache/target_gym").stat().st_mode & 0o077 == 0
