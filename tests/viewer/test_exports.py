import csv
import json
import re

import av
import jax
import numpy as np
import pytest
from PIL import Image, ImageSequence

import target_gym as tg
import worlds as w
from recorded import NASTY, flown, fought, rolled
from support import KEY, Doors, Pair, Walk, assert_close, assert_equal
from target_gym.blade import read_recording
from target_gym.viewer import video
from target_gym.viewer.episode import untracked
from target_gym.viewer.scene import distinct_colours


@pytest.fixture
def saved(tmp_path):
    def save(name, *episodes, **options):
        tg.save_replay(tmp_path / name, *episodes, **options)
        return tmp_path / name

    return save


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_acmi(path):
    """Every line as (time, object, properties). A removal has no properties."""
    kind, version, *lines, end = re.split(r"(?<!\\)\n", path.read_text("utf-8"))
    assert (kind, version, end) == ("FileType=text/acmi/tacview", "FileVersion=2.2", "")
    time, parsed = None, []
    for line in lines:
        if line.startswith("#"):
            time = float(line[1:])
            continue
        number, *fields = (re.sub(r"\\([,\n])", r"\1", f) for f in re.split(r"(?<!\\),", line))
        parsed.append((time, int(number, 16), dict(field.split("=", 1) for field in fields)))
    return parsed


@pytest.mark.parametrize("origin", [(-33.9, 151.2), (80, 179.99)])
def test_a_flight_lies_at_its_origin_with_x_to_the_east(origin, saved):
    path, state = saved("a.jsonl", flown(), origin=origin), list(flown().states())[-1]
    w.assert_the_web_app_opens(json.loads(path.read_bytes().splitlines()[0]))
    first, *_, before, last = read_recording(path)
    lead = last.aircraft[0]
    assert last.current_time - first.current_time == 60
    assert w.km(origin, w.at(first.aircraft[0])) < 1e-6
    assert 1000 * w.km(origin, w.at(lead)) == pytest.approx(np.hypot(state.lead.x, state.lead.y))
    track = np.degrees(np.arctan2(state.lead.x, state.lead.y))
    assert w.turn(w.bearing(origin, w.at(lead)), track) < 1e-4
    assert w.turn(w.bearing(w.at(before.aircraft[0]), w.at(lead)), lead.heading) < 0.2
    assert lead.altitude == pytest.approx(state.lead.z / 0.3048)
    assert lead.speed == pytest.approx(
        3600 / 1.852 * w.km(*(w.at(f.aircraft[0]) for f in (before, last))), 0.01
    )


def test_acmi_has_attitude_by_aviations_signs_and_new_aircraft_after_a_trip(saved):
    lines, trip = read_acmi(saved("a.acmi", rolled())), rolled().marks()[0].frame
    lead = {time: list(map(float, p["T"].split("|"))) for time, number, p in lines if number == 1}
    state = list(rolled().states())[5].lead
    assert state.phi > 0.1
    assert lead[5][2:5] == pytest.approx(
        [state.z, -np.degrees(state.phi), np.degrees(state.theta)], abs=0.01
    )
    assert 0 < (lead[4][5] - lead[5][5]) % 360 < 10  # a left turn
    at_trip = [(number, p.get("Event")) for time, number, p in lines if time == trip]
    assert at_trip == [
        (4, None),
        (5, None),
        (6, None),
        (0, "Bookmark|trip"),
        (-1, None),
        (-2, None),
        (-3, None),
    ]


