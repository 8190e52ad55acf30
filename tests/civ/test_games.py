"""Whole games, at random and by the script. Set `TARGET_GYM_GAMES` to play more of them."""

import os
from collections import Counter
from functools import cache

import jax
import numpy as np
import pytest

import target_gym as tg
from invariants import check_fields, check_world, renumber_foreign_units, with_the_unseen_changed
from support import assert_equal
from target_gym.civ.keys import TREATY_KEYS
from target_gym.civ.minigames import MINI_GAMES
from target_gym.civ.ruleset import ITEMS, UNITS, Relation
from target_gym.core.batching import rows_of

pytestmark = pytest.mark.slow

GAMES = int(os.environ.get("TARGET_GYM_GAMES", "8"))
SELDOM_WON = ("development_build_city", "battle_ancient_era", "battle_medieval")
CHECKED_EVERY = 10  # turns


class Table:
    """A batch of games, stepped from Python."""

    def __init__(self, name, count, **sizes):
        sizes["pool_size"], self.count = max(count, 16), count
        env, self.params = self.env, _ = tg.make(name, **sizes)
        self.space, expert = env.action_space(), tg.make_expert(name, **sizes)
        self.reset = jax.jit(jax.vmap(env.reset, (0, None)))
        self.step = jax.jit(jax.vmap(env.step_env, (0, 0, 0, None)))
        self.look = jax.jit(jax.vmap(lambda state: env.get_obs(state, self.params)))
        self.scripted = jax.jit(jax.vmap(lambda obs: expert.act(expert.init_state, obs)[0]))
        self.sampled = jax.jit(jax.vmap(self.space.sample))

    def keys(self, seed, turn):
        return jax.random.split(jax.random.fold_in(jax.random.key(seed), turn), self.count)


table = cache(Table)


def mini_table():
    """The games differ only in their params and rounds, so one compiled env plays them all."""
    return table("battle_ancient_era", GAMES, rounds=3)


@cache
def played(policy, count=GAMES, **sizes):
    """Each game's last `info`, and the positions checked. The opponents have their full skill."""
    games, rng = table("civ", count, **sizes), np.random.default_rng(0)
    params, last, is_over = games.params.replace(skill=1.0), None, np.zeros(count, bool)
    (obs, state), met = games.reset(games.keys(0, 0), params), Counter()
    for turn in range(1, params.last_turn + 1):
        keys, mask = games.keys(0, turn), games.env.action_mask(obs)
        action = POLICIES[policy](games, rng, games.keys(1, turn), obs, mask)
        if turn % CHECKED_EVERY == 0:
            check_mask(games, rng, keys, state, np.array(action), np.asarray(mask), params)
            check_step_hides_numbering(games, turn, keys, state, action, params)
            met += check_position(games, rng, obs, jax.device_get(state))
        obs, state, _, terminated, info = games.step(keys, state, action, params)
        assert not info["illegal"].any()
        if policy == "wayward" and turn % CHECKED_EVERY == 5:
            state = with_a_gift(rng, jax.tree.map(np.array, state))
            obs = games.look(state)
        last = jax.tree.map(
            lambda old, new, done=is_over: np.where(done, old, new), last or info, info
        )
        is_over = is_over | np.asarray(terminated)
    return last, met


def wayward(games, rng, keys, obs, mask):
    """The script with some random orders, and a taste for treaties."""
    names = np.array([column.name for column in games.env.action_columns])
    is_talk, counts = np.char.startswith(names, "dipl"), np.array(games.space.counts)
    chances = np.select([is_talk, np.char.startswith(names, "unit")], [0.5, 0.15], 0.03)
    is_random = rng.random((games.count, len(names))) < chances
    action = np.where(is_random, games.sampled(keys, mask), games.scripted(obs))
    accept = TREATY_KEYS.row("accept_treaty_them")
    can_accept = is_talk & np.asarray(mask)[:, np.cumsum(counts) - counts + accept * is_talk]
    action = np.where(can_accept & (rng.random(action.shape) < 0.5), accept, action)
    stop = TREATY_KEYS.row("stop_negotiation_them")
    return np.where(can_accept & (rng.random(action.shape) < 0.2), stop, action).astype(np.int32)


