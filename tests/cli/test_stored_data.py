"""No command loses a user's file or a result."""

import dataclasses
import errno
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

import target_gym as tg
from support import Pair, WalkParams, assert_equal, run_python
from target_gym import files
from target_gym.blade import EXAMPLE
from target_gym.cli import study
from target_gym.cli.main import main
from target_gym_baselines.learning import checkpoint, trained
from target_gym_baselines.learning.algorithms import make_trainer
from target_gym_baselines.learning.runs import compute_digest

pytestmark = pytest.mark.usefixtures("toy_tasks")

NEW_FIELDS = ("env", "observers", "dtype", "digest")
TINY = {"steps": 64, "envs": 4, "horizon": 4, "width": 4}


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def find_rescued_path(message):
    return Path(re.search(r"The result is in (\S+)", message)[1])


def rewrite_as_first_release(path, **changes):
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes())
    header["run"] = {k: v for k, v in header["run"].items() if k not in NEW_FIELDS}
    header["run"] |= changes
    np.savez(path, **arrays | {"header": json.dumps(header).encode()})


def test_replay_does_not_replace_a_checkpoint(capsys):
    path = Path(shutil.copy(trained.SHIPPED / "patrol-apg-0.npz", "run.npz"))
    before, episodes = path.read_bytes(), tg.record("walk", tg.make_expert("walk"))
    assert main(["replay", "walk", "--out", "run.npz"]) == 2
    assert "Refusing to replace a checkpoint: run.npz" in capsys.readouterr().err
    with pytest.raises(FileExistsError, match=r"run\.npz"):
        tg.save_replay(path, episodes)
    assert path.read_bytes() == before
    for _ in range(2):  # a data set is an output, and is replaced
        tg.save_replay("data.npz", episodes)


@pytest.mark.parametrize(
    ("mode", "reason"), [(0o444, "Permission denied"), (0o644, "Refusing to replace a scenario")]
)
def test_study_keeps_a_protected_file_and_its_own_results(mode, reason, monkeypatch, capsys):
    def run_study(*args, on_frame, **options):
        on_frame({"currentScenario": {"name": "end"}})
        return {"runs": 3}

    monkeypatch.setattr(study, "run_study", run_study)
    command = ["run", str(EXAMPLE), "--json", "--out"]
    path = Path(shutil.copy(EXAMPLE, "other.json"))
    path.chmod(mode)
    assert main([*command, "other.json"]) == 2
    output = capsys.readouterr()
    assert json.loads(output.out) == {"runs": 3} and f"{reason}: other.json" in output.err
    assert path.read_bytes() == Path(EXAMPLE).read_bytes()
    assert b'"end"' in find_rescued_path(output.err).read_bytes()
    assert [main([*command, "end.json"]) for _ in range(2)] == [0, 0]


