import json

import jax
import numpy as np
import pytest

import target_gym as tg
from support import ROOT, assert_close
from target_gym_baselines.episodes import fly_episodes, fly_stepwise
from target_gym_baselines.learning import trained
from target_gym_baselines.measures import share_interval
from target_gym_baselines.oracle_ratios import ORACLE_RATIOS
from target_gym_baselines.results import empire_tasks, measure, page, report, scenario_tasks
from target_gym_baselines.results.published import PUBLISHED


@pytest.fixture(scope="module")
def recorded():
    return json.loads((ROOT / "docs" / "baselines.json").read_bytes())


def test_the_page_is_the_recorded_results(recorded, tmp_path):
    assert not recorded["quick"]
    report.write_report(recorded, tmp_path)
    for name in ("baselines.md", "baselines.json"):
        assert (tmp_path / name).read_bytes() == (ROOT / "docs" / name).read_bytes()
    for picture in (ROOT / "docs").glob("baselines-*.png"):
        assert (tmp_path / picture.name).read_bytes().startswith(b"\x89PNG")


def test_the_recorded_oracle_meets_its_targets(recorded):
    def scored(name):
        [row] = [row for row in recorded["tasks"][name]["rows"] if row["policy"] == measure.ORACLE]
        return row["scored"]

    assert scored("formation")["episode_cost"] <= 24
    assert scored("plane3d_heading")["episode_cost"] < 2298
    for name in PUBLISHED:
        assert scored(name)["trips"] == 0
        for what, error in scored(name)["errors"].items():
            assert error < (0.3 if "slot" in what else 1)


@pytest.mark.parametrize("name", scenario_tasks.NAMES)
def test_trained_play_beats_the_script_which_beats_random_and_idle_play(recorded, name):
    rows = {row["policy"]: row["more"] for row in recorded["tasks"][name]["rows"]}
    assert all(row["counts"]["illegal_orders"] == 0 for row in rows.values())
    del rows[scenario_tasks.SCRIPT]
    for weaker in (scenario_tasks.RANDOM, scenario_tasks.IDLE):
        assert rows.pop(weaker)["lead_ci"][1] < 0
    assert rows and all(row["lead_ci"][0] > 0 for row in rows.values())


def test_trained_play_beats_random_play_in_each_kind_of_mini_game(recorded):
    kinds = set()
    for name in filter(trained.shipped, empire_tasks.NAMES):
        rows = {(row["policy"], row["level"]): row for row in recorded["tasks"][name]["rows"]}
        assert all(row["counts"]["illegal"] == 0 for row in rows.values())
        learned, guessed = (rows[who, "normal"] for who in ("PPO", scenario_tasks.RANDOM))
        assert learned["won_ci"][0] > guessed["won_ci"][1], name
        kinds.add(name.partition("_")[0])
    assert kinds == {"development", "battle", "diplomacy"}
    founding = recorded["tasks"]["development_build_city"]["rows"]
    assert [row["won"] >= 0.8 for row in founding if row["policy"] == "PPO"] == [True] * 3


@pytest.mark.usefixtures("toy_tasks")
def test_stepping_from_python_plays_the_scored_episodes():
    (env, params), expert = tg.make("walk"), tg.make_expert("walk")
    stepped, whole = (fly(env, params, expert, range(5)) for fly in (fly_stepwise, fly_episodes))
    assert_close(stepped, jax.tree.map(lambda x: x[:, : stepped.costs.shape[1]], whole))
    assert stepped.costs.sum() == pytest.approx(whole.costs.sum())


def test_a_share_has_wilsons_interval():
    # The ends are (k + z²/2 ± z √(k (n - k) / n + z²/4)) / (n + z²), with z = 1.96.
    assert share_interval(np.arange(263) < 81) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert share_interval(np.zeros(20)) == pytest.approx((0, 0.1611), abs=1e-4)


