"""The replay page, in a real browser with no network."""

import shutil

import jax
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import target_gym as tg
from recorded import NASTY, flown, fought, rolled
from support import KEY, Doors, Walk
from target_gym.core.rollout import Step
from target_gym.viewer.task_episode import TaskEpisode
from target_gym_baselines.teams import random_policy

pytestmark = [pytest.mark.slow, pytest.mark.browser]

TRACE = """([view, name]) => {
  const { x, y, z } = document.querySelectorAll(".view")[view].data.find((t) => t.name === name);
  return [x, y, z].filter(Boolean).map((values) => [...values]);
}"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--enable-unsafe-swiftshader"]
        )


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page of some episodes. Any error, or any request for more, fails the test."""
    page, faults, path = browser.new_context(offline=True).new_page(), [], tmp_path / "a.html"
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:")) or faults.append(r.url))

    def open_page(*episodes):
        tg.save_replay(path, *episodes)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-frame='0']")
        return page

    yield open_page
    page.context.close()
    assert faults == []


def scrub(page, frame):
    page.fill("#scrub", str(frame))
    page.wait_for_selector(f"body[data-frame='{frame}']")


def test_scrubbing_moves_each_policys_aircraft_to_where_they_were(opened):
    page = opened(flown(), rolled())
    looks = [page.locator(".view").first.screenshot()]
    for frame in (8, 50):
        scrub(page, frame)
        looks.append(page.locator(".view").first.screenshot())
        for view, episode in enumerate([flown(), rolled()]):
            wingmen = list(episode.states())[frame].wingmen
            drawn = np.mean(page.evaluate(TRACE, [view, "wingman_1"]), axis=1)
            assert np.linalg.norm(drawn - np.array(wingmen.position)[:, 1]) < 25
    assert len(set(looks)) == 3

    scrub(page, 8)
    x, y, z = np.array(page.evaluate(TRACE, [1, "lead"]))
    heading = list(rolled().states())[8].lead.psi
    to_the_left = y * np.cos(heading) - x * np.sin(heading)
    assert z[to_the_left.argmax()] < z[to_the_left.argmin()]

    page.get_by_label("whole flight").check()
    page.get_by_label("same scales").uncheck()
    page.get_by_role("button", name="trip").first.click()
    expect(page.locator("#clock")).to_have_text(f"{rolled().marks()[0].frame} s / 60 s")
    titles = page.locator("section").first.locator("h3").all_inner_texts()
    assert titles[2:] == ["Cost of each step", "Action: power", "Action: stick", "Action: aileron"]


def test_a_map_plays_and_pauses_and_its_names_stay_text(opened):
    page = opened(tg.record_scenario(fought(), label=NASTY[0]))
    assert page.locator("h1").text_content() == "".join(NASTY)
    assert page.locator("h2").text_content() == NASTY[0]
    names = {text.strip() for text in page.locator(".view text").all_text_contents()}
    assert {NASTY[0], NASTY[1], "a,b c"} <= names
    assert page.locator("b, a").count() == 0

    start = page.evaluate(TRACE, [0, "units"])
    scrub(page, 2)
    moved = np.hypot(*(np.array(page.evaluate(TRACE, [0, "units"])) - start))
    assert moved[:3] == pytest.approx([0, 0, 2], abs=0.03)  # 20 s at 360 knots
    page.get_by_role("button", name="Play").click()
    page.wait_for_selector("body[data-frame='3']")
    page.get_by_role("button", name="Pause").click()
    paused = page.input_value("#scrub")
    page.keyboard.press("ArrowLeft")
    assert int(page.input_value("#scrub")) == int(paused) - 1
    page.get_by_role("button", name=f"{NASTY[1]} out of fuel").click()
    page.wait_for_selector("body[data-frame='5']")
    assert len(page.evaluate(TRACE, [0, "units"])[0]) == 2
    page.keyboard.press("Space")
    page.wait_for_selector("body[data-frame='9']")


def test_a_zoom_outlasts_a_scrub_and_a_resize_loses_no_scale(opened):
    page = opened(flown())
    distance = (
        "Math.hypot(...Object.values(document.querySelector('.view').layout.scene.camera.eye))"
    )
    first = page.evaluate(distance)
    page.locator(".view").hover()
    page.mouse.wheel(0, -500)
    page.wait_for_function(f"{distance} < 0.95 * {first}")
    scrub(page, 9)
    assert page.evaluate(distance) < 0.95 * first

    page = opened(tg.record_scenario(fought()))
    plot = "document.querySelector('.view').layout"
    page.wait_for_function(f"{plot}.width > 500")
    first = page.evaluate(f"{plot}.xaxis.range")
    for width, test in ((400, "< 400"), (1280, "> 500")):
        page.set_viewport_size({"width": width, "height": 720})
        page.wait_for_function(f"{plot}.width {test}")
    assert page.evaluate(f"{plot}.xaxis.range") == pytest.approx(first)


def test_a_task_of_your_own_gets_its_charts(opened):
    doors = Doors(rivals=True)
    page = opened(tg.record(Walk(), lambda obs: [0]), tg.record(doors, random_policy(doors)))
    scrub(page, 2)
    assert page.locator("h3").all_inner_texts() == [
        *("Observations", "Cost of each step", "Action: push"),
        *("Observations", "Return so far", "Action: door", "Action: bell"),
    ]


def test_a_scenario_task_shows_its_orders_and_the_ranges_in_play(opened):
    env, params = tg.make("strike")
    params = params.replace(
        world=params.world.replace(detection_nm=1.1 * params.world.detection_nm)
    )
    [episode] = tg.record(env, tg.make_expert("strike"), params=params)
    page = opened(episode)
    scrub(page, episode.frames - 1)
    expect(page.get_by_text("Action: order")).to_be_visible()
    counts = episode.outcome()
    assert page.locator(".marks button").count() == counts["kills"] + counts["losses"] > 0
    scene = episode.empty_scene()
    scene.add(next(episode.states()))
    assert scene.moments[0].sides[1].surface_radii[0] == pytest.approx(
        params.world.detection_nm[env.row("sam-1")], 0.01
    )


def test_the_empire_games_board_shows_each_stack(opened):
    env, params = tg.make("civ")
    obs, states = jax.device_get(jax.vmap(env.reset)(jax.random.split(KEY)))
    zeros, states = np.zeros(1), states.replace(time=np.arange(2))
    info = dict.fromkeys(env.counted_names, zeros)
    steps = Step(states, obs[:1], np.zeros((1, env.num_actions)), *[zeros] * 3, obs[1:], info)
    page = opened(TaskEpisode(env, params, steps))
    scrub(page, 1)
    x, y = page.evaluate(TRACE, [0, "units"])
    assert (x[0], -y[0]) == env.sizes.grid.xy(states.world.own.units.place[1, 0])
