"""The seats of a task, as the multi-agent adapters read them."""

from collections.abc import Mapping
from typing import Any

from target_gym.core.env import Env, Seat
from target_gym.views.stepping import unwrap_env


def seats_of(env: Any) -> tuple[Seat, ...]:
    task = unwrap_env(env)
    if not isinstance(task, Env):
        raise TypeError(f"A multi-agent view needs the seats of a tg.Env, and {env.name} is none.")
    for space in ("observation_space", "action_space"):
        actual, expected = (getattr(one, space)(one.default_params) for one in (env, task))
        if (type(actual), getattr(actual, "shape", None)) != (type(expected), expected.shape):
            raise TypeError(
                f"{type(env).__name__} changes the {space}, so the seats of {task.name} do not "
                "divide it. Subclass tg.Wrapper, and give it `seats`."
            )
    for name in {"__all__", "world_state"} & {seat.name for seat in task.seats}:
        raise ValueError(f"No agent can be called {name!r}, which JaxMARL keeps for itself.")
    return task.seats


def in_seat_order(actions: Any, agents: list[str]) -> list[Any]:
    if not isinstance(actions, Mapping) or set(actions) != set(agents):
        got = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
        raise ValueError(f"Expected a dict with an action for each of {agents}, got {got}.")
    return [actions[agent] for agent in agents]
