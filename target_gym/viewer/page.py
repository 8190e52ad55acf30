"""Episodes side by side in one HTML file, which holds Plotly, its scripts and its data."""

import base64
import gzip
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any, BinaryIO

import numpy as np
from plotly.offline import get_plotlyjs

from target_gym.blade.json_text import Json
from target_gym.viewer.episode import Episode, Track

_ASSETS = files("target_gym.viewer") / "assets"
_SCRIPTS = ("plots.js", "charts.js", "flight.js", "map.js", "board.js", "player.js")


def write_page(file: BinaryIO, episodes: Sequence[Episode], track: Track) -> None:
    """Users' text goes in as compressed JSON, where no markup can reach the parser."""
    runs = [_run(episode, track) for episode in episodes]
    numbers = bytearray()
    described = json.dumps(_lifted(runs, numbers), separators=(",", ":"), allow_nan=False)
    page = Template(_asset("page.html")).substitute(
        title=html.escape(", ".join(dict.fromkeys(run["title"] for run in runs))),
        style=_asset("page.css"),
        plotly=get_plotlyjs(),
        runs=_packed(described.encode()),
        numbers=_packed(np.frombuffer(numbers, np.uint8).reshape(-1, 4).T.tobytes()),
        script="\n".join(map(_asset, _SCRIPTS)),
    )
    file.write(page.encode())


def _run(episode: Episode, track: Track) -> Json:
    scene = episode.scene(track)
    return {
        "title": scene.title,
        "caption": episode.caption,
        "outcome": [
            f"{name.replace('_', ' ')} {readable(value)}"
            for name, value in episode.outcome().items()
        ],
        "times": scene.times,
        "unit": scene.time_unit,
        "marks": sorted(scene.marks + episode.marks(), key=lambda mark: mark.frame),
        "view": scene.view(),
        "charts": scene.charts() + episode.charts(),
    }


def readable(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value + 0:.4g}"


def _lifted(value: Any, numbers: bytearray) -> Any:
    """JSON data, in which each array is its place in `numbers`, and a point is its x and y."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, complex | np.ndarray) and np.iscomplexobj(value):
        value = {"x": value.real, "y": value.imag}
    if isinstance(value, dict):
        return {name: _lifted(item, numbers) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_lifted(item, numbers) for item in value]
    if isinstance(value, np.ndarray):
        numbers += value.astype("<f4").tobytes()
        return {"floats": [len(numbers) - 4 * value.size, value.size]}
    return value


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, compresslevel=4, mtime=0)).decode()


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")
