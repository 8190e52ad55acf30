"""Policies that need no training: doing nothing, random play, and a team with guests in it."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jaxtyping import ArrayLike, PRNGKeyArray

from target_gym.core.env import Action, Env, Observation
from target_gym.core.policy import Policy, hold_action
from target_gym.errors import unknown_name
from target_gym_baselines.chance import drawing


def zero_policy(env: Env) -> Policy:
    """Every action is 0. In flight that is half power, with the stick and ailerons centred."""
    return constant_policy(env, jnp.zeros(env.num_actions))


def constant_policy(env: Env, action: ArrayLike) -> Policy:
    held, size = jnp.asarray(action, env.action_space().dtype), len(env.observation_columns)
    return Policy(params=held, init_state=(), apply_fn=hold_action, observation_size=size)


def random_policy(env: Env) -> Policy:
    """Uniform over the legal actions."""
    return drawing(_Guessing(env), (), len(env.observation_columns))


def seated(env: Env, team: Policy, **guests: Policy) -> Policy:
    """`team`, except that each guest flies the seat of its name from that seat's observation."""
    names = [seat.name for seat in env.seats]
    for name in guests.keys() - names:
        raise unknown_name("seat", name, names)
    return Policy(
        params=(team, guests),
        init_state=(team.init_state, {name: guest.init_state for name, guest in guests.items()}),
        apply_fn=_Seating(env),
        observation_size=team.observation_size,
    )


@dataclasses.dataclass(frozen=True)
class _Guessing:
    env: Env

    def __call__(self, params: Any, obs: Observation, key: PRNGKeyArray) -> Action:
        mask = [self.env.action_mask(obs)] if self.env.is_discrete else []
        return self.env.action_space().sample(key, *mask)


@dataclasses.dataclass(frozen=True)
class _Seating:
    env: Env

    def __call__(self, policies: tuple, memory: tuple, obs: Observation) -> tuple[Action, tuple]:
        (team, guests), memories = policies, dict(memory[1])
        action, team_memory = team.act(memory[0], obs)
        for name, _, seen, flown, _ in self.env.seats:
            if name in guests:
                own, memories[name] = guests[name].act(memories[name], obs[seen])
                action = action.at[flown].set(own)
        return action, (team_memory, memories)
