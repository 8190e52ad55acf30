"""Nothing that a side has not detected reaches its observation or its action mask."""

import jax
import numpy as np
import pytest

import target_gym as tg
import worlds
from support import KEY
from target_gym.blade.points import to_places
from target_gym.scenario import Status
from worlds import NM, airbase, aircraft, ship, store, strike

pytestmark = pytest.mark.slow

HIDDEN_IDS = ["cruiser", "bandit", "tender"]
FILE = worlds.contents(
    "attack chase strike_rtb",
    aircraft=[
        aircraft("bomber", range=20, weapons=[store(lethality=1)], homeBaseId="field"),
        aircraft("escort", at=(0.1, 0), range=20, weapons=[store(rounds=50, lethality=1)]),
        aircraft("fighter", at=(0, 0.1), range=20, weapons=[store()], targetId="bandit"),
        aircraft("guest", at=(0, -0.1), range=20, homeBaseId="tender", rtb=True),
        aircraft("bandit", "red", (3, 3), route=[[5, 5]], range=0),
    ],
    ships=[
        ship("cruiser", "red", (-3, 3), route=[[-5, 5]]),
        ship("corvette", "red", (-15 * NM, 0)),
        ship("tender", "green", (3, -3)),
    ],
    airbases=[airbase("field", at=(0, -1))],
    missions=[
        strike("raid", ["bomber"], ["cruiser"]),
        strike("sweep", ["escort"], ["cruiser", "corvette"]),
    ],
)
ENV, PARAMS = tg.make_scenario(FILE, spread_nm=0, ticks_per_step=10)


def set_unit(state, id, position, status=Status.ACTIVE, heading=0):
    units, row = state.world.units, ENV.row(id)
    world = state.world.with_units(
        place=units.place.at[:, row].set(to_places([position])[:, 0]),
        status=units.status.at[row].set(status),
        heading=units.heading.at[row].set(heading),
    )
    return state.replace(world=world)


def run_steps(state, step_count):
    """Return the final state and the last step's `info`, with no orders."""
    for _ in range(step_count):
        _, state, _, _, info = ENV.step_env(KEY, state, np.zeros(8, np.int32), PARAMS)
    return state, info


@pytest.mark.parametrize("seed", range(8))
def test_hidden_state_does_not_change_observations(seed):
    rng = np.random.default_rng(seed)
    obs, state = ENV.reset(KEY, PARAMS)
    changed, counts = state, ENV.action_space().counts
    for _ in range(10):
        for id in HIDDEN_IDS:
            position = rng.uniform(2, 4, 2) * rng.choice([-1, 1], 2)
            status = rng.choice([Status.ACTIVE, Status.ACTIVE, Status.DESTROYED])
            changed = set_unit(changed, id, position, status, rng.uniform(0, 360))
        masks = np.split(np.asarray(ENV.action_mask(obs)), np.cumsum(counts)[:-1])
        action = np.int32([rng.choice(np.flatnonzero(m)) * (rng.random() < 0.15) for m in masks])
        obs, state, *_ = ENV.step_env(KEY, state, action, PARAMS)
        actual, changed, *_ = ENV.step_env(KEY, changed, action, PARAMS)
        np.testing.assert_array_equal(actual, obs)  # which includes the action mask


def test_strike_takes_detected_targets_and_waits_for_the_rest():
    state, _ = run_steps(ENV.reset(KEY, PARAMS)[1], 5)
    scenario = ENV.scenario(state)
    assert scenario.get_ship("corvette") is None
    assert worlds.ids(scenario.missions) == ["raid", "sweep"]
    assert not scenario.get_aircraft("bomber").route
    assert scenario.get_aircraft("guest").home_base_id == "field"

    state, _ = run_steps(set_unit(state, "cruiser", (10 * NM, 0)), 1)
    assert ENV.scenario(state).get_aircraft("bomber").get_total_weapon_quantity() < 10
    state, _ = run_steps(set_unit(state, "cruiser", (10 * NM, 0), Status.DESTROYED), 1)
    assert not ENV.scenario(state).missions and ENV.scenario(state).get_aircraft("bomber").rtb


def test_chase_and_return_follow_detected_units():
    state = set_unit(ENV.reset(KEY, PARAMS)[1], "bandit", (0, 0.4))
    scenario = ENV.scenario(run_steps(set_unit(state, "tender", (0.2, -0.2)), 1)[0])
    fighter, guest = scenario.get_aircraft("fighter"), scenario.get_aircraft("guest")
    assert fighter.target_id == "bandit" and fighter.route
    assert guest.route == [pytest.approx([0.2, -0.2])]


def test_strike_on_a_weapon_is_also_limited_by_detection():
    shot = worlds.weapon("shot", "red", (2, 2), "jet")
    missions = [strike("intercept", ["jet"], ["shot"])]
    file = worlds.contents(aircraft=[aircraft("jet")], weapons=[shot], missions=missions)
    env, params = tg.make_scenario(file)
    state = jax.eval_shape(env.start, KEY, params)
    outcome = jax.eval_shape(env.advance, KEY, state, np.zeros(2, np.int32), params)
    assert outcome.state.lost_targets.shape == (1, state.world.capacities.units)
