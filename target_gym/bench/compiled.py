"""Works that are one compiled loop over a batch of a task."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from target_gym import registry
from target_gym.bench.case import Case
from target_gym.bench.loops import Loop, compiled_job, joint_loop, looped, multi_agent_loop
from target_gym.bench.subjects import policy_of, subject_of
from target_gym.bench.worker import Job
from target_gym.core.rollout import rollout as roll_out


def scan(case: Case) -> Job:
    subject = subject_of(case)
    return compiled_job(subject, joint_loop(subject, policy_of(subject.env)))


def staggered(case: Case) -> Job:
    subject = subject_of(case)
    program, ((obs, state), params) = joint_loop(subject, policy_of(subject.env))
    clocks = jnp.arange(subject.envs, dtype=jnp.int32) % subject.params.max_steps_in_episode
    return compiled_job(subject, Loop(program, ((obs, state.replace(time=clocks)), params)))


def bootstrapping(case: Case) -> Job:
    subject = subject_of(case)
    env, policy = subject.env, policy_of(subject.env)

    def step(key: PRNGKeyArray, carry: Any, params: Any) -> tuple[Any, Array]:
        obs, state, reward, _, _, info = env.step(key, carry[1], policy(carry[0], key), params)
        return (obs, state), reward + info["final_observation"].sum()

    return compiled_job(subject, looped(subject, env.reset, step))


def expert(case: Case) -> Job:
    subject = subject_of(case)
    env, policy = subject.env, registry.make_expert(case.task, **dict(case.settings))

    def step(key: PRNGKeyArray, carry: Any, params: Any) -> tuple[Any, Array]:
        obs, state, memory = carry
        action, memory = policy.act(memory, obs, state)
        obs, state, reward, *_ = env.step(key, state, action, params)
        return (obs, state, memory), reward

    def reset(key: PRNGKeyArray, params: Any) -> Any:
        return (*env.reset(key, params), policy.init_state)

    return compiled_job(subject, looped(subject, reset, step))


def gradient(case: Case) -> Job:
    """Of the summed reward, with respect to the first observation."""
    subject = subject_of(case)
    forward, start = joint_loop(subject, policy_of(subject.env))

    def program(key: PRNGKeyArray, start: Any) -> Array:
        (obs, state), params = start
        return jax.grad(lambda obs: forward(key, ((obs, state), params))[1].sum())(obs)

    return compiled_job(subject, Loop(program, start))


def jaxmarl(case: Case) -> Job:
    from target_gym.views.marl import make_marl

    subject = subject_of(case)
    view, policy = make_marl(subject.env, subject.params), policy_of(subject.env)

    def of_joined(obs: dict[str, Array], key: PRNGKeyArray) -> Array:
        return policy(jnp.concatenate([obs[agent] for agent in view.agents]), key)

    played = of_joined if subject.env.is_discrete else policy
    return compiled_job(subject, multi_agent_loop(subject._replace(env=view), played))


def rollout(case: Case, record: tuple[str, ...] | None = None) -> Job:
    env, params, envs, steps, swept = subject_of(case)
    if swept:
        params = jax.vmap(lambda: params, axis_size=envs)()
    policy, key = policy_of(env), jax.random.key(2)
    options: dict[str, Any] = {"num_envs": envs, "num_steps": steps, "record": record}
    return Job(
        lambda: jax.block_until_ready(roll_out(env, params, policy, key, **options)),
        envs * steps,
        lambda: {"envs": envs},
    )


def recording(case: Case) -> Job:
    return rollout(case, ("obs", "action", "reward"))


def bare_ticks(case: Case) -> Job:
    """The very ticks of `scan`, from each state that it reaches once its orders are given."""
    from target_gym.scenario import tick

    subject = subject_of(case)
    env, params, policy = subject.env, jax.device_put(subject.params), policy_of(subject.env)

    def note(carry: Any, key: PRNGKeyArray) -> Any:
        state, action = carry[1], policy(carry[0], key)
        world, *_ = env.ordered(state, action.reshape(-1, 2), params)
        return env.step(key, state, action, params)[:2], (jax.random.fold_in(key, 0), world)

    def play(start: Any) -> Any:
        keys = jax.random.split(jax.random.PRNGKey(2), subject.steps)
        keys = jax.vmap(lambda key: jax.random.split(key, subject.envs))(keys)
        return jax.lax.scan(jax.vmap(note), start, keys)[1]

    def ticks(key: PRNGKeyArray, world: Any) -> Any:
        count = env.setup.ticks_per_step
        return jax.lax.fori_loop(0, count, lambda _, world: tick(key, world, params.world), world)

    def program(_: PRNGKeyArray, starts: Any) -> Any:
        first = jax.tree.map(lambda leaf: leaf[0], starts[1])
        return jax.lax.scan(lambda _, start: (jax.vmap(ticks)(*start), None), first, starts)[0]

    start, _ = joint_loop(subject, policy).start
    return compiled_job(subject, Loop(program, jax.jit(play)(start)))
