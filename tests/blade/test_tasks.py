"""`tg.make_scenario`, on one hand-built file: what a unit sees, may do and earns."""

import dataclasses
import json
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import target_gym as tg
import worlds
from support import assert_equal
from target_gym.blade import Game, load_arrays
from target_gym.blade.tasks.base import Turn
from target_gym.scenario import Status
from target_gym_baselines.learning.algorithms import make_trainer
from worlds import NM, airbase, aircraft, facility, patrol, ship, store, strike

KEY = jax.random.key(0)
TICKS = 10
BOX = [[1, -1], [1, 0], [2, 0], [2, -1]]
FILE = worlds.contents(
    "sam strike_rtb",
    duration=995,
    aircraft=[
        aircraft("jet", weapons=[store(rounds=3, lethality=1)], homeBaseId="field"),
        aircraft("wing", at=(0.5, -0.5), range=0, name="Two"),
        aircraft("near", "red", (0, 20 * NM), route=[[-5, 20 * NM]], heading=180, range=1),
        aircraft("far", "red", (-50 * NM, 0), route=[[5, 0]], range=1),
        aircraft("hidden", "red", (0, 70 * NM), weapons=[store(rounds=2)]),
        aircraft("airliner", "green", (10 * NM, 0)),
    ],
    ships=[ship("boat", at=(0, -1), range=5, name="Two")],
    airbases=[airbase("field", at=(0, -0.5), aircraft=[aircraft("spare", homeBaseId="field")])],
    facilities=[facility("depot", at=(-1.5, 0), range=0), facility("radar", at=(3, 3))],
    missions=[
        patrol("cap", ["wing"], BOX),
        strike("raid", [], ["depot"]),
        patrol("theirs", ["hidden"], [[0, 3], [0, 4], [1, 4]], side="red"),
    ],
)
OPTIONS = {"ticks_per_step": TICKS, "spread_nm": 0, "salvo": 2, "protect": "boat"}
ENV, PARAMS = tg.make_scenario(FILE, "blue", **OPTIONS)
SEATS = [seat.name for seat in ENV.seats]


def action(**orders):
    """For example `jet="move_090 attack_1"`."""
    return np.array(
        [
            next((i for i, c in enumerate(column.choices) if c in orders.get(seat, "").split()), 0)
            for seat in SEATS
            for column in ENV.action_columns[:2]
        ]
    )


def step(state, given):
    return ENV.step_env(KEY, state, np.asarray(given, np.int32), PARAMS)


def play(*turns, state=None):
    """The observation by name, the state and the total reward, after some legal turns."""
    obs, first = ENV.reset(KEY, PARAMS)
    state, total = state or first, 0
    for orders in turns:
        obs, state, reward, _, info = step(state, action(**orders))
        assert info["illegal_orders"] == info["refused"] == 0
        total += reward
    return named(ENV, obs), state, total


def named(env, obs):
    return dict(zip((column.name for column in env.observation_columns), obs.tolist(), strict=True))


def entity(seen, name, *fields):
    return [seen[f"{name}.{field}"] for field in fields]


def moved(state, id, to):
    place = load_arrays(worlds.contents(airbases=[airbase("x", at=to)])).state.units.place[:, 0]
    places = state.world.units.place.at[:, ENV.row(id)].set(place)
    return state.replace(world=state.world.with_units(place=places))


def test_it_commands_the_sides_ships_and_aircraft_for_the_files_duration():
    assert SEATS == ["boat", "jet", "wing", "spare"]
    assert [seat.role for seat in ENV.seats] == ["ship"] + 3 * ["aircraft"]
    assert PARAMS.max_steps_in_episode == 100
    assert ENV.action_space().counts == (4 + 12 + 2, 1 + 6) * 4


