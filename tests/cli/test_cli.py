import json
import re
import shlex
import sys
from functools import reduce
from operator import getitem

import pytest

from target_gym.civ.minigames import MINI_GAMES
from target_gym.cli.arguments import make_parser
from target_gym.cli.main import main


def test_list_names_every_task(capsys):
    assert main(["list"]) == 0
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names == [
        "plane3d_heading",
        "patrol",
        "formation",
        "strike",
        "air_battle",
        "fleet_defence",
        "civ",
        *MINI_GAMES,
    ]


def test_run_reports_cost_trips_errors_and_speed(capsys):
    settings = [
        "--set",
        "num_wingmen=1",
        "--set",
        "slot_up_range=(0, 20)",
        "--set",
        "safe_start=true",
    ]
    assert main(["run", "formation", "--envs", "32", *settings]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("formation: 32 envs x 200 steps")
    assert err == ""
    rows = {
        label: float(value.replace(",", ""))
        for label, value in re.findall(r"  (\w.*?)  +([\d,.]+)", out)
    }
    assert 1 < rows.pop("cost per step") < 146
    assert rows.pop("trips") == 0
    assert rows.pop("speed") > 0
    assert set(rows) == {"lead altitude error", "wingman_0 slot error"}
    assert all(0 < error < 5 for error in rows.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["formatoin"], "Did you mean 'formation'"),
        (["formation", "--set", "windx=3"], "Did you mean 'wind_x'"),
        (["formation", "--set", "delta_t=-1"], "delta_t must be a finite number above 0"),
        (["formation", "--set", "num_wingmen=9"], "from 1 to 4"),
    ],
)
def test_bad_input_is_one_line_and_a_failure(arguments, message, capsys):
    assert main(["run", *arguments]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


@pytest.mark.parametrize("arguments", [["--envs", "0"], ["--steps", "x"], ["--set", "wind_x"]])
def test_malformed_options_are_usage_errors(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "formation", *arguments])
    [line] = capsys.readouterr().err.splitlines()
    assert "expected" in line


@pytest.mark.parametrize("command", ["", "list", "run", "replay", "score", "train", "results"])
def test_every_example_in_the_help_is_a_valid_command(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    examples = re.findall(r"^  target-gym (.*)", capsys.readouterr().out, re.MULTILINE)
    assert examples and all(make_parser().parse_args([*e.split(), "--json"]).json for e in examples)


@pytest.mark.usefixtures("toy_tasks")
@pytest.mark.parametrize(
    ("arguments", "path", "expected"),
    [
        ("list", [2, "name"], "formation"),
        ("run walk --envs 3 --set stride=0", ["cost_per_step"], 0),
        ("run doors --envs 3", ["episodes"], 3),
        ("train pair --algo apg --steps 3e4 --option envs=8", ["run", "algo"], "apg"),
    ],
)
def test_json_is_all_that_is_printed(arguments, path, expected, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main([*arguments.split(), "--json"]) == 0
    assert reduce(getitem, path, json.loads(capsys.readouterr().out)) == expected


@pytest.mark.usefixtures("toy_tasks")
def test_train_then_score_with_the_printed_command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--steps", "3e4", "--option", "envs=8", "--set", "stride=0.5"]
    assert main(["train", "pair", "--algo", "apg", *options]) == 0
    assert {path.name for path in tmp_path.glob("runs/*")} == {
        "pair-apg-0.npz",
        "pair-apg-0-curve.png",
    }
    out, err = capsys.readouterr()
    assert err == ""
    assert (
        main([*shlex.split(re.search("target-gym (score.*)", out)[1]), "--seeds", "5-7", "--json"])
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert result["episodes"] == 3
    assert 0 < result["episode_cost"] < 10


@pytest.mark.usefixtures("toy_tasks")
def test_a_task_with_counts_is_reported_by_its_return(capsys):
    assert main(["score", "doors", "--policy", "random", "--seeds", "400"]) == 0
    rows = dict(re.findall(r"  (\w.*?)  +(-?[\d.]+)", capsys.readouterr().out))
    assert float(rows["return"]) == pytest.approx(4 * 2 * (0.75 + 0.5), abs=0.5)
    assert float(rows["lead over the expert"]) == pytest.approx(-10, abs=0.5)
    assert float(rows["illegal"]) == 0
    assert main(["run", "doors", "--envs", "500"]) == 0
    rows = dict(re.findall(r"  (\w.*?)  +([\d.,]+)", capsys.readouterr().out))
    assert (rows["episodes finished"], float(rows["reward"])) == ("500", pytest.approx(500, abs=8))


@pytest.mark.usefixtures("toy_tasks")
@pytest.mark.parametrize("policy", ["mine.py:act", "mine:act"])
def test_score_takes_a_function_of_your_own(policy, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text("def act(obs):\n    return [-0.5 * obs[0]]\n")
    assert main(["score", "walk", "--policy", policy]) == 0
    assert re.search(r"expert's cost over this +1\.00 \(1\.00 to 1\.00\)", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "patrol", "--policy", "orcale"], "Did you mean 'oracle'"),
        (["score", "patrol", "--policy", "missing.npz"], "No such file"),
        (["score", "patrol", "--policy", "math:act"], "Cannot load 'act' from math"),
        (["score", "patrol", "--policy", "math:pi"], "not a function"),
        (["score", "patrol", "--policy", "pid", "--set", "seeds=3"], "Unknown patrol parameter"),
        (["score", "patrol", "--set", "params=1"], "expects PatrolParams"),
        (["train", "patrol", "--algo", "sac"], "Unknown algorithm 'sac'"),
        (["train", "patrol", "--algo", "ppo", "--steps", "nan"], "steps must be a finite number"),
        (["train", "patrol", "--algo", "ppo", "--set", "seed=1"], "Unknown patrol parameter"),
        (["train", "strike", "--algo", "apg"], "has discrete actions: use mappo"),
        (["train", "air_battle", "--algo", "ppo", "--set", "self_play=true"], "has two"),
        (["run", "air_battle", "--set", "team_size=17"], "from 1 to 16"),
        (["results", "--out", __file__], "Not a directory"),
    ],
)
def test_other_commands_fail_in_one_line_too(arguments, message, capsys):
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
