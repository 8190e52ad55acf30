import dataclasses

import gymnasium
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

import target_gym as tg
import worlds as w
from recorded import flown, fought, rolled
from support import KEY, Walk, assert_equal, each_task
from target_gym.viewer.episode import untracked
from target_gym.viewer.fleet import Fleet
from target_gym.viewer.globe import Projection, rings
from target_gym.viewer.scene import colour_of

ABOVE, BEHIND, MAP = np.s_[110:528, 12:552], np.s_[60:306, 562:948], np.s_[40:528, 12:742]


def painted(pixels, colour):
    """The columns and rows that have exactly this colour."""
    rows, columns = np.nonzero(np.all(pixels == np.round(255 * np.array(to_rgb(colour))), axis=2))
    assert len(rows) > 10
    return columns, rows


@pytest.mark.parametrize("name", each_task("formation"))
def test_every_task_draws_a_picture_of_its_state(name):
    env, params = tg.make(name)
    first, second = (env.render(env.reset(key, params)[1], params) for key in jax.random.split(KEY))
    assert (first.shape, first.dtype) == ((540, 960, 3), np.uint8)
    assert np.any(first != second)
    painted(first[MAP], colour_of(0))


def test_wingmen_are_drawn_behind_the_lead_and_on_their_own_sides():
    env, state = flown().env, list(flown().states())[-1]
    picture = env.render(state)[ABOVE]
    lead, right, left = (np.mean(painted(picture, colour_of(n)), axis=1) for n in range(3))
    assert left[0] < lead[0] - 50 < lead[0] + 50 < right[0]
    assert min(left[1], right[1]) > lead[1] + 100


def test_a_left_bank_is_drawn_with_the_left_wing_low():
    env, state = flown().env, next(flown().states())
    picture = env.render(state.replace(lead=state.lead.replace(phi=0.6), target_altitude=0.0))
    columns, rows = painted(picture[BEHIND], colour_of(0))
    assert rows[columns.argmin()] > rows[columns.argmax()] + 10


def test_trails_go_back_to_the_last_restart_and_no_further():
    env, states, trip = rolled().env, list(rolled().states()), rolled().marks()[0].frame
    assert np.any(env.render(states[:trip]) != env.render(states[trip - 1]))
    assert_equal(env.render(states[: trip + 3]), env.render(states[trip : trip + 3]))


def test_the_errors_shown_are_those_that_the_task_observes():
    steps = rolled().steps
    fleet, observed = Fleet.of(steps.state), jax.vmap(rolled().env.tracking_errors)(steps.next_obs)
    np.testing.assert_allclose(fleet.off_slot[1:], abs(observed), atol=0.01)
    assert_equal(fleet.restarted[1:], steps.info["tripped"])
    assert fleet.restarted.any()


def test_render_refuses_a_batch_a_trace_and_another_tasks_state():
    env, state = flown().env, next(flown().states())
    with pytest.raises(ValueError, match="batch of states"):
        env.render(flown().steps.state)
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(env.render)(state)
    with pytest.raises(TypeError, match="another task"):
        env.render(Walk().reset(KEY)[1])
    assert env.render(state.replace(lead=state.lead.replace(z=np.nan))).shape == (540, 960, 3)


def test_gymnasium_draws_the_episode_so_far_and_starts_afresh():
    env, task = gymnasium.make("target_gym/formation-v2", render_mode="rgb_array_list"), flown().env
    for seed in (0, 1):
        env.reset(seed=seed)
        states = [env.unwrapped.state]
        for _ in range(2):
            env.step(np.zeros(9, np.float32))
            states.append(env.unwrapped.state)
        assert_equal(env.render()[-1], task.render(states))
    assert tg.make_gymnasium("formation").render() is None


@dataclasses.dataclass(frozen=True)
class Painted(Walk):
    def render(self, state, params=None):
        return np.full((5, 7, 3), state.time, np.uint8)