def test_a_unit_sees_what_its_side_detects_nearest_first():
    seen = play()[0]
    fields = "present", "east", "north", "hostile", "objective", "closing", "crossing"
    expected = [
        [1, 0, 10, 0, 0, 0, 0],  # the airliner
        [1, 20, 0, 1, 0, 0, 360],  # flying south, which is to the right
        [1, 0, -50, 1, 0, 360, 0],
        [1, 0, -1.5 / NM, 1, 1, 0, 0],  # the depot, which is in the briefing
        [0] * 7,
    ]
    for index, values in enumerate(expected):
        assert entity(seen, f"jet.contact_{index}", *fields) == pytest.approx(values, abs=1e-2)
    # A blind aircraft and a hangared one share the jet's picture.
    assert seen["wing.contact_0.range"] == pytest.approx(
        worlds.km((0.5, -0.5), (10 * NM, 0)) / 1.852, rel=1e-5
    )
    assert entity(seen, "spare.contact_1", "east", "north") == pytest.approx(
        [20 + 0.5 / NM, 0], 1e-5
    )
    assert entity(seen, "jet.home", "east", "north") == pytest.approx([-0.5 / NM, 0], abs=1e-2)
    assert entity(seen, "jet.own", "rounds", "reach", "fuel", "time_left") == [3, 30, 1, 1]
    assert entity(seen, "wing.mission_0", "strike", "joined") == [0, 1]
    assert entity(seen, "jet.mission_0", "strike", "joined", "north") == pytest.approx(
        [1, 0, -1.5 / NM]
    )
    assert entity(seen, "jet.friend_2", "ship", "protected") == [1, 1]


def test_what_is_not_detected_changes_nothing_but_a_full_view():
    start = play()[1]
    elsewhere = moved(moved(start, "hidden", (0, 62 * NM)), "radar", (-2, 2))
    elsewhere = elsewhere.replace(
        world=elsewhere.world.with_units(
            rounds=elsewhere.world.units.rounds.at[0, ENV.row("hidden")].set(0)
        )
    )
    assert play({}, state=elsewhere)[0] == play({})[0]
    assert play({}, state=moved(start, "hidden", (0, 58 * NM)))[0] != play({})[0]

    env, params = tg.make_scenario(FILE, full_view=True, max_contacts=4, **OPTIONS)
    seen = named(env, env.reset(KEY, params)[0])
    assert entity(seen, "jet.contact_3", "range", "threat") == pytest.approx([70, 30])
    assert "jet.contact_4.range" not in seen


def test_orders_are_the_engines_own_and_the_rest_follow_their_missions():
    game = Game(FILE, seed=0, capacities=worlds.SHARED)
    turns = {
        "": {},
        "launch_aircraft_from_airbase('field')": {"spare": "launch"},
        "handle_aircraft_attack('jet', 'near', 'dart', 2)": {"jet": "attack_1"},
        "aircraft_return_to_base('jet')": {"jet": "return"},
    }
    state = play()[1]
    for text, orders in [*turns.items(), *[("", {"jet": "return"})] * 30]:
        state = play(orders, state=state)[1]
        ours, theirs = ENV.scenario(state), worlds.run(game, TICKS, text)
        for kind in ("aircraft", "weapons"):
            assert worlds.ids(getattr(ours, kind)) == worlds.ids(getattr(theirs, kind))
            for one, other in zip(getattr(ours, kind), getattr(theirs, kind), strict=True):
                assert worlds.km(worlds.at(one), worlds.at(other)) < 0.01
        if ours.get_aircraft("jet") is None:
            break
    assert worlds.ids(ours.get_airbase("field").aircraft) == ["jet"]
    assert ours.get_aircraft("near") is None


def test_a_move_holds_its_heading_and_takes_a_unit_off_its_mission():
    seen, state, _ = play({"wing": "move_120", "boat": "move_000"}, {}, {"boat": "stop"})
    wing, boat = ENV.scenario(state).get_aircraft("wing"), ENV.scenario(state).get_ship("boat")
    assert worlds.bearing((0.5, -0.5), worlds.at(wing)) == pytest.approx(120, abs=0.01)
    assert worlds.km((0.5, -0.5), worlds.at(wing)) == pytest.approx(1.852 * 3, rel=0.01)
    assert worlds.at(boat) == pytest.approx([20 * 20 / 3600 * NM, -1], rel=0.01)
    assert (seen["wing.mission_0.joined"], seen["boat.own.speed"]) == (0, 0)
    assert not ENV.scenario(state).get_patrol_mission("cap").assigned_unit_ids


