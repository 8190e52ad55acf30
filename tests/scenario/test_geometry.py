import math

import jax
import numpy as np
import pytest

import worlds
from target_gym.blade.points import to_places, to_points
from target_gym.scenario import areas, geometry
from target_gym.scenario.tables import Roster
from target_gym.scenario.windows import sweep

AWKWARD = [
    ((0, 0), (0, 180)),
    ((31, 20), (-31, -160)),
    ((90, 0), (-90, 0)),
    ((90, 30), (80, 100)),
    ((89.9999, 0), (89.9999, 180)),
    ((10, 179.9999), (10, -179.9999)),
    ((-45, 150), (-45.00001, 150)),
]


def random_pairs(count=300):
    draws = np.random.default_rng(0)
    starts = draws.uniform((-90, -180), (90, 180), (count, 2))
    ends = starts + draws.normal(size=(count, 2)) * 10 ** draws.uniform(-4, 2, (count, 1))
    ends[:, 0] = ends[:, 0].clip(-89.9, 89.9)
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def both_ends(pairs):
    return [to_places(points) for points in zip(*pairs, strict=True)]


def test_distance_and_bearing_are_the_textbooks(dtype):
    pairs = random_pairs()
    distances = jax.jit(geometry.distance)(*both_ends(pairs + AWKWARD))
    rel = 1e-6 if dtype == np.float32 else 1e-7  # the haversine itself is poor at the antipode
    assert distances == pytest.approx([worlds.km(*pair) for pair in pairs + AWKWARD], rel=rel)
    bearings = np.asarray(jax.jit(geometry.bearing)(*both_ends(pairs)))
    assert worlds.turn(bearings, [worlds.bearing(*pair) for pair in pairs]).max() < 1e-3
    assert bearings.min() >= 0 and bearings.max() < 360


def test_a_degree_of_the_equator_is_111_195_metres():
    assert geometry.distance(*both_ends([((0, 0), (0, 1))])) == pytest.approx(111.195, abs=1e-3)


def test_a_step_is_a_whole_share_of_the_way_anywhere_on_earth():
    pairs = random_pairs() + AWKWARD
    leg = jax.jit(geometry.advance)(*both_ends(pairs), np.float32(3600))
    for (start, end), moved in zip(pairs, to_points(np.asarray(leg.place)), strict=True):
        distance = worlds.km(start, end)
        step = distance / max(math.floor(0.539957 * distance), 1)
        assert worlds.km(start, moved) == pytest.approx(step, rel=1e-4), (start, end)
        assert worlds.km(moved, end) == pytest.approx(distance - step, abs=1e-3), (start, end)


@pytest.mark.parametrize(("start", "end"), [((40, 170), (41, -178)), ((89.5, 0), (89.5, 175))])
def test_ten_thousand_steps_of_a_slow_ship_drift_under_a_metre(start, end):
    first, last = both_ends([(start, end)])
    sail = jax.jit(
        lambda place: jax.lax.fori_loop(
            0, 10_000, lambda _, place: geometry.advance(place, last, np.float32(7)).place, place
        )
    )
    [reached] = to_points(np.asarray(sail(first)))
    distance = worlds.km(start, end)
    sailed = 10_000 * distance / math.floor(3600 * 0.539957 * distance / 7)
    assert worlds.km(start, reached) == pytest.approx(sailed, abs=1e-3)
    assert worlds.km(reached, end) == pytest.approx(distance - sailed, abs=1e-3)


def test_projection_goes_the_given_way():
    starts, _ = zip(*random_pairs(), strict=True)
    headings = np.linspace(0, 360, len(starts), dtype=np.float32)
    ends = to_points(np.asarray(geometry.project(to_places(starts), 9.26, headings)))
    for start, end, heading in zip(starts, ends, headings, strict=True):
        assert worlds.km(start, end) == pytest.approx(9.26, abs=1e-4)
        assert worlds.turn(worlds.bearing(start, end), heading) < 1e-3


def test_an_area_may_be_concave_and_span_the_antimeridian():
    notched = np.array([(0, 179), (0, -179), (2, -179), (1, 180), (2, 179), (2, 179)], float).T
    inside, outside = [(0.5, 180), (1.5, 179.2), (1.5, -179.2)], [(1.5, 180), (0.5, 178), (0.5, 0)]
    assert [bool(areas.contains(notched, *p)) for p in inside + outside] == [True] * 3 + [False] * 3


def test_rows_moved_to_the_back_keep_their_order():
    rows = jax.numpy.array([2, 0, 3, 1])
    moved = Roster(rows=rows, rank=rows.argsort()).to_back(jax.numpy.array([0, 0, 1, 1], bool))
    assert moved.rows.tolist() == [0, 1, 2, 3]
    moved = moved.to_back(jax.numpy.array([1, 0, 1, 0], bool))
    assert (moved.rows.tolist(), moved.rank.tolist()) == ([1, 3, 0, 2], [2, 0, 3, 1])


@pytest.mark.parametrize("is_accelerator", [False, True])
def test_a_sweep_wants_each_wanted_row_once_in_every_env(is_accelerator, as_on_accelerator):
    if is_accelerator:
        as_on_accelerator()

    def visits(wanted):
        def visit(seen, window):
            return window.write(seen, window.read(seen) + window.wanted)

        return sweep(wanted, visit, np.zeros(75, np.int32))

    wanted = np.random.default_rng(0).random((5, 75)) < 0.7
    wanted &= np.arange(75) < np.array([0, 1, 33, 65, 75])[:, None]
    assert (jax.vmap(visits)(wanted) == wanted).all()
    assert all((visits(one) == one).all() for one in wanted)


def test_a_direction_is_a_unit_vector_even_from_a_pole():
    pole, near = (geometry.from_degrees(np.array(x), np.array(0.0), "f4") for x in (90.0, 89.9))
    assert np.hypot(*geometry.direction(pole, near)) == pytest.approx(1)
    assert np.hypot(*geometry.direction(near, near)) == 0