def with_a_gift(rng, state):
    """Units of any types appear in seat 0's cities, since few games would research them all."""
    own = state.world.own
    for game, cities in enumerate(own.cities.exists):
        for slot in np.flatnonzero(~own.units.exists[game])[: 4 * cities.any()]:
            kind = rng.choice(np.flatnonzero(~UNITS["leader"]))
            place = rng.choice(own.cities.place[game, cities])
            given = {"id": rows_of(own, game).new_ids(0), "place": place, "kind": kind, "home": -1}
            for name, column in vars(own.units).items():
                column[game, slot] = (given | {"hp": UNITS["hp"][kind]}).get(name, 0)
            own.ids_used[game] += 1
    return state


POLICIES = {
    "random": lambda games, rng, keys, obs, mask: games.sampled(keys, mask),
    "script": lambda games, rng, keys, obs, mask: games.scripted(obs),
    "wayward": wayward,
}


def check_mask(games, rng, keys, state, action, mask, params):
    """One actor is given any key. A masked one is reported, and is the same as "nothing"."""
    counts, rows, sizes = np.array(games.space.counts), np.arange(games.count), games.env.sizes
    firsts, units = np.cumsum(counts) - counts, sizes.cities + np.arange(3)
    others = range(sizes.cities + sizes.units, len(counts) - sizes.units)
    actor = rng.choice([0, 1, *units, *others], games.count)
    choice, idle = rng.integers(counts[actor]), action.copy()
    is_legal = mask[rows, firsts[actor] + choice]
    action[rows, actor], idle[rows, actor] = choice, np.where(is_legal, choice, counts[actor] - 1)
    (_, tried, *_, info), (_, expected, *_) = (
        games.step(keys, state, x, params) for x in (action, idle)
    )
    assert_equal(info["illegal"], ~is_legal)
    assert_equal(tried, expected)


def check_step_hides_numbering(games, seed, keys, state, action, params):
    """The opponents idle, since their random draws are by slot."""
    world = renumber_foreign_units(np.random.default_rng(seed), state.world)
    actual, expected = (
        games.step(keys, x, action, params.replace(skill=0.0))[0]
        for x in (state.replace(world=world), state)
    )
    assert_equal(actual, expected)


def check_position(games, rng, obs, state):
    """Also counts the games in which some of the rarer things are so."""
    world, view = state.world, jax.device_get(jax.vmap(games.env.fields)(obs))
    for game in range(games.count):
        check_world(rows_of(world, game))
    check_fields(view, world.grid)
    disguised = with_the_unseen_changed(rng, world, view["player"]["embassy_txt"][:, 1:] % 2 == 1)
    assert_equal(games.look(state.replace(world=disguised)), obs)

    units, ties = world.own.units, world.own.ties
    kinds = {x: units.exists & UNITS[x][units.kind] for x in ("is_ship", "is_air", "diplomat")}
    found = kinds | {"cargo": units.exists & units.is_cargo, "embassy": ties.has_embassy}
    found |= {x.name: ties.relation == x for x in Relation}
    return Counter({name: int(x.any(-1).sum()) for name, x in found.items()})