def test_an_aircraft_flies_a_mission_that_it_joins_even_one_that_had_ended():
    seen, state, reward = play({}, {"jet": "join_0"}, {"jet": "join_0"}, *[{}] * 80)
    assert state.world.units.status[ENV.row("depot")] == Status.DESTROYED
    assert (reward, seen["jet.own.returning"], seen["jet.objective.present"]) == (1 + 5, 1, 0)
    assert seen["jet.mission_1.present"] == 0  # with no target left, the strike is closed

    seen, state, _ = play({"jet": "join_1"}, {})
    latitude, longitude = ENV.scenario(state).get_aircraft("jet").route[0]
    assert 1 < latitude < 2 and -1 < longitude < 0
    assert [seen[f"jet.mission_{n}.joined"] for n in (0, 1)] in ([0, 1], [1, 0])
    saved = Game(json.dumps(ENV.export(state))).current_scenario
    assert ["jet"] in [list(mission.assigned_unit_ids) for mission in saved.missions]


def test_joining_its_own_mission_again_changes_nothing_unless_it_was_going_home():
    start = play({})[1]
    assert_equal(play({"wing": "join_0"}, state=start)[1], play({}, state=start)[1])
    homing = start.world.with_units(
        returning=start.world.units.returning.at[ENV.row("wing")].set(True)
    )
    seen = play({"wing": "join_0"}, state=start.replace(world=homing))[0]
    assert (seen["wing.own.returning"], seen["wing.mission_0.joined"]) == (0, 1)


def test_a_strike_on_a_moving_target_is_open_only_while_it_is_seen_and_has_room_for_a_long_chase():
    jet = aircraft("jet", speed=600, range=40, weapons=[store(rounds=2)], fuelRate=0)
    prey = aircraft("prey", "red", (0, 35 * NM), speed=400, route=[[30, 35 * NM]], fuelRate=0)
    scout = aircraft("scout", at=(4, 0), range=100)
    file = worlds.contents("", aircraft=[jet, prey, scout], missions=[strike("hunt", [], ["prey"])])
    env, params = tg.make_scenario(file, units="jet", spread_nm=0)
    obs, state = env.reset(KEY, params)
    offered, route_lengths = [], []
    for order in [0] * 60 + [16] + [0] * 60:
        offered.append(named(env, obs)["jet.can.join_0"])
        assert offered[-1] == named(env, obs)["jet.contact_0.present"]
        obs, state, _, _, info = env.step_env(KEY, state, np.array([order, 0]), params)
        assert info["refused"] == info["illegal_orders"] == 0
        route_lengths.append(state.world.routes.length[env.row("jet")])
    assert 0 in offered[:60] and max(route_lengths) > 20


def test_only_what_can_be_carried_out_is_allowed():
    seen = play()[0]

    def allowed(seat):
        legal = (name for name, value in seen.items() if name.startswith(f"{seat}.can.") and value)
        return {name.rpartition(".")[2] for name in legal} - {"continue", "hold"}

    moves = {"stop", *(f"move_{heading:03}" for heading in range(0, 360, 30))}
    assert allowed("spare") == {"launch"}
    assert allowed("boat") == moves
    assert allowed("wing") == moves | {"return", "join_0"}  # unarmed, so not the strike
    assert allowed("jet") == moves | {"return", "join_0", "join_1", "attack_1"}


def test_an_order_is_accepted_exactly_when_its_mask_allows_it_and_else_changes_nothing():
    draws, space = np.random.default_rng(0), ENV.action_space()
    firsts = np.cumsum([0, *space.counts[:-1]])
    obs, state = ENV.reset(KEY, PARAMS)
    refused = 0
    for _ in range(150):
        given = draws.integers(-2, np.array(space.counts) + 2)
        in_range = (given >= 0) & (given < space.counts)
        legal = in_range & np.array(ENV.action_mask(obs))[firsts + np.where(in_range, given, 0)]
        *result, info = step(state, given)
        assert info["illegal_orders"] == np.sum(~legal)
        assert_equal(result, list(step(state, given * legal)[:4]))
        obs, state = result[:2]
        assert np.isfinite(obs).all() and info["refused"] == 0
        refused += info["illegal_orders"]
    assert refused > 100 and state.world.events.launches.any()


