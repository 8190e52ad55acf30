"""The package as users get it: installed outside the checkout, on each supported Python."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support import ROOT, code_of

pytestmark = pytest.mark.slow

# This reads the page's template and every checkpoint from the installed package.
WRITE_THE_PAGE = """
import json, pathlib, sys
from target_gym_baselines.results.report import write_report
write_report(json.loads(pathlib.Path(sys.argv[1]).read_bytes()), pathlib.Path())
"""
PLAY_THE_EXAMPLE = """
from target_gym.blade import EXAMPLE, Game
game = Game(EXAMPLE)
assert game.current_scenario.aircraft != game.step()[0].aircraft
"""


def run(*command, cwd):
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cwd / "cache")}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def find_python(version):
    command = [f"python{version}", "-c", "import sys; print(sys.executable)"]
    if shutil.which(command[0]):
        environment = os.environ | {"PYENV_VERSION": version}
        found = subprocess.run(command, capture_output=True, text=True, env=environment)
        if found.returncode == 0:
            return found.stdout.strip()
    return pytest.skip(f"this machine has no Python {version}")


@pytest.mark.parametrize(("version", "source"), [("3.11", "git"), ("3.12", "wheel")])
def test_an_installed_package_flies_a_formation_and_plays_a_scenario(version, source, tmp_path):
    run(find_python(version), "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    tools = tmp_path / "venv" / "bin"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path)
        [package] = tmp_path.glob("*.whl")
    install = [sys.executable, "-m", "uv", "pip", "install", "--python", tools / "python"]
    if source == "git":  # on the oldest Python, with every dependency at its declared lower bound
        run(*install, "--resolution=lowest-direct", "-r", ROOT / "pyproject.toml", cwd=tmp_path)
    run(*install, package, cwd=tmp_path)

    assert run(tools / "python", "-c", "import target_gym", cwd=tmp_path) == ""
    report = run(tools / "target-gym", "run", "formation", cwd=tmp_path)
    assert report.startswith("formation: 4,096 envs x 200 steps")
    assert "wingman_1 slot error" in report
    run(tools / "python", "-c", PLAY_THE_EXAMPLE, cwd=tmp_path)
    run(tools / "python", "-c", WRITE_THE_PAGE, ROOT / "docs" / "baselines.json", cwd=tmp_path)
    assert (tmp_path / "baselines.md").read_bytes() == (ROOT / "docs" / "baselines.md").read_bytes()
    if source == "wheel":
        printed = run(tools / "python", "-c", code_of(ROOT / "README.md"), cwd=tmp_path)
        mine, pid = (int(cost.replace(",", "")) for cost in re.findall(r"\d[\d,]+", printed))
        assert mine < 2 * pid and (tmp_path / "mine.html").exists()
    shutil.rmtree(tmp_path / "venv")
