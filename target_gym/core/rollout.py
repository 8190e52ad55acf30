"""Running a policy in a batch of envs, keeping only what is asked for."""

import logging
import operator
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from target_gym import registry
from target_gym.core.batching import rows_of, select
from target_gym.core.callables import PolicyContext, PythonPolicy, resolve_policy, validate_action
from target_gym.core.closure import Closure, convert_closure, copy_host_arrays
from target_gym.core.params import swept_leaves
from target_gym.core.policy import Policy, hold_action
from target_gym.core.random import check_one_key, child
from target_gym.core.refresh import use_current_rules
from target_gym.core.sharding import brought, map_envs
from target_gym.core.types import Count, Flag, Record, Scalar, has_tracers
from target_gym.errors import unknown_name

_LOGGER = logging.getLogger("target_gym")
_MAX_UNANNOUNCED_STEPS = 100_000  # about half a minute in Python


class Step(NamedTuple):
    """One step of one env. `state` and `obs` are from before the action.

    `next_obs` is from after it, and of the same episode even where that has just ended.
    """

    state: Any
    obs: Any
    action: Any
    reward: Scalar
    terminated: Flag
    truncated: Flag
    next_obs: Any
    info: dict[str, Any]


class Rollout(Record):
    """Where a batch has got to, and its sums so far. Every leaf starts with the env axis."""

    obs: Any
    state: Any
    memory: Any  # the policy's
    steps: Int[Array, " envs"]
    total_reward: Float[Array, " envs"]
    episodes: Int[Array, " envs"]  # finished ones
    trips: Int[Array, " envs"]
    totals: Any
    record: Any = None  # (envs, steps, ...), for the latest call alone


class _RolloutConfig(NamedTuple):
    """What a rollout is compiled for."""

    env: Any
    swept: tuple[bool, ...]  # which leaves of the params have a value per env
    recorded_fields: tuple[str, ...] | None
    num_envs: int


class _Functions(NamedTuple):
    """The user's functions, as pytrees of the arrays that they read."""

    policy: Policy
    total: Closure | None = None
    record: Closure | None = None


def rollout(
    env: Any,
    params: Any,
    policy: Any,
    key: PRNGKeyArray,
    *,
    num_envs: int,
    num_steps: int | None = None,
    record: Callable[[Step], Any] | Sequence[str] | None = None,
    total: Callable[[Step], Any] | None = None,
    resume: Rollout | None = None,
    **overrides: Any,
) -> Rollout:
    """Run `policy` in `num_envs` envs, on as many devices as divide them evenly.

    Env i depends on `key` and i alone, whatever the size of the batch. `policy`, `record` and
    `total` are read anew on every call, and new arrays compile nothing. After
    `jax.distributed.initialize()`, every process must make the same call, and holds its own share
    of the result.

    Args:
        env: A task's name, or a gymnax environment.
        params: Its parameters, or None for the defaults. A field with a leading axis of `num_envs`
            varies by env.
        policy: A `tg.Policy`, or any other kind of policy in docs/policies.md.
        key: The source of all randomness.
        num_envs: How many envs to run.
        num_steps: How many steps each takes; by default, one episode's.
        record: What to keep of every step: "all", names of `Step` fields, or a function of one.
        total: A function of a `Step`, whose results are summed into `totals`.
        resume: An earlier result with the same `key`, to carry on from.
        overrides: Sizes and parameters, as for `make`.
    """
    env, params = registry.resolve_task(env, params, overrides)
    if num_steps is None:
        if isinstance(params.max_steps_in_episode, jax.core.Tracer):
            raise ValueError("Pass num_steps: params.max_steps_in_episode is traced.")
        num_steps = int(np.max(params.max_steps_in_episode))
    for name, count in {"num_envs": num_envs, "num_steps": num_steps}.items():
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, got {count!r}.")
    if resume is not None and resume.steps.shape != (num_envs,):
        raise ValueError(f"Cannot resume {len(resume.steps)} envs with num_envs={num_envs}.")
    check_one_key(key)
    swept = _find_swept_leaves(env, params, num_envs)
    with use_current_rules(env) as env:
        config = _RolloutConfig(env, swept, _list_recorded_fields(record), num_envs)
        functions = policy, total, record
        return _convert_and_run(config, num_steps, copy_host_arrays(params), functions, key, resume)