def test_acmi_keeps_names_as_text_and_tells_a_loss_from_a_landing(saved):
    lines = read_acmi(saved("a.acmi", tg.record_scenario(fought())))
    wide = "\N{FULLWIDTH REVERSE SOLIDUS}"
    made = {p["Pilot"]: (number, p) for _, number, p in lines if "Type" in p}
    assert {*NASTY[:3], NASTY[3].replace("|\\", "|" + wide)} <= made.keys()
    assert [p["Title"] for _, _, p in lines if "Title" in p] == ["".join(NASTY)[:-1] + wide]
    victim, dry, home = (made[name][0] for name in (NASTY[0], NASTY[1], NASTY[3][:-1] + wide))
    assert made[NASTY[0]][1]["T"].startswith("179.7000000|10.0000000|3048.00|")
    assert made[NASTY[2]][1]["EngagementRange"] == "55560"
    assert "Weapon+Missile" in {p["Type"] for _, p in made.values()}
    events = [p["Event"].split("|")[:2] for _, _, p in lines if "Event" in p]
    expected = [("Destroyed", victim), ("Destroyed", dry), ("Landed", home), ("LeftArea", home)]
    assert sorted(events) == [[event, f"{number:x}"] for event, number in expected]
    assert {-victim, -dry, -home} <= {number for _, number, _ in lines}


@pytest.mark.parametrize("stride", [1, 9])
def test_acmi_has_every_round_fired_and_each_ends_level_with_its_target(stride, saved):
    frames = fought()[::stride]
    lines = read_acmi(saved("a.acmi", tg.record_scenario(frames)))
    weapons = {number for _, number, p in lines if p.get("Type") == "Weapon+Missile"}
    before, after = (
        f.get_facility("site").getTotalWeaponQuantity() for f in (frames[0], frames[-1])
    )
    assert len(weapons) == before - after > 0
    ends = {number: p["T"].split("|")[2] for _, number, p in lines if number in weapons}
    assert set(ends.values()) == {"3048.00"}
    assert {-number for number in weapons} <= {number for _, number, _ in lines}


def test_sides_keep_their_colours_and_never_share_one():
    wanted = ["black", "blue", "DarkRed", "red"]
    assert distinct_colours(wanted, ["blue", "red", "a", "b"]) == ["a", "blue", "red", "b"]


def test_a_wrapper_changes_the_return_but_not_the_episode_cost():
    task = tg.CompressRewards(Walk())
    [bare], [wrapped] = (tg.record(env, lambda obs: [0], stride=0.1) for env in (Walk(), task))
    assert wrapped.outcome()["episode_cost"] == pytest.approx(-bare.steps.reward.mean())
    assert wrapped.outcome()["return"] != bare.outcome()["return"]
    assert wrapped.about()["env"].startswith("CompressRewards(")


def test_a_trip_that_ends_the_episode_is_no_restart():
    [episode] = tg.record("formation", lambda obs: np.full(9, np.nan), continuing=False)
    assert [mark[:2] for mark in episode.marks()] == [(1, "trip: NaN action")]
    assert episode.scene(untracked).view()["restarts"] == []


def test_a_scenarios_table_keeps_names_as_text(saved):
    episode = tg.record_scenario(fought(), label="\t@home")
    rows, data = read_csv(saved("a.csv", episode)), np.load(saved("a.npz", episode))
    assert {row["name"] for row in rows} == {"base", NASTY[0], "'=1+1", *NASTY[2:]}
    assert rows[0]["policy"] == "'\t@home"
    assert set(data["name_labels"][data["name"]]) == {"base", *NASTY}
    last = {row["id"]: row for row in rows}
    assert [last[id]["status"] for id in ("victim", "dry", "home")] == [
        "destroyed",
        "out of fuel",
        "hangared",
    ]
    assert (last["site"]["longitude"], last["site"]["heading"]) == ("-179.9", "")
    assert_equal(data["latitude"], np.array([float(row["latitude"]) for row in rows]))


def test_a_recording_is_written_and_read_back_whole(saved):
    path = saved("a.jsonl", tg.record_scenario(fought()))
    assert read_recording(path) == fought()
    again = tg.record_scenario(path)
    assert read_recording(saved("b.jsonl", again)) == fought()
    assert [mark.text for mark in again.scene(untracked).marks] == [
        "</script><b> lost",
        "=1+1 lost",
    ]


def test_a_fault_in_a_recording_names_its_frame(saved):
    path = saved("a.jsonl", tg.record_scenario(fought()[:3]))
    first, second, third = path.read_text().splitlines()
    path.write_text("\n".join([first, second.replace('"latitude":11', '"latitude":99'), third]))
    with pytest.raises(ValueError, match=r"latitude.*currentTime is 1700000010"):
        tg.record_scenario(path)


