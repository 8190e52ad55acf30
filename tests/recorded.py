"""Episodes that several test files look at, each made once."""

from functools import cache

import numpy as np

import target_gym as tg
import worlds as w

NASTY = ["</script><b>", "=1+1", "a,b\nc", "$\\frac{$ & %{x} <a href='//x'>|\\"]


@cache
def flown():
    """The PID, for a minute."""
    pid = tg.make_expert("formation").host()
    return tg.record("formation", lambda obs: pid(obs), [3], label="pid", max_steps_in_episode=60)[
        0
    ]


@cache
def rolled():
    """The lead banks left, and so loses its wingmen."""
    action = np.array([1, -0.3, 0.3, 1, -0.3, 0, 1, -0.3, 0])
    return tg.record("formation", lambda obs: action, [3], label="roll", max_steps_in_episode=60)[0]


@cache
def fought():
    """Snapshots, 10 s apart. A site downs one jet, another runs dry, and a third lands."""
    jets = [
        w.aircraft("victim", at=(10, 179.7), route=[[10, -179]], name=NASTY[0], altitude=10_000),
        w.aircraft("dry", at=(11, 179.9), route=[[12, 179.9]], currentFuel=45, name=NASTY[1]),
        w.aircraft("home", at=(11.05, 179), homeBaseId="base", name=NASTY[3]),
    ]
    site = w.facility("site", at=(10, -179.9), range=30, weapons=[w.store(lethality=1)])
    base = w.airbase("base", at=(11, 179))
    game = w.game(
        "sam",
        aircraft=jets,
        facilities=[site | {"name": NASTY[2]}],
        airbases=[base],
        name="".join(NASTY),
    )
    game.aircraft_return_to_base("home")
    return [game.current_scenario, *(w.run(game, 10) for _ in range(9))]
