"""What must hold in any scenario, on seeded random ones with random orders."""

import json

import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import worlds
from target_gym.blade import Game
from target_gym.scenario import Fate, Status
from target_gym.scenario.geometry import to_degrees
from target_gym.scenario.state import GONE
from worlds import FLAGS, SHARED, contents

CENTRES = [(0, 0), (45, 180), (89.85, 0), (-60, -120)]
TICKS = 100


def random_world(draws):
    """A crowded scenario, and a function that makes an order for it."""
    centre = CENTRES[draws.integers(len(CENTRES))]

    def choose(options):
        return options[draws.integers(len(options))]

    def point():
        return (centre + draws.uniform(-0.15, 0.15, 2)).tolist()

    def side():
        return choose(["blue", "red", "blue", "red", "green"])

    def stores():
        return [
            worlds.store(
                f"s{n}",
                rounds=int(draws.integers(8)),
                reach=draws.uniform(2, 25),
                speed=choose([600, 1800, 4000]),
                lethality=choose([0, 0.2, 1]),
            )
            for n in range(draws.integers(4))
        ]

    def mover(make, id, speeds, **fields):
        route = [point() for _ in range(draws.integers(3))]
        fields |= {"route": route, "weapons": stores(), "currentFuel": draws.uniform(20, 400)}
        return make(id, side(), point(), choose(speeds), **fields)

    jets = [mover(worlds.aircraft, f"a{n}", [0, 400, 2600]) for n in range(8)]
    names = [f"a{n}" for n in range(8)] + ["s0", "s1", "f0", "f1", "b0"]

    def some():
        return [choose(names) for _ in range(draws.integers(4))]

    def order():
        jet, other = choose(names[:8]), choose([*names, f"weapon-{draws.integers(1, 40)}"])
        return choose(
            [
                f"move_aircraft({jet!r}, {[point(), point()]})",
                f"move_ship('s0', {point()})",
                f"handle_aircraft_attack({jet!r}, {other!r})",
                f"handle_ship_attack('s1', {other!r}, 's0', 2)",
                f"aircraft_return_to_base({jet!r})",
                f"land_aircraft({jet!r})",
                "launch_aircraft_from_airbase('b0')",
                "launch_aircraft_from_ship('s0')",
                f"update_strike_mission('s', '', {some()}, {[other]})",
            ]
        )

    file = contents(
        " ".join(flag for flag in FLAGS if draws.random() < 0.75),
        aircraft=jets[:6],
        ships=[mover(worlds.ship, f"s{n}", [30], aircraft=jets[6:7] * (1 - n)) for n in range(2)],
        facilities=[worlds.facility(f"f{n}", side(), point(), weapons=stores()) for n in range(2)],
        airbases=[worlds.airbase("b0", side(), point(), aircraft=jets[7:])],
        missions=[
            worlds.patrol("p", some(), [point() for _ in range(4)]),
            worlds.strike("s", some(), some()),
        ],
    )
    return file, order


def moved_km(before, after):
    starts, ends = (np.transpose(to_degrees(place.astype(float))) for place in (before, after))
    return np.array([worlds.km(*pair) for pair in zip(starts, ends, strict=True)])


def check_tick(old, new, params, loaded_rounds):
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(new))

    # Nothing jumps: a step is under twice the speed, or is the last half kilometre to a waypoint.
    flew = old.units.active & new.units.active
    most_km = np.maximum(2 * params.speed * 1.852 / 3600, 0.5)
    assert (moved_km(old.units.place, new.units.place)[flew] <= most_km[flew] + 1e-6).all()
    same = old.weapons.flying & new.weapons.flying
    assert (old.weapons.number[same] == new.weapons.number[same]).all()
    steps = moved_km(old.weapons.place[:, same], new.weapons.place[:, same])
    assert (steps <= 2 * new.weapons.round.speed[same] * 1.852 / 3600 + 1e-6).all()

    # Rounds are conserved: each is in a store, in the air, or has one recorded end.
    assert (new.units.rounds >= 0).all()
    assert (new.units.rounds.sum(axis=0) + new.events.launches == loaded_rounds).all()
    in_flight = new.weapons.flying.sum()
    assert new.launched == new.events.launches.sum() == in_flight + new.events.weapons_ended.sum()
    assert in_flight == new.missiles.used + new.interceptors.used
    assert new.events.kills.sum() == (new.units.status == Status.DESTROYED).sum()

    # A reused slot inherits nothing: a weapon is fresh, and keeps the target that it was fired at.
    fresh = new.weapons.flying & ~same
    assert (new.weapons.number[fresh] >= old.launched).all()
    assert (new.weapons.burn_s[fresh] == 1).all()
    kept = new.weapons.target[same]
    assert ((kept == old.weapons.target[same]) | (kept == GONE)).all()
    for named in (new.weapons.target[new.weapons.flying], new.units.target, new.missions.targets):
        slots = named[named >= SHARED.units] - SHARED.units
        assert (new.weapons.fate[slots] == Fate.FLYING).all()


@given(st.integers(0, 2**32 - 1))
def test_nothing_jumps_rounds_are_conserved_and_slots_inherit_nothing(seed):
    draws = np.random.default_rng(seed)
    file, order = random_world(draws)
    game = Game(file, seed=seed, capacities=SHARED)
    params, loaded_rounds = game._loaded.params, game._loaded.state.units.rounds.sum(axis=0)
    for _ in range(TICKS):
        if draws.random() < 0.3:
            game._apply(order())
        old = game._simulation.state
        game.step()
        check_tick(old, game._simulation.state, params, loaded_rounds)
    exported = game.export_scenario()
    assert Game(json.dumps(exported, allow_nan=False)).export_scenario() == exported
