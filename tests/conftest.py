import gc
import os
from pathlib import Path

# XLA then reads its flags at each compilation. It must be told so before JAX starts.
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_flags_reset=true"

import jax
import numpy as np
import pytest
from hypothesis import settings

from support import ROOT, Doors, Pair, Walk, walk_expert
from target_gym import registry
from target_gym.core import machine, platforms
from target_gym.core.policy import Policy

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Most tests compile much and run little, so on a CPU they get XLA's quickest compiler, which takes
# a half to a fifth of the time and makes code about ten times slower. These files keep the one that
# users get, since they run long or depend on its exact rounding. They go first, longest first.
DEFAULT_COMPILER = [
    *["civ/test_games.py"] * ("TARGET_GYM_GAMES" in os.environ),
    "baselines/test_results.py",
    "baselines/test_training.py",
    "baselines/test_oracle.py",
    "test_install.py",
    "baselines/test_checkpoints.py",
    "baselines/test_pid.py",
    "baselines/test_scoring.py",
    "views/test_outside_trainers.py",
    "blade/test_study.py",
    "scenario/test_traces.py",
    "flight/test_rules.py",
    "views/test_marl.py",
    "flight/test_reference.py",
    "flight/test_bad_values.py",
    "flight/test_versions.py",
    "scenario/test_geometry.py",
    "core/test_fastmath.py",
    "core/test_fusion.py",
]
QUICK_COMPILER = (
    " --xla_backend_optimization_level=0"
    " --xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters"
)


def pytest_addoption(parser):
    parser.addoption(
        "--require", action="append", default=[], help="fail skipped tests that have this marker"
    )


def pytest_configure(config):
    gc.set_threshold(100_000)  # tracing makes millions of objects, and few cycles
    config.option.loadscopereorder = False  # xdist hands out the files in our order
    if hasattr(config, "cache"):  # workers and later runs share what is compiled
        jax.config.update("jax_compilation_cache_dir", str(config.cache.mkdir("jax")))


def place_in_queue(item):
    paths = [ROOT / "tests" / name for name in DEFAULT_COMPILER]
    return [*paths, item.path].index(item.path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session):
    """A process cannot go back from the quick compiler, so its tests come last."""
    session.items.sort(key=place_in_queue)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    is_quick = QUICK_COMPILER in os.environ["XLA_FLAGS"]
    if place_in_queue(item) < len(DEFAULT_COMPILER):
        assert not is_quick, "this test needs the default compiler, but ran after the switch"
    elif not is_quick and machine.is_cpu_default():
        os.environ["XLA_FLAGS"] += QUICK_COMPILER
        jax.clear_caches()  # so that no result depends on what this worker ran before


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    required = any(map(item.get_closest_marker, item.config.getoption("--require")))
    if required and report.skipped:
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def reference():
    folder = Path(os.environ.get("TARGET_GYM_REFERENCE", ROOT.parent / "shared" / "reference"))
    if not folder.is_dir():
        pytest.skip(f"no reference data at {folder}: set TARGET_GYM_REFERENCE")
    return folder


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    with jax.enable_x64(request.param == np.float64):
        yield request.param


@pytest.fixture
def as_on_accelerator(monkeypatch):
    """Call it to trace from then on as a GPU or a TPU would."""

    def switch():
        monkeypatch.setattr(machine, "is_cpu_default", lambda: False)
        monkeypatch.setattr(
            platforms, "select_layout", lambda *args, cpu, accelerator: accelerator(*args)
        )
        jax.clear_caches()

    yield switch
    jax.clear_caches()


@pytest.fixture
def toy_tasks(monkeypatch):
    """Registers "walk" and "doors", each with an expert, and "pair", with none."""
    monkeypatch.setattr(registry, "_TASKS", dict(registry._TASKS))
    registry.register("walk", Walk, expert=walk_expert)
    registry.register("pair", Pair)
    registry.register("doors", Doors, expert=doors_expert)


def doors_expert(env, params):
    return Policy(params=(), init_state=(), apply_fn=open_the_best, observation_size=2)


def open_the_best(params, memory, locked):
    return jax.numpy.stack([3 - locked, locked - 1], axis=1).ravel(), memory
