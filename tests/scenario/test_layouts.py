"""The layouts for an accelerator give the results of those for a CPU."""

import jax
import numpy as np
import pytest
from jax import lax

import worlds
from target_gym.blade import Game
from target_gym.core.loops import count_envs
from target_gym.scenario import tick
from target_gym.scenario.indexing import gather, scatter, select_by_batch_size
from worlds import FLAGS, SHARED, contents

TICK_COUNT = 60


def make_crowded_game():
    """Return a game with a chain of chasers, overlapping patrols, a strike and a landing."""

    def make_stores(reach):
        return [worlds.store("round", rounds=6, reach=reach, speed=2400, lethality=0.3)]

    def make_jet(index, side, **fields):
        position = (0.02 * index, 0.1 * (side == "red"))
        return worlds.aircraft(f"a{index}", side, position, 600, **fields)

    fighters = [make_jet(n, ("blue", "red")[n % 2], weapons=make_stores(8)) for n in range(4)]
    bomber = worlds.aircraft("bomber", "blue", (1, -0.15), 900, weapons=make_stores(8))
    scouts = [worlds.aircraft(f"scout{n}", "blue", (-2, 0.01 * n), 2000) for n in range(2)]
    # Most draws miss a triangle that is this thin.
    thin_area = [(-2, 0), (-1.95, 0.05), (-1.951, 0.06)]
    square_area = [(-2, 0), (-2, 0.05), (-1.95, 0.05), (-1.95, 0)]
    file = contents(
        " ".join(FLAGS),
        aircraft=[*fighters, bomber, *scouts],
        facilities=[worlds.facility("site", "red", (1, 0), weapons=make_stores(4))],
        airbases=[worlds.airbase("base", "blue", (1, -0.2))],
        missions=[
            worlds.patrol("thin", ["scout0", "scout1", "a0"], thin_area),
            worlds.patrol("square", ["scout1"], square_area),
            worlds.strike("raid", ["bomber"], ["site"]),
        ],
    )
    return Game(file, capacities=SHARED)


def test_tick_matches_cpu_layout(as_on_accelerator):
    game = make_crowded_game()
    start, params = game._loaded.state, game._loaded.params
    key = jax.random.wrap_key_data(game._simulation.keys)
    expected = game._simulation.advanced(TICK_COUNT).state
    assert expected.events.launches.sum() > 10
    assert expected.events.kills.any()
    assert expected.events.missions_ended.any()
    assert expected.events.landings.any()

    as_on_accelerator()
    run = jax.jit(
        lambda state: lax.fori_loop(0, TICK_COUNT, lambda _, s: tick(key, s, params), state)
    )
    for (path, leaf), actual in zip(
        jax.tree.leaves_with_path(expected), jax.tree.leaves(run(start)), strict=True
    ):
        is_heading = "heading" in jax.tree_util.keystr(path)
        np.testing.assert_allclose(
            actual, leaf, atol=1e-2 if is_heading else 1e-6, err_msg=str(path)
        )


@pytest.mark.parametrize("is_accelerator", [False, True])
def test_gather_clips_and_scatter_drops_invalid_rows(is_accelerator, as_on_accelerator):
    if is_accelerator:
        as_on_accelerator()
    table, rows = np.arange(8, dtype=np.int32).reshape(2, 4), np.int32([-1, 2, 2, 4, 2**31 - 1])
    assert gather(table, rows).tolist() == [[0, 2, 2, 3, 3], [4, 6, 6, 7, 7]]
    assert jax.vmap(gather, (None, 0))(table[1], rows).tolist() == [4, 6, 6, 7, 7]
    assert scatter("add", table[1], rows, np.int32([1, 2, 3, 4, 5])).tolist() == [4, 5, 11, 7]
    assert scatter("min", table[1], rows, np.int32([0, 3, 2, 0, 0])).tolist() == [4, 5, 2, 7]
    written = jax.vmap(lambda row: scatter("set", table[1], row, 0))(rows)
    assert written.tolist() == [[4, 5, 0 if row == 2 else 6, 7] for row in rows]


def test_select_by_batch_size_counts_nested_batches(as_on_accelerator):
    def is_one_hot(value):
        layouts = {"indexed": lambda _: False, "one_hot": lambda _: True}
        return select_by_batch_size(value, **layouts, max_env_count=6)

    assert jax.vmap(jax.vmap(count_envs))(np.zeros((2, 3)))[0, 0] == 6
    as_on_accelerator()
    assert jax.vmap(jax.vmap(is_one_hot))(np.zeros((2, 3))).all()
    assert not jax.vmap(jax.vmap(is_one_hot))(np.zeros((2, 4))).any()