@pytest.mark.usefixtures("toy_tasks")
def test_rows_of_returns_are_what_the_rules_make_them():
    rows = {
        row["policy"]: row["more"] for row in scenario_tasks.measure_task("doors", False, print)
    }
    for policy, expected in {"Script": 20, "Random play": 10, "No orders": 4}.items():
        assert rows[policy]["return"] == pytest.approx(expected, abs=0.3)
        assert rows[policy]["lead"] == pytest.approx(
            rows[policy]["return"] - rows["Script"]["return"]
        )


def test_score_unit_is_the_recorded_oracle_ratio(recorded):
    expected = {}
    for key in (*PUBLISHED, *report.EARLIER_TASKS):
        task = recorded["tasks"][key]
        [row] = [row for row in task["rows"] if row["policy"] == measure.ORACLE]
        ratios = row["scored"]["ratio"], row["more"]["ratio"]
        expected[report.EARLIER_TASKS.get(key, key), task["version"]] = pytest.approx(ratios, 1e-5)
    assert expected == ORACLE_RATIOS


def test_pid_cost_on_the_test_seeds_has_no_trip(recorded):
    [row] = [row for row in recorded["tasks"]["formation"]["rows"] if row["policy"] == measure.PID]
    assert row["more"]["trips"] == 0 and row["more"]["episode_cost"] == pytest.approx(46, abs=3)


def test_results_of_the_first_release_still_open(recorded, tmp_path):
    tasks = {name: recorded["tasks"][name] for name in report.TASKS}
    tasks |= {name: recorded["tasks"][key] for key, name in report.EARLIER_TASKS.items()}
    (tmp_path / "baselines.json").write_text(json.dumps(first := recorded | {"tasks": tasks}))
    assert "## `formation`, version 1" in page.page(first)
    kept = report.tasks_besides(["formation"], tmp_path, quick=False)
    assert "formation" not in kept and kept["formation-v1"] == tasks["formation"]


def test_only_results_of_the_same_kind_are_kept(tmp_path):
    with pytest.raises(ValueError, match="does not hold quick results"):
        report.tasks_besides(["strike"], ROOT / "docs", quick=True)
    with pytest.raises(ValueError, match="Did you mean 'strike'"):
        report.tasks_besides(["strik"], ROOT / "docs", quick=False)


@pytest.mark.slow
@pytest.mark.long
def test_a_quick_run_agrees_with_the_page(recorded, tmp_path, monkeypatch):
    monkeypatch.setattr(jax, "clear_caches", lambda: None)  # no time is compared
    names = [*PUBLISHED, *report.EARLIER_TASKS]
    fresh = report.measure_all(True, print, report.tasks_besides(names, ROOT / "docs", False))
    for name in names:
        task = recorded["tasks"][name]
        old = {
            r["policy"]: r["scored"] for r in task["rows"] if r["policy"] != measure.PATIENT_ORACLE
        }
        new = {r["policy"]: r["scored"] for r in fresh["tasks"][name]["rows"]}
        assert new.keys() == old.keys()
        for policy, figures in old.items():
            # Another processor rounds differently, and saturating loops magnify that.
            for key, tolerance in {
                "episode_cost": 0.01,
                "hold": 0.1,
                "errors": 0.1,
                "trips": 0,
            }.items():
                assert new[policy][key] == pytest.approx(figures[key], rel=tolerance), (
                    name,
                    policy,
                )
    report.write_report(fresh, tmp_path)
    assert page.page(fresh) == (tmp_path / "baselines.md").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.long
def test_the_oracle_avoids_collisions_that_the_pid_does_not():
    # Ten seeds, so that the programs of the quick run serve again.
    seeds = [21905, 23904, 25065, 29922, *range(300, 306)]
    env, params = tg.make("formation", version=1)
    assert fly_episodes(env, params, tg.make_expert("formation"), seeds).tripped.any()
    oracle = tg.make_oracle("formation", params).policy
    assert not fly_episodes(env, params, oracle, seeds).tripped.any()