def _convert_and_run(
    config: _RolloutConfig,
    num_steps: int,
    params: Any,
    given: tuple[Any, Any, Any],
    key: PRNGKeyArray,
    resume: Rollout | None,
) -> Rollout:
    env, (policy, total, record) = config.env, given
    is_traced = has_tracers((params, key, resume))
    example = partial(_reset_first_env.eval_shape, config, params, key)
    context = PolicyContext(env, params, example, is_traced)
    policy = resolve_policy(policy, context, is_rollout=True)
    if isinstance(policy, PythonPolicy):
        functions = _Functions(_make_constant_policy(env.action_space(params).sample(key)))
    else:
        functions = _Functions(policy)
    for name, function in {"total": total, "record": record}.items():
        if callable(function):
            step = _step_first_env.eval_shape(config, params, functions.policy, key)
            is_traced |= has_tracers(functions)
            closure = convert_closure(function, step, name=f"`{name}`", is_traced=is_traced)
            functions = functions._replace(**{name: closure})  # type: ignore[arg-type]
    if isinstance(policy, PythonPolicy):
        return _run_in_python(config, num_steps, params, policy, functions, key, resume)

    params, functions, key = brought((params, functions, key), config.num_envs)
    run = _begin(config, params, functions, key) if resume is None else resume
    return _run(config, num_steps, params, functions, key, run.replace(record=None))


def reset_key_of(env_key: PRNGKeyArray) -> PRNGKeyArray:
    """The key of an env's first episode. Env i of a batch has child i of the batch's key."""
    return child(env_key, 0)


def step_keys_of(env_key: PRNGKeyArray, steps: Count) -> tuple[PRNGKeyArray, PRNGKeyArray]:
    """The keys for an env's step and for its policy, once it has taken `steps` in all."""
    key = child(env_key, steps + 1)
    return child(key, 0), child(key, 1)


@partial(jax.jit, static_argnums=0)
def _begin(config: _RolloutConfig, params: Any, functions: _Functions, key: Array) -> Rollout:
    def begin_env(params: Any, functions: _Functions, env_key: PRNGKeyArray, _: None) -> Rollout:
        run = _reset_env(config, params, functions.policy, env_key)
        if (total := functions.total) is None:
            return run
        step = partial(_take_step, config, params, functions.policy, env_key)
        sums = jax.eval_shape(lambda: total(step(run)[0]))
        return run.replace(totals=jax.tree.map(_make_zero_sum, sums))

    return _map_over_envs(config, begin_env, params, functions, key, None)


@partial(jax.jit, static_argnums=(0, 1))
def _run(
    config: _RolloutConfig,
    num_steps: int,
    params: Any,
    functions: _Functions,
    key: PRNGKeyArray,
    run: Rollout,
) -> Rollout:
    def run_env(params: Any, functions: _Functions, env_key: Array, run: Rollout) -> Rollout:
        run, record = lax.scan(
            lambda run, _: _advance(config, params, functions, env_key, run), run, length=num_steps
        )
        return run.replace(record=record)

    return _map_over_envs(config, run_env, params, functions, key, run)


def _run_in_python(
    config: _RolloutConfig,
    num_steps: int,
    params: Any,
    policy: PythonPolicy,
    functions: _Functions,
    key: PRNGKeyArray,
    resume: Rollout | None,
) -> Rollout:
    """Run one env after another, so that the policy sees each episode from start to end."""
    if has_tracers((params, key, functions, resume)):
        raise TypeError("A policy that runs step by step cannot be traced. Use a tg.Policy.")
    if resume is not None and policy.has_memory:
        raise ValueError("Cannot resume a policy that keeps its memory in Python. Use a tg.Policy.")
    if (step_count := config.num_envs * num_steps) > _MAX_UNANNOUNCED_STEPS:
        _LOGGER.warning(
            "The policy is not pure JAX, so its %d steps run one at a time. A tg.Policy is faster.",
            step_count,
        )
    start = _begin(config, params, functions, key) if resume is None else resume
    start, results = jax.device_get(start.replace(record=None)), []
    for index in range(config.num_envs):
        env_params = jax.device_put(_take_env_params(config, params, index))
        run, env_key, records, episode = rows_of(start, index), child(key, index), [], None
        for _ in range(num_steps):
            if episode != int(run.episodes):
                act, episode = policy.start_episode(), int(run.episodes)
            action = act(run.obs, run.state, _compute_policy_key(env_key, run.steps))
            held = _make_constant_policy(validate_action(action, config.env, env_params))
            run, record = _advance_one(
                config, env_params, functions._replace(policy=held), env_key, run
            )
            records.append(record)
        results.append(run.replace(record=_stack_leaves(records)))
    return jax.device_put(_stack_leaves(results))