def test_a_flights_table_has_every_number_exactly(saved):
    rows = read_csv(saved("a.csv", flown(), rolled()))
    data = np.load(saved("a.npz", flown(), rolled()))
    steps, names = rolled().steps, [column.name for column in rolled().env.observation_columns]
    assert list(data["obs_names"]) == names
    assert_equal(data["obs"][60:], steps.obs)
    assert_equal(np.float32([[row[f"obs.{name}"] for name in names] for row in rows]), data["obs"])
    assert_equal(data["next_obs"][:59], data["obs"][1:60])
    assert_close(data["state.wingman_1.x"][60:], steps.state.wingmen.x[:60, 1])
    assert [(row["episode"], row["policy"], row["seed"], row["step"]) for row in rows[59:61]] == [
        ("0", "pid", "3", "59"),
        ("1", "roll", "3", "0"),
    ]
    assert_equal(np.flatnonzero(data["truncated"]), np.array([59, 119]))
    assert sum(int(row["info.tripped"]) for row in rows) == len(rolled().marks()) > 0
    assert (data["format"], json.loads(data["about"].item())["version"]) == (1, 2)


@pytest.mark.usefixtures("toy_tasks")
@pytest.mark.parametrize("form", [lambda policy: policy, jax.jit])
def test_recorded_episodes_are_the_scored_ones_and_stop_where_they_end(form):
    policy = form(lambda obs: 0.3 - 0.2 * obs[:1])
    episodes, scored = tg.record("walk", policy, 20), tg.score_policy("walk", policy, 20)
    assert np.mean([e.outcome()["return"] for e in episodes]) == pytest.approx(scored["return"])
    assert 0 < sum(e.steps.terminated[-1] for e in episodes) == scored["terminated_episodes"] < 20
    for episode in episodes:
        assert not np.any((episode.steps.terminated | episode.steps.truncated)[:-1])
        assert_equal(episode.steps.state.position[1:], episode.steps.next_obs[:, 0])


def test_a_policy_is_not_asked_past_the_last_step():
    plan = iter([[0]] * 5)
    assert tg.record(Walk(), lambda obs: next(plan), stride=0.0)[0].frames == 6


def test_a_rollout_is_cut_into_episodes_with_their_own_params(saved):
    env = Pair()
    params = env.default_params.replace(stride=np.array([0.5, 2.0]))
    run = tg.rollout(env, params, lambda obs: -obs, KEY, num_envs=2, num_steps=45, record="all")
    episodes = tg.record_rollout(env, params, run)
    assert [(e.frames, e.params.stride) for e in episodes] == [
        (n, stride) for stride in (0.5, 2) for n in (20, 20, 5)
    ]
    assert_equal(np.load(saved("a.npz", episodes))["reward"], run.record["reward"].ravel())
    with pytest.raises(ValueError, match="env that was run"):
        tg.record_rollout(Walk(), None, run)
    with pytest.raises(ValueError, match='record="all"'):
        tg.record_rollout(env, params, run.replace(record={"obs": run.record["obs"]}))


def test_a_discrete_data_set_has_its_masks(saved):
    data = np.load(saved("a.npz", tg.record(Doors(), lambda obs: [0, 1, 0, 0], 3, states=False)))
    locked = [list(data["action_mask_names"]).index(f"a.door={x:.0f}") for x in data["obs"][:, 0]]
    assert not data["action_mask"][np.arange(12), locked].any()
    assert data["action_mask"].sum() == 12 * 8


