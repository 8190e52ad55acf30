"""Refusing to compute in a process that was forked after JAX started, where it would hang."""

import os
import sys

_is_forked_from_jax = False


def validate_process() -> None:
    """Raise `RuntimeError` if JAX's threads belong to this process's parent."""
    if _is_forked_from_jax:
        raise RuntimeError(
            "This process was forked after JAX started, and JAX would hang in it. Use "
            "tg.make_vector, which is faster, or spawn the workers: for gymnasium.make_vec, "
            'vector_kwargs={"context": "spawn"}; for SubprocVecEnv, start_method="spawn".'
        )


def _note_fork() -> None:
    global _is_forked_from_jax
    if "gymnax" in sys.modules:  # importing it starts JAX's backend
        _is_forked_from_jax = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
