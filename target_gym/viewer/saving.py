"""Writing episodes in the format that a file's extension names."""

import os
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

from target_gym.blade import json_text
from target_gym.errors import unknown_name
from target_gym.files import replacing
from target_gym.viewer import tables, video
from target_gym.viewer.acmi import acmi_lines
from target_gym.viewer.episode import Episode, Track, untracked
from target_gym.viewer.page import write_page
from target_gym.viewer.scene import Origin

DEFAULT_ORIGIN = (45.0, -5.0)  # the Bay of Biscay, where the ground is at sea level
DEFAULT_FPS = 20

MOST_EPISODES = {
    **dict.fromkeys([".html", ".gif", ".mp4", ".png"], 4),
    **dict.fromkeys([".acmi", ".jsonl"], 1),
    **dict.fromkeys([".csv", ".npz"], 10**6),
}
TABLES = (".csv", ".npz")


def save_replay(
    path: str | os.PathLike[str],
    *episodes: Episode | Sequence[Episode],
    origin: Origin = DEFAULT_ORIGIN,
    fps: float = DEFAULT_FPS,
    track: Track = untracked,
) -> None:
    """Write episodes to a file, whole or not at all. docs/replays.md describes each format.

    Args:
        path: Ends in .html, .gif, .mp4, .png, .acmi, .jsonl, .csv or .npz.
        episodes: What `tg.record`, `tg.record_rollout` or `tg.record_scenario` gave.
        origin: The latitude and longitude at which a flight starts, in .acmi and .jsonl.
        fps: The frames in a second of video, from 0.1 to 50.
        track: Shows progress, as `rich.progress.track` does.
    """
    flat: list[Any] = [
        one for some in episodes for one in (some if isinstance(some, list | tuple) else [some])
    ]
    for odd in (one for one in flat if not isinstance(one, Episode)):
        raise TypeError(f"Expected episodes from tg.record, got {type(odd).__name__}.")
    path = Path(path).expanduser()
    suffix = checked_format(path, len(flat), origin, fps)
    with replacing(path) as file:
        _write(file, suffix, flat, (float(origin[0]), float(origin[1])), fps, track)


def checked_format(
    path: Path, episodes: int, origin: Origin = DEFAULT_ORIGIN, fps: float = DEFAULT_FPS
) -> str:
    """The extension, if such a file can be made. It is worth asking before the flying."""
    if (suffix := path.suffix.lower()) not in MOST_EPISODES:
        raise unknown_name("extension", suffix, MOST_EPISODES)
    most = MOST_EPISODES[suffix]
    if not 0 < episodes <= most:
        held = f"1 to {most:,} episodes" if most > 1 else "one episode"
        hint = " A .csv or an .npz takes many." * (episodes > 0 and suffix not in TABLES)
        raise ValueError(f"A {suffix} file takes {held}, got {episodes:,}.{hint}")
    if not _within(origin, [(-90, 90), (-180, 180)]):
        raise ValueError(f"origin must be a latitude and a longitude in degrees, got {origin!r}.")
    if not _within([fps], [(0.1, 50)]):
        raise ValueError(f"fps must be from 0.1 to 50, got {fps!r}.")
    if suffix == ".mp4":
        video.check_mp4()
    return suffix


def _write(
    file: BinaryIO, suffix: str, episodes: list[Episode], origin: Origin, fps: float, track: Track
) -> None:
    match suffix:
        case ".html":
            write_page(file, episodes, track)
        case ".png":
            video.write_png(file, episodes, track)
        case ".gif":
            video.write_gif(file, episodes, track, fps)
        case ".mp4":
            video.write_mp4(file, episodes, track, fps)
        case ".csv":
            tables.write_csv(file, episodes, track)
        case ".npz":
            tables.write_npz(file, episodes, track)
        case _:
            [episode] = episodes
            frames = episode.empty_scene().on_earth(episode.tracked_states(track), origin)
            lines = (json_text.dump(frame.document) for frame in frames)
            if suffix == ".acmi":
                lines = (
                    line.encode() for line in acmi_lines(frames, episode.marks(), episode.caption)
                )
            file.writelines(line + b"\n" for line in lines)


def _within(values: Any, bounds: list[tuple[float, float]]) -> bool:
    return len(values) == len(bounds) and all(
        isinstance(value, Real) and low <= float(value) <= high
        for value, (low, high) in zip(values, bounds, strict=True)
    )
