"""Aircraft chase their targets, and then patrol.

Each loop of unknown length costs an accelerator a host sync, even with nothing to do. There one
loop therefore takes the passes of both phases, and an env starts its patrols after its chases.
"""

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from target_gym.core.loops import repeat_on_cpu, repeat_while, skip_on_cpu
from target_gym.scenario import chase, patrol
from target_gym.scenario.geometry import Values
from target_gym.scenario.state import Params, Routes, State
from target_gym.scenario.tables import Mask

_Carry = tuple[Routes, Values, Mask, patrol.Progress]


def steer_aircraft(key: PRNGKeyArray, state: State, params: Params) -> State:
    assignments = patrol.list_assignments(state)

    def run_pass(carry: _Carry) -> _Carry:
        routes, heading, chasing = repeat_on_cpu(
            lambda turns: turns[2], lambda turns: chase.turn_chasers(state, *turns), carry[:3]
        )
        progress, is_ready = carry[3], ~jnp.any(chasing)
        routes, progress = skip_on_cpu(
            progress.pending,
            lambda: patrol.continue_patrols(key, state, assignments, routes, progress, is_ready),
            (routes, progress),
        )
        return routes, heading, chasing, progress

    def is_unfinished(carry: _Carry) -> Mask:
        return jnp.any(carry[2]) | jnp.any(carry[3].pending)

    chasing = chase.find_chasers(state, params)
    start = state.routes, state.units.heading, chasing, patrol.start_patrols(state, assignments)
    routes, heading, *_ = repeat_while(is_unfinished, run_pass, start)
    return chase.drop_lost_targets(state.replace(routes=routes).with_units(heading=heading))