def test_every_view_shows_a_tasks_own_render(tmp_path):
    task = tg.ScaleObservations(Painted())
    vector = tg.make_vector(task, 3, render_mode="rgb_array", stride=0.0)
    parallel = tg.make_pettingzoo(task, render_mode="rgb_array")
    vector.reset(seed=0), parallel.reset(seed=0)
    vector.step(np.zeros((3, 1))), parallel.step({"agent": [0]})
    state = task.reset(KEY)[1].replace(time=1)
    others = [tg.make_marl(task).render(state), tg.make_five_value(task)[0].render(state)]
    assert_equal([*vector.render(), parallel.render(), *others], [np.ones((5, 7, 3))] * 6)
    tg.save_replay(tmp_path / "odd size.mp4", tg.record(task, lambda obs: [0]))


def test_a_task_with_no_picture_shows_its_observation():
    env, state = Walk(), Walk().reset(KEY)[1]
    left, right = (painted(env.render(state.replace(position=x)), colour_of(0)) for x in (-1, 1))
    assert left[0].max() <= right[0].min()


def test_a_map_crosses_the_date_line_and_marks_each_loss_with_its_cause():
    scene = tg.record_scenario(fought()).scene(untracked)
    assert [(mark.frame, mark.text) for mark in scene.marks] == [
        (4, "</script><b> destroyed"),
        (5, "=1+1 out of fuel"),
    ]
    assert abs(np.diff(scene.extent)) < 200
    picture = scene.draw(1)[MAP]
    blue, red = (np.mean(painted(picture, side.colour), axis=1) for side in scene.sides[:2])
    assert red[0] > blue[0] and red[1] > blue[1]  # to the south-east
    assert len(scene.moments[1].sides[1].weapons) > 0


def test_a_weapon_that_flew_between_two_frames_is_still_shown():
    scene = tg.record_scenario(fought()[::9]).scene(untracked)
    shots = scene.moments[1].sides[1].shots
    assert shots[0] == pytest.approx(scene.moments[0].units.at[1])
    assert abs(shots[1] - scene.wrecks[0].at) < 1


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_unit_at_the_antipode_or_a_name_without_glyphs_spoils_no_map():
    near = [w.aircraft(f"飛行機{n}", at=(0, n - 1)) for n in range(3)]
    game = w.game(aircraft=near, airbases=[w.airbase("far", at=(0, 180))])
    scene = tg.record_scenario([game.current_scenario]).scene(untracked)
    assert abs(np.diff(scene.extent)) < 200
    painted(scene.draw(0)[MAP], colour_of(0))


def test_blades_env_draws_its_game():
    game = w.game(aircraft=[w.aircraft("jet", route=[[1, 1]])])
    env = gymnasium.make("target_gym/BLADE-v0", game=game, render_mode="rgb_array")
    env.reset()
    first = env.render()
    env.step("move_aircraft('jet', -1, 0)")
    assert np.any(env.render() != first)
    env.reset()
    assert_equal(env.render(), first)
    assert tg.record_scenario([w.game().current_scenario]).scene(untracked).draw(0).any()


POINTS = st.tuples(st.floats(-89, 89), st.floats(-180, 180))


@given(POINTS, st.floats(1, 3000), st.floats(0, 360), st.floats(1, 500))
def test_the_projection_keeps_bearings_and_circles(centre, nm, bearing, radius):
    projection, at = Projection(*centre), nm * 1j * np.exp(-1j * np.radians(bearing))
    point = projection.to_globe(np.array(at))
    assert w.turn(w.bearing(centre, point), bearing) < 1e-6
    assert projection.to_plane(*point) == pytest.approx(at)
    middle, size = rings(np.array(at), np.array(radius))
    for on_ring in zip(
        *projection.to_globe(middle + size * np.exp(1j * np.arange(5))), strict=True
    ):
        assert w.km(point, on_ring) == pytest.approx(1.852 * radius)
