"""The views whose libraries are extras, and so are imported only when asked for."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from target_gym.registry import resolve_task


def make_pettingzoo(
    task: Any, params: Any = None, *, render_mode: str | None = None, **overrides: Any
) -> Any:
    """A task, by name or as an env, as a `ParallelEnv`. The rest is as for `tg.make`."""
    view = _view("zoo", library="pettingzoo")
    return view.PettingZooView(*resolve_task(task, params, overrides), render_mode)


def make_sb3(
    task: Any,
    num_envs: int,
    params: Any = None,
    *,
    render_mode: str | None = None,
    **overrides: Any,
) -> Any:
    """A task, by name or as an env, as a Stable-Baselines3 `VecEnv`."""
    view = _view("sb3", library="stable_baselines3")
    return view.Sb3View(*resolve_task(task, params, overrides), num_envs, render_mode)


def _view(module: str, library: str) -> Any:
    if find_spec(library) is None:
        raise ModuleNotFoundError(f"This view needs {library}: pip install {library}", name=library)
    return import_module(f"target_gym.views.{module}")