def test_a_salvo_is_seen_in_flight_and_a_kill_is_paid_once():
    seen, state, reward = play({"jet": "attack_1"})
    assert (seen["jet.own.rounds"], seen["jet.contact_1.targeted"], reward) == (1, 2, 0)
    assert play(*[{}] * 8, state=state)[2] == 1


def test_an_aircraft_sees_the_nearest_missile_coming():
    sam = facility("sam", at=(0, 0.4), weapons=[store(rounds=3)])
    shots = [
        worlds.weapon(id, "red", at, "jet")
        for id, at in {"a": (0, 9 * NM), "b": (-4 * NM, 0), "unseen": (0, 2)}.items()
    ]
    file = worlds.contents(aircraft=[aircraft("jet")], facilities=[sam], weapons=shots)
    env, params = tg.make_scenario(file, spread_nm=0)
    seen = named(env, env.reset(KEY, params)[0])
    assert seen["jet.own.inbound"] == 2
    assert entity(seen, "jet.missile", "east", "north") == pytest.approx([0, -4], abs=1e-3)


@pytest.mark.parametrize(
    ("lost", "reward", "over"),
    [
        ("airliner", 0, False),
        ("near far", 2, False),
        ("jet spare", -2, False),
        ("depot", 6, True),
        ("boat", -6, True),
    ],
)
def test_the_default_reward_and_ending(lost, reward, over):
    before, briefing = play()[1].world, ENV.setup.briefing
    rows = np.array([ENV.row(id) for id in lost.split()])
    after = before.with_units(status=before.units.status.at[rows].set(Status.DESTROYED))
    masks = briefing.own[0], PARAMS.world.side == 1, briefing.objective[0], briefing.protected[0]
    turn = Turn(before, after, *masks, ENV.row)
    assert (ENV.score(turn, PARAMS), ENV.is_over(turn, PARAMS)) == (reward, over)
    in_flight = after.replace(missiles=after.missiles.replace(used=1))
    assert not ENV.is_over(turn._replace(after=in_flight), PARAMS)


def test_starts_fill_a_disc_and_leave_bases_alone():
    params = PARAMS.replace(spread_nm=8)
    starts = jax.vmap(ENV.start, (0, None))(jax.random.split(KEY, 400), params).world.units.place
    home = ENV.setup.arrays.state.units.place
    nm = np.linalg.norm((starts - home)[:, :3], axis=1) * 6371 / 1.852
    assert nm[:, ENV.row("jet")].max() < 8.001
    assert np.mean(nm[:, ENV.row("jet")] < 4) == pytest.approx(1 / 4, abs=0.07)
    assert not nm[:, [ENV.row("field"), ENV.row("depot")]].any()


def test_one_file_is_one_task_by_path_contents_id_or_name(tmp_path):
    (path := tmp_path / "file.json").write_text(json.dumps(FILE))
    assert tg.make_scenario(str(path), "blue", **OPTIONS)[0] == ENV
    assert hash(tg.make_scenario(path, **OPTIONS)[0]) == hash(ENV)
    wider, _ = tg.make_scenario(FILE, **OPTIONS | {"spread_nm": 9})
    assert (wider.default_params.spread_nm, ENV.default_params.spread_nm) == (9, 0)
    assert make_trainer(ENV, "mappo", {}).settings.horizon == 100
    env, _ = tg.make_scenario(FILE, "RED", units=["far", "near"])
    assert [seat.name for seat in env.seats] == ["far", "near"]