def test_overflow_omits_the_opponents_full_table():
    games = table("civ", GAMES)
    params = games.params.replace(skill=1.0)
    obs, state = games.reset(games.keys(0, 0), params)
    for turn in range(1, 5):
        obs, state, *_ = games.step(games.keys(0, turn), state, games.scripted(obs), params)

    def get_overflow(player_index):
        """With that player's unit table full, and a unit paid for in each of its cities."""
        world = jax.tree.map(np.array, state.world)
        nation = world.others if player_index else world.own
        assert nation.cities.exists.any(-1).all()
        units, is_free = nation.units, ~nation.units.exists
        units.place[:] = nation.cities.place[..., :1]
        units.kind[:], units.hp[:], units.home[:] = UNITS.row("Explorer"), 10, -1
        units.id[is_free] = 10_000 + np.arange(is_free.sum())
        nation.cities.item[:], nation.cities.shields[:] = ITEMS.row("Warriors"), 10
        idle = np.tile(np.int32(games.space.counts) - 1, (GAMES, 1))
        arguments = state.replace(world=world), idle, params.replace(skill=0.0)
        return games.step(games.keys(0, 0), *arguments)[-1]["overflow"]

    assert get_overflow(0).all() and not get_overflow(1).any()


def test_the_script_beats_random_play():
    share = np.mean(played("random")[0]["winner"] == 1)
    print(f"The script wins {share:.1%} of {GAMES} games.")
    assert share >= 0.95


def test_the_script_scores_half_of_freecivs_easy_ai():
    median = np.median(played("script")[0]["score"])
    print(f"Its median score in {GAMES} games is {median}.")
    assert median >= 163 / 2


def test_the_invariants_hold_with_every_type_of_unit():
    met = played("wayward")[1]
    print(met)
    assert all(met[name] for name in ("is_ship", "is_air", "diplomat", "cargo"))
    assert met["PEACE"] + met["ALLIANCE"]


@pytest.mark.long
def test_the_invariants_hold_to_the_end_of_full_size_games():
    last, met = played("wayward", max(GAMES // 64, 2), preset="full")
    print(last, met)
    assert (last["winner"] >= 0).all() and last["turn"].max() == 1001
    assert all(met[name] for name in ("is_ship", "is_air", "cargo", "embassy", "ALLIANCE"))


@pytest.mark.parametrize("name", MINI_GAMES)
def test_a_mini_games_reward_score_and_success_agree(name):
    games = mini_table()
    for level in ("easy", "hard"):
        _, params = tg.make(name, level=level, pool_size=max(GAMES, 16))
        obs, state = games.reset(games.keys(0, 0), params)
        is_over, wins, scores = np.zeros(GAMES, bool), 0, None
        while not is_over.all():
            keys = games.keys(0, int(state.time[0]))
            obs, state, reward, terminated, info = jax.device_get(
                games.step(keys, state, games.scripted(obs), params)
            )
            task, live = info["minitask"], ~is_over
            assert_equal(task["status"], terminated)
            assert_equal(task["success"], np.where(terminated, info["success"], -1))
            if scores is not None:
                np.testing.assert_allclose(
                    reward[live], (task["mini_score"] - scores)[live], atol=1e-4
                )
            if not name.startswith("battle"):
                assert (task["mini_score"] >= task["mini_goal"])[info["success"]].all()
            elif "city" not in name:
                assert_equal(info["success"], ~state.world.others.is_alive[:, 0])
            assert state.time[0] <= params.last_turn and not info["illegal"].any()
            wins += (live & info["success"]).sum()
            is_over, scores = is_over | terminated, task["mini_score"]
        assert wins or level == "hard" or name in SELDOM_WON


def test_the_shipped_policy_founds_cities_at_the_hardest_level():
    name = "development_build_city"
    games, policy = mini_table(), tg.make_policy(name).batched()
    _, params = tg.make(name, level="hard", pool_size=max(GAMES, 16), pool_seed=2)
    (obs, state), memory = games.reset(games.keys(0, 0), params), policy.init_state(GAMES)
    is_over, wins = np.zeros(GAMES, bool), 0
    while not is_over.all():
        action, memory = policy(memory, obs)
        obs, state, _, terminated, info = games.step(games.keys(0, 1), state, action, params)
        wins, is_over = wins + (info["success"] & ~is_over).sum(), is_over | terminated
    assert wins >= 0.7 * GAMES