def test_failed_write_names_the_file_and_keeps_the_old_one(monkeypatch):
    def fail_to_sync(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    files.write_text(path := Path("page.md"), "old")
    monkeypatch.setattr(os, "fsync", fail_to_sync)
    with pytest.raises(OSError, match=r"No space left on device: 'page\.md'"):
        files.write_text(path, "new")
    assert list(Path().iterdir()) == [path] and path.read_text() == "old"


def test_second_writer_of_a_checkpoint_is_excluded():
    def train_again(header, total):
        if header.iterations_done < total:
            with pytest.raises(BlockingIOError, match=r"Another run is writing: 'run\.npz'"):
                tg.train("pair", "ppo", "run.npz", settings=TINY)

    header = tg.train("pair", "ppo", "run.npz", settings=TINY, on_report=train_again)
    assert checkpoint.load(Path("run.npz")).header == header and header.iterations_done == 4
    assert list(Path().iterdir()) == [Path("run.npz")]


def test_failed_checkpoint_write_keeps_the_weights():
    with pytest.raises(PermissionError, match=r"Permission denied: run\.npz") as error:
        tg.train(
            "pair",
            "ppo",
            "run.npz",
            settings=TINY,
            on_report=lambda *_: Path("run.npz").chmod(0o444),
        )
    assert checkpoint.load(find_rescued_path(str(error.value))).header.iterations_done == 2


@dataclasses.dataclass(frozen=True)
class Row(Pair):
    count: int = 2

    def __post_init__(self):
        range(self.count)

    @property
    def default_params(self):
        return WideParams()


class WideParams(WalkParams):
    width: float = 1.0


def test_run_is_identified_by_overrides_of_any_type_or_name():
    tg.register("row", Row)
    header = tg.train("row", "ppo", "run.npz", settings=TINY, count=np.int64(1), width=2.0)
    assert type(header.run.overrides["count"]) is int
    with pytest.raises(ValueError, match=r"its width is 2\.0, not 3\.0"):
        tg.train("row", "ppo", "run.npz", settings=TINY, count=1, width=3.0)

    expected = tg.make_policy("row", checkpoint="run.npz").params
    rewrite_as_first_release("run.npz", overrides={"count": 1.0, "width": 2.0})
    assert_equal(tg.make_policy("row", checkpoint="run.npz").params, expected)
    resumed = tg.train("row", "ppo", "run.npz", settings=TINY, count=1, width=2.0)
    assert resumed.curve == header.curve


def test_run_is_identified_by_the_rules_as_they_are_now():
    class Weighted(Pair):
        def advance(self, key, state, action, params):
            outcome = super().advance(key, state, action, params)
            return outcome._replace(reward=outcome.reward - penalty * action[0])

    env, penalty = Weighted(), 0.0
    first = tg.train(env, "apg", "first.npz", settings=TINY)
    assert tg.train(Weighted(), "apg", "first.npz", settings=TINY) == first
    penalty = 1e3
    with pytest.raises(ValueError, match="the task's code, data or params differ"):
        tg.train(env, "apg", "first.npz", settings=TINY)
    tg.train(env, "apg", "second.npz", settings=TINY)
    obs = np.zeros(2)
    before, after = (tg.make_policy(env, checkpoint=f"{n}.npz").host() for n in ("first", "second"))
    assert after(obs)[0] < before(obs)[0]


@pytest.mark.slow
def test_run_is_identified_by_its_scenario_file():
    document = json.loads(Path(EXAMPLE).read_bytes())
    digests = []
    for _ in range(2):
        env, params = tg.make_scenario(document, max_contacts=1)
        digests.append(compute_digest(env, make_trainer(env, "ppo", {}), params, False))
        document["currentScenario"]["aircraft"][0]["latitude"] += 0.01
    assert digests[0] != digests[1]


def test_checkpoint_needs_the_observations_that_it_was_trained_on():
    class Negate(tg.Wrapper):
        def view(self, state, params):
            return -super().view(state, params)

    tg.train(Negate(Pair()), "apg", "run.npz", settings=TINY)
    assert tg.make_policy(Negate(Pair()), checkpoint="run.npz").observation_size == 2
    with pytest.raises(ValueError, match="trained on the observations of Negate"):
        tg.make_policy(Pair(), checkpoint="run.npz")


def test_score_uses_the_overrides_of_a_checkpoint(capsys):
    tg.train("pair", "ppo", "run.npz", settings=TINY, stride=0.5)
    policy = tg.make_policy("pair", checkpoint="run.npz")
    for options, stride in [([], 0.5), (["--set", "stride=2"], 2.0)]:
        assert main(["score", "pair", "--policy", "run.npz", "--json", *options]) == 0
        expected = tg.score_policy("pair", policy, stride=stride)["episode_cost"]
        assert json.loads(capsys.readouterr().out)["episode_cost"] == pytest.approx(expected)


@pytest.mark.slow
def test_truncated_cache_entry_is_replaced_once(tmp_path):
    code = """
from target_gym.cli.cache import keep_compiled_code
keep_compiled_code()
import jax
jax.jit(jax.numpy.cumsum)(jax.numpy.ones(3))
"""
    environment = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    run_python(code, **environment)
    [entry] = tmp_path.glob("jit_cumsum-*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    assert run_python(code, **environment).stderr == ""
    assert entry.stat().st_size > 100
