"""Make a task of a scenario file, with a reward of your own, and save a state for the web app."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp

import target_gym as tg
from target_gym.blade import EXAMPLE  # put the path of your own file here


def thrifty(turn, params):
    """A point for each enemy lost, less a tenth for each round that we fire."""
    fired = turn.after.events.launches - turn.before.events.launches
    return jnp.sum(turn.lost & turn.hostile) - 0.1 * jnp.sum(fired, where=turn.own)


env, params = tg.make_scenario(EXAMPLE, side="Blue", units=["Petrel 1", "Petrel 2"], reward=thrifty)
print("Each fighter has the orders", ", ".join(env.action_columns[0].choices))


def play_at_random(obs, key):
    return env.action_space().sample(key, env.action_mask(obs))


run = tg.rollout(
    env, params, play_at_random, jax.random.key(0), num_envs=8, num_steps=20, record=["info"]
)
totals = {name: run.record["info"][name].sum(axis=1) for name in env.counted_names}
print("Rewards:", run.total_reward, "\nKills:", totals["kills"])
assert not totals["illegal_orders"].any()
assert (run.total_reward <= totals["kills"]).all() and run.total_reward.any()

first = jax.tree.map(lambda leaf: leaf[0], run.state)
Path("after_ten_minutes.json").write_text(json.dumps(env.export(first)), encoding="utf-8")
