"""A training run: it checks the policy as it goes, saves it, and carries on from where it was."""

import dataclasses
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all

from target_gym import registry
from target_gym.core.inspection import require_task
from target_gym.core.machine import describe_machine
from target_gym.core.params import Params
from target_gym.core.refresh import TaggedTask
from target_gym.core.sharding import exchange, failing_together
from target_gym.errors import check_count
from target_gym.files import lock_for_writing, validate_target, write_or_rescue
from target_gym_baselines import measures
from target_gym_baselines.episodes import MAX_SEED, fly_episodes
from target_gym_baselines.learning import checkpoint
from target_gym_baselines.learning.algorithms import make_trainer
from target_gym_baselines.learning.checkpoint import Header, Report, Run
from target_gym_baselines.learning.runs import (
    compute_digest,
    describe_run,
    find_difference,
)
from target_gym_baselines.learning.trainer import Learner, Trainer

CHECK_SEEDS = np.r_[200:210, 20_000:20_246]  # none is scored, and no training episode has a seed

_MOST_ITERATIONS_UNSAVED = 250


def train(
    name: Any,
    algo: str,
    out: str | Path,
    *,
    seed: int = 0,
    params: Any = None,
    settings: dict[str, Any] | None = None,
    on_report: Callable[[Header, int], None] | None = None,
    **overrides: Any,
) -> Header:
    """Train a policy from scratch into the checkpoint `out`, or resume the run that is there.

    On one machine, a resumed run ends with exactly the weights of one that never stopped.
    After `jax.distributed.initialize()`, every process must make the same call. Process 0 alone
    reads and writes `out` and calls `on_report`, and all return the same header.

    Args:
        name: A task's name, or an env built on `tg.Env`.
        algo: "ppo", "ippo", "mappo" or "apg".
        out: The checkpoint. A file there that is not from this very run is an error, and is kept.
        seed: The source of all randomness.
        params: The task's parameters; by default, the scored ones.
        settings: Changes to the algorithm's settings, such as `{"steps": 5e6}`.
        on_report: Called after each save, with the header and the run's total of iterations.
        overrides: Sizes and parameters of the task, as for `make`.
    """
    with failing_together():
        check_count("seed", seed, 0, MAX_SEED)
        out = Path(out).expanduser()
        has_own_params = params is not None
        env, params = registry.resolve_task(name, params, overrides)
        require_task(env, "Training")
        trainer = make_trainer(env, algo, settings or {}, params)
        digest = compute_digest(name, trainer, params, has_own_params)
        if digest:
            trainer = dataclasses.replace(trainer, task=TaggedTask(env, digest))
        run = describe_run(
            name,
            env,
            params,
            overrides,
            algo=algo,
            seed=seed,
            settings=dataclasses.asdict(trainer.settings),
            digest=digest,
        )
    _check_processes_agree(run)
    with ExitStack() as held:
        with failing_together():
            if jax.process_index() == 0 and not _is_finished(trainer, run, out):
                validate_target(out, is_checkpoint=True)
                held.enter_context(lock_for_writing(out))
        return _train_to_end(trainer, run, params, out, on_report)


def _is_finished(trainer: Trainer, run: Run, out: Path) -> bool:
    if not out.exists():
        return False
    saved = checkpoint.load(out)
    _check_same_run(saved, run)
    return saved.header.iterations_done >= trainer.settings.iterations


