"""Works that start a new process. Its compilation cache is empty on the first run alone."""

import os
import subprocess
import sys
import tempfile

from target_gym.bench.case import Case
from target_gym.bench.worker import Job

ENTRY = "from target_gym.cli.main import entry; entry()"


def start(case: Case) -> Job:
    return python_job("import sys, target_gym as tg; tg.make(sys.argv[1])", case.task)


def command(case: Case) -> Job:
    steps = ["--steps", str(case.steps)] if case.steps else []
    return python_job(ENTRY, "run", case.task, "--envs", str(case.envs), *steps)


def python_job(*arguments: str) -> Job:
    cache = tempfile.TemporaryDirectory()
    environment = {name: value for name, value in os.environ.items() if "COMPILATION" not in name}

    def run() -> None:
        done = subprocess.run(
            [sys.executable, "-P", "-c", *arguments],
            env=environment | {"XDG_CACHE_HOME": cache.name},
            capture_output=True,
            stdin=subprocess.DEVNULL,
            text=True,
        )
        if done.returncode:
            raise ValueError(done.stderr.strip().rpartition("\n")[2])

    return Job(run, 1)