def _reset_env(config: _RolloutConfig, params: Any, policy: Policy, env_key: Array) -> Rollout:
    obs, state = config.env.reset(reset_key_of(env_key), params)
    zero = jnp.int32(0)
    return Rollout(
        obs=obs,
        state=state,
        memory=policy.init_state,
        steps=zero,
        total_reward=jnp.zeros(()),
        episodes=zero,
        trips=zero,
        totals=None,
    )


def _advance(
    config: _RolloutConfig, params: Any, functions: _Functions, env_key: Array, run: Rollout
) -> tuple[Rollout, Any]:
    """Return one env after a step, and what is recorded of that step."""
    step, run = _take_step(config, params, functions.policy, env_key, run)
    if functions.total is not None:
        run = run.replace(totals=jax.tree.map(operator.add, run.totals, functions.total(step)))
    if config.recorded_fields is not None:
        return run, {name: getattr(step, name) for name in config.recorded_fields}
    return run, None if functions.record is None else functions.record(step)


_advance_one = jax.jit(_advance, static_argnums=0)
_compute_policy_key = jax.jit(lambda env_key, steps: step_keys_of(env_key, steps)[1])


def _take_step(
    config: _RolloutConfig, params: Any, policy: Policy, env_key: PRNGKeyArray, run: Rollout
) -> tuple[Step, Rollout]:
    step_key, policy_key = step_keys_of(env_key, run.steps)
    action, memory = policy.act(run.memory, run.obs, run.state, policy_key)
    obs, state, reward, terminated, truncated, info = config.env.step(
        step_key, run.state, action, params
    )
    done, last_obs = terminated | truncated, info["final_observation"]
    step = Step(run.state, run.obs, action, reward, terminated, truncated, last_obs, info)
    return step, run.replace(
        obs=obs,
        state=state,
        memory=select(done, policy.init_state, memory),
        steps=run.steps + 1,
        total_reward=run.total_reward + reward,
        episodes=run.episodes + done,
        trips=run.trips + info.get("tripped", 0),
    )


# These two are only evaluated for their shapes, which `jit` caches.
@partial(jax.jit, static_argnums=0)
def _reset_first_env(config: _RolloutConfig, params: Any, key: Array) -> tuple[Any, Any, Array]:
    obs, state = config.env.reset(reset_key_of(key), _take_env_params(config, params, 0))
    return obs, state, child(key, 0)


@partial(jax.jit, static_argnums=0)
def _step_first_env(config: _RolloutConfig, params: Any, policy: Policy, key: Array) -> Step:
    params = _take_env_params(config, params, 0)
    return _take_step(config, params, policy, key, _reset_env(config, params, policy, key))[0]


def _map_over_envs(
    config: _RolloutConfig,
    function: Callable[..., Rollout],
    params: Any,
    functions: _Functions,
    key: PRNGKeyArray,
    run: Rollout | None,
) -> Rollout:
    """Apply `function(params, functions, env_key, run)` to each env, shared among devices."""
    leaves, structure = jax.tree.flatten(params)

    def apply_to_env(
        leaves: list[Array], functions: Any, key: Array, index: Array, run: Any
    ) -> Rollout:
        return function(jax.tree.unflatten(structure, leaves), functions, child(key, index), run)

    axes = ([0 if swept else None for swept in config.swept], None, None, 0, 0)
    batch = map_envs(apply_to_env, axes, config.num_envs)
    return batch(leaves, functions, key, jnp.arange(config.num_envs), run)


def _list_recorded_fields(record: Any) -> tuple[str, ...] | None:
    if record is None or callable(record):
        return None
    record = Step._fields if record == "all" else record
    fields = (record,) if isinstance(record, str) else tuple(record)
    for name in set(fields) - set(Step._fields):
        raise unknown_name("field to record", name, Step._fields)
    return fields


def _find_swept_leaves(env: Any, params: Any, num_envs: int) -> tuple[bool, ...]:
    swept = swept_leaves(params, env.default_params)
    for name, leaf in swept.values():
        if len(leaf) != num_envs:
            raise ValueError(f"Parameter {name} has {len(leaf)} values for {num_envs} envs.")
    return tuple(index in swept for index in range(len(jax.tree.leaves(params))))


def _take_env_params(config: _RolloutConfig, params: Any, index: int) -> Any:
    leaves, structure = jax.tree.flatten(params)
    pairs = zip(leaves, config.swept, strict=True)
    return jax.tree.unflatten(structure, [leaf[index] if swept else leaf for leaf, swept in pairs])


def _make_constant_policy(action: Any) -> Policy:
    return Policy(apply_fn=hold_action, params=action, init_state=None)


def _stack_leaves(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def _make_zero_sum(term: jax.ShapeDtypeStruct) -> Array:
    return jnp.zeros(term.shape, jnp.promote_types(term.dtype, jnp.int32))
