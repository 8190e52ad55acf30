"""The Freeciv server, playing 150 turns between easy AIs, at the size of one of our presets."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from target_gym.bench.case import Case
from target_gym.bench.worker import Job
from target_gym.civ.env import PRESETS

_TURNS = 150
_SETTINGS = {
    **{"topology": "WRAPX", "mapsize": "XYSIZE", "generator": "FRACTAL", "landmass": 50},
    **{"minplayers": 0, "timeout": -1, "autosaves": '""', "endturn": _TURNS},
}


def freeciv(case: Case) -> Job:
    server = shutil.which("freeciv-server", path=f"{os.environ['PATH']}:/usr/games")
    if server is None:
        raise OSError("Install the package freeciv-server.")
    seeds = itertools.cycle((1, 2, 3))
    grid, players, *_ = PRESETS[dict(case.settings).get("preset", "small")]
    game = _SETTINGS | {"xsize": grid.width, "ysize": grid.height, "aifill": players}

    def run() -> None:
        settings = game | dict.fromkeys(("gameseed", "mapseed"), next(seeds))
        lines = ["rulesetdir classic", *(f"set {name} {x}" for name, x in settings.items())]
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = str(probe.getsockname()[1])
        with tempfile.TemporaryDirectory() as folder:
            Path(folder).chmod(0o755)
            Path(folder, "bench.serv").write_text("\n".join([*lines, "easy", "start", ""]), "utf-8")
            options = ["--bind", "127.0.0.1", "--port", port, "--Announce", "none", "--exit-on-end"]
            subprocess.run(
                [server, *options, "--read", "bench.serv"],
                cwd=folder,
                env={"HOME": folder},
                user="nobody" if os.getuid() == 0 else None,  # it refuses to run as root
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
            )

    return Job(run, _TURNS)
