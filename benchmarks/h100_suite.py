"""The suite that compiles for an H100 on a machine with no GPU, with a process for each case."""

import json
import os
import platform
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from target_gym.bench.case import Case

NAME = "h100-compile"

_DIRECTORY = Path(__file__).parent
_NVCC = "nvidia-cuda-nvcc==13.0.88"  # provides ptxas


CASES = [
    Case("step", "formation", 65_536),
    Case("gradient", "formation", 4096),
    Case("ppo", "formation", 4096),
    Case("step", "air_battle", 4096),
    Case("step", "civ", 4096),
]


def compile_case(case: Case) -> dict[str, Any]:
    """Return the row of the results file. A case that fails has `error` and no counts."""
    packages = install_compiler()
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_COMPILATION_CACHE": "false"}
    for name, path in [("PYTHONPATH", packages), ("PATH", packages / "nvidia" / "cu13" / "bin")]:
        environment[name] = os.pathsep.join(filter(None, [str(path), os.environ.get(name)]))
    command = [sys.executable, str(_DIRECTORY / "h100_worker.py"), json.dumps(case)]
    worker = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=False)
    if worker.returncode:
        figures = {"error": f"exit status {worker.returncode}"}
    else:
        figures = json.loads(worker.stdout.splitlines()[-1])
    print(*case[:3], figures, flush=True)
    return {"case": case, "compared": None} | figures


@cache
def install_compiler() -> Path:
    """Install JAX's CUDA plugin and ptxas outside the virtualenv, whose JAX would load them."""
    jax_version = version("jax")
    directory = _DIRECTORY.parent / f".venv-h100-{platform.python_version()}-jax-{jax_version}"
    if not directory.exists():  # pip creates it only after every download succeeds
        packages = [f"jax-cuda13-plugin=={jax_version}", f"jax-cuda13-pjrt=={jax_version}", _NVCC]
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(directory)]
        subprocess.run([*install, *packages], check=True)
    return directory