def test_videos_have_a_frame_a_step_and_hold_a_finished_episode(saved, monkeypatch):
    short, long = tg.record_scenario(fought()[:2]), tg.record_scenario(fought()[:5])
    last = np.asarray(Image.open(saved("a.png", short, long)))
    assert_equal(last[:, :960], short.scene(untracked).picture(1))
    with av.open(saved("a.mp4", short, long, fps=5)) as film:
        frames = [(f.time, f.to_ndarray(format="rgb24")) for f in film.decode(video=0)]
    assert [time for time, _ in frames] == pytest.approx(np.arange(5) / 5)
    assert np.abs(frames[-1][1] - last.astype(float)).mean() < 3
    monkeypatch.setattr(video, "MOST_GIF_FRAMES", 3)
    with Image.open(saved("a.gif", long, fps=5)) as gif:
        assert (gif.n_frames, gif.info["duration"]) == (3, 200)


@pytest.mark.parametrize("fps", [35, 15, 50])
def test_gif_plays_at_the_requested_rate(fps, saved, monkeypatch):
    frames = [np.full((2, 2, 3), 255 * (index % 2), np.uint8) for index in range(70)]
    monkeypatch.setattr(video, "_pictures", lambda *_: iter(frames))
    with Image.open(saved("a.gif", flown(), fps=fps)) as gif:
        delays_ms = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert len(delays_ms) == 70 and min(delays_ms) >= 20  # browsers slow down shorter delays
    assert 1000 / np.mean(delays_ms) == pytest.approx(fps, rel=0.005)


def test_scenario_before_1970_exports_in_every_format(saved, tmp_path):
    times = dict.fromkeys(["startTime", "currentTime"], -850_000_000)
    game = w.game(aircraft=[w.aircraft("jet", route=[[1, 1]])], **times)
    episode = tg.record_scenario([game.current_scenario, w.run(game, 2)])
    assert "0,ReferenceTime=1943-01-25T00:53:20Z\n" in saved("a.acmi", episode).read_text()
    assert read_recording(saved("a.jsonl", episode))[-1].current_time == -849_999_998
    assert np.load(saved("a.npz", episode))["time_s"].tolist() == [0, 2]
    for suffix in ("csv", "html", "png"):
        assert saved(f"a.{suffix}", episode).stat().st_size
    game.recording_export_path = tmp_path
    game.record_step(force=True)
    assert read_recording(game.export_recording()) == [game.current_scenario]


def walked(**options):
    return tg.record(Walk(), lambda obs: [0], **options)


@pytest.mark.parametrize(
    ("name", "episodes", "options", "message"),
    [
        ("a.htm", walked, {}, "Did you mean '.html'"),
        ("a.acmi", walked, {}, "no place on a map"),
        ("a.acmi", lambda: walked(seeds=2), {}, "takes one episode, got 2"),
        ("a.html", lambda: walked(states=False), {}, "without states"),
        ("a.html", list, {}, "1 to 4 episodes, got 0"),
        ("a.csv", lambda: [*walked(), flown()], {}, "one task and size"),
        ("a.csv", lambda: walked(seeds=10**5, max_steps_in_episode=10**5), {}, "limit is 4 GiB"),
        ("a.jsonl", flown, {"origin": (151, -33)}, "latitude and a longitude"),
        ("a.gif", flown, {"fps": 0}, "fps must be"),
        (
            "a.csv",
            lambda: tg.record_scenario(w.contents(), ticks=10**6, every=1),
            {},
            "raise `every`",
        ),
        ("a.csv", lambda: tg.record_scenario(fought()[::-1]), {}, "time order"),
    ],
)
def test_what_cannot_be_written_is_refused_and_the_old_file_is_kept(
    name, episodes, options, message, saved, tmp_path
):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        saved(name, episodes(), **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_each_play_of_a_scenario_starts_afresh():
    orders = [(1, "move_aircraft('a', [[1, 1]])"), (2, "add_reference_point('p', 1, 1)")]
    contents = w.contents(aircraft=[w.aircraft("a")])
    episode = tg.record_scenario(contents, ticks=4, every=2, orders=orders)
    plays = list(zip(episode.states(), episode.states(), strict=True))
    assert all(one.document == other.document for one, other in plays)
    last = plays[-1][0].body
    assert last["aircraft"][0]["latitude"] > 0
    assert len(last["referencePoints"]) == 1