def _train_to_end(
    trainer: Trainer,
    run: Run,
    params: Params,
    out: Path,
    on_report: Callable[[Header, int], None] | None,
) -> Header:
    total, key_seed = trainer.settings.iterations, np.uint32(run.seed)
    began = time.perf_counter()
    header, learner = _resume_or_begin(trainer, run, out)
    done, curve = (header.iterations_done, header.curve) if header else (0, [])
    began -= curve[-1].seconds if curve else 0

    while done < total:
        stride = min(-(-total // trainer.settings.reports), _MOST_ITERATIONS_UNSAVED)
        first, done = done, min(done + stride, total)
        # Fetched, so that process 0 can check the policy alone.
        learner = jax.device_get(trainer.run(learner, key_seed, first, done, params))
        with failing_together():
            if jax.process_index() == 0:
                _check_finite(learner, done)
                curve = [*curve, _report(trainer, learner, params, done, began)]
                header = _save(out, run, learner, done, total, curve)
                if on_report is not None:
                    on_report(header, total)
    return Header.model_validate_json(_from_first_process(header))


def _resume_or_begin(trainer: Trainer, run: Run, out: Path) -> tuple[Header | None, Any]:
    """The header that process 0 finds at `out`, and the learner unless that run is finished."""
    seed, header = np.uint32(run.seed), None
    with failing_together():
        if jax.process_index() == 0 and out.exists():
            saved = checkpoint.load(out)
            _check_same_run(saved, run)
            header = saved.header
    if not (text := _from_first_process(header)):
        return None, trainer.begin(seed)
    header = Header.model_validate_json(text)
    if header.iterations_done >= trainer.settings.iterations:
        return header, None
    with failing_together():
        model = jax.eval_shape(trainer.begin, seed)
        learner = saved.restore(model) if jax.process_index() == 0 else trainer.begin(seed)
    return header, broadcast_one_to_all(learner)


def _from_first_process(header: Header | None) -> str:
    return exchange(header.model_dump_json() if header else "")[0]


def _save(
    out: Path, run: Run, learner: Learner, done: int, total: int, curve: list[Report]
) -> Header:
    # A finished run has no more use for its critic and optimiser.
    kept = learner if done < total else {"weights": {"actor": learner.weights["actor"]}}
    header = Header(
        format=checkpoint.FORMAT,
        format_version=checkpoint.FORMAT_VERSION,
        run=run,
        machine=describe_machine(),
        iterations_done=done,
        curve=curve,
    )

    def write_checkpoint(path: Path) -> None:
        if path.exists():  # the lock does not stop other programs from writing there
            try:
                _check_same_run(checkpoint.load(path), run)
            except ValueError as error:
                raise _ReplacedError(str(error)) from None
        checkpoint.save(path, kept, header)

    write_or_rescue(out, write_checkpoint)
    return header


class _ReplacedError(FileExistsError, ValueError):
    """Another file has taken the place of the checkpoint during the run."""


def _report(trainer: Trainer, learner: Learner, params: Params, done: int, began: float) -> Report:
    policy = trainer.policy(learner.weights["actor"])
    episodes = jax.device_get(fly_episodes(trainer.task, params, policy, CHECK_SEEDS))
    untripped = measures.untripped_costs(episodes)
    return Report(
        steps=done * trainer.settings.samples,
        seconds=time.perf_counter() - began,
        tripped_episodes=len(CHECK_SEEDS) - len(untripped),
        terminated_episodes=measures.count_terminated(episodes),
        untripped_cost=untripped.mean() if len(untripped) else None,
        counts=measures.mean_counts(episodes, trainer.task.counted_names),
        mean_return=measures.returns(episodes).mean() if trainer.task.counted_names else None,
    )


def _check_finite(learner: Learner, done: int) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(learner)):
        raise ValueError(f"Training diverged by iteration {done}. Try a lower learning_rate.")


def _check_processes_agree(run: Run) -> None:
    first, *others = map(Run.model_validate_json, exchange(run.model_dump_json()))
    for process, other in enumerate(others, start=1):
        if difference := find_difference(other, first):
            raise ValueError(f"Process {process} has another run than process 0: {difference}.")


def _check_same_run(saved: checkpoint.Checkpoint, run: Run) -> None:
    if difference := find_difference(saved.header.run, run):
        raise ValueError(
            f"{saved.path} is from another run: {difference}. Choose another path, or delete it."
        )