def test_envs_are_equal_only_if_their_defaults_are():
    @partial(jax.jit, static_argnums=0)
    def get_defaults(env):
        return env.default_params.kill_reward, env.default_params.world.speed.max()

    def make_env(**overrides):
        return tg.make_scenario(FILE, **overrides)[0]

    faster = PARAMS.world.replace(speed=2 * PARAMS.world.speed)
    envs = [make_env(kill_reward=value) for value in (1, 10, jnp.array(3.0))]
    envs.append(make_env(world=faster))
    assert [get_defaults(env) for env in envs] == [(1, 360), (10, 360), (3, 360), (1, 720)]
    assert len(set(map(repr, envs))) == 4
    assert envs[1:] == [make_env(kill_reward=10.0), make_env(kill_reward=3), make_env(world=faster)]
    swept_env, swept_params = tg.make_scenario(FILE, kill_reward=np.arange(3.0))
    assert swept_env == envs[0] == make_env() and swept_params.kill_reward.shape == (3,)


@pytest.mark.parametrize("option", ["reward", "terminated"])
def test_new_env_uses_the_current_values_of_a_users_function(option):
    @dataclasses.dataclass
    class Constant:  # mutable, and so not hashable
        value: float

        def __call__(self, turn, params):
            return self.value

    @partial(jax.jit, static_argnums=0)
    def evaluate(env):
        return (env.score if option == "reward" else env.is_over)(None, None)

    function = Constant(0)
    assert evaluate(tg.make_scenario(FILE, **{option: function})[0]) == 0
    function.value = 1
    assert evaluate(tg.make_scenario(FILE, **{option: function})[0]) == 1


def test_info_counts_ended_missions_by_reason():
    info = step(play()[1], action())[4]
    assert (info["missions_ended_no_attacker"], info["missions_ended_no_target"]) == (1, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"side": "bleu"}, r"no side called 'bleu'.*'blue' \(BLUE\), 'red' \(RED\), 'green'"),
        ({"units": ["near"]}, r"no aircraft or ship of 'BLUE' called 'near'.*'boat'.*'spare'"),
        ({"units": "field"}, "no aircraft or ship of 'BLUE' called 'field'"),
        ({"units": ["Two"]}, r"More than one .* named 'Two'.*'boat' \(Two\), 'wing' \(Two\)"),
        ({"units": ["jet", "jet"]}, "given twice"),
        ({"units": []}, "no aircraft or ship of 'BLUE' to command"),
        ({"units": [3]}, "ids or names"),
        ({"objectives": ["boat"]}, "no unit of another side called 'boat'.*'depot'"),
        ({"protect": ["depot"]}, "no unit of 'BLUE' called 'depot'.*'field'"),
        ({"ticks_per_step": 0}, "ticks_per_step must be"),
        ({"full_view": "no"}, "True or False"),
        ({"spread": 1}, "Did you mean 'spread_nm'"),
        ({"spread_nm": -1}, "at least 0"),
        ({"world": 3}, "must be the engine's Params"),
        ({"reward": 1.0}, "function of"),
    ],
)
def test_a_wrong_name_or_option_is_an_error_that_says_what_there_is(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tg.make_scenario(FILE, **options)


def test_a_reward_must_be_one_number_and_params_must_be_for_this_file():
    env, params = tg.make_scenario(FILE, reward=lambda turn, params: turn.lost, **OPTIONS)
    with pytest.raises(ValueError, match=r"`reward` must give one value, got shape \(16,\)"):
        env.step_env(KEY, play()[1], jnp.asarray(action()), params)
    with pytest.raises(ValueError, match="for another scenario or size"):
        tg.make("air_battle")[0].reset(KEY, tg.make("air_battle", team_size=2)[1])


@pytest.mark.reference
def test_every_side_of_every_public_file_is_a_task(reference):
    made = 0
    for path in sorted(reference.glob("scenario/public/*.json*")):
        for side in Game(path).current_scenario.sides:
            try:
                env, params = tg.make_scenario(path, side.id)
            except ValueError as error:
                assert "to command" in str(error)
                continue
            obs, _ = jax.eval_shape(env.reset, KEY, params)
            assert obs.shape == env.observation_space().shape
            made += 1
    assert made
