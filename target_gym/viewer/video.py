"""Episodes side by side as a picture, a GIF or an MP4."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from importlib.util import find_spec
from itertools import chain
from typing import BinaryIO

import numpy as np
from PIL import Image

from target_gym.core.types import Pixels
from target_gym.viewer.episode import Episode, Track
from target_gym.viewer.scene import Scene

MOST_GIF_FRAMES = 400  # Pillow holds them all at once

_ACROSS = 2


def write_png(file: BinaryIO, episodes: Sequence[Episode], track: Track) -> None:
    [last] = _pictures(episodes, track, most=1)
    Image.fromarray(last).save(file, "png", optimize=True)


def write_gif(file: BinaryIO, episodes: Sequence[Episode], track: Track, fps: float) -> None:
    images = (
        Image.fromarray(pixels).quantize(method=Image.Quantize.FASTOCTREE)
        for pixels in _pictures(episodes, track, MOST_GIF_FRAMES)
    )
    # A GIF's delays are multiples of 10 ms. Rounding each frame's start keeps the mean rate.
    starts_ms = 10 * np.rint(100 / fps * np.arange(MOST_GIF_FRAMES + 1)).astype(int)
    delays_ms = np.diff(starts_ms).tolist()
    next(images).save(file, "gif", save_all=True, append_images=images, duration=delays_ms, loop=0)


def write_mp4(file: BinaryIO, episodes: Sequence[Episode], track: Track, fps: float) -> None:
    import av

    pictures = _pictures(episodes, track)
    first, rate = next(pictures), Fraction(fps).limit_denominator(1000)
    height, width = (size + size % 2 for size in first.shape[:2])  # H.264 halves them for colour
    with av.open(file, "w", "mp4") as video:
        stream = video.add_stream("h264", rate, {"crf": "20"}, width=width, height=height)
        for pixels in chain([first], pictures):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        video.mux(stream.encode())


def check_mp4() -> None:
    if find_spec("av") is None:
        raise ModuleNotFoundError("MP4 needs PyAV: pip install av. GIF needs nothing.", name="av")


def _pictures(
    episodes: Sequence[Episode], track: Track, most: float = math.inf
) -> Iterator[Pixels]:
    """At even strides, up to the last moment. An episode that is over stays on its last frame."""
    scenes = [episode.scene(track) for episode in episodes]
    times = np.unique(np.concatenate([scene.times for scene in scenes]))
    times = times[:: -max(1, math.ceil(len(times) / most))][::-1]

    def at(time: float, scene: Scene, episode: Episode) -> Pixels:
        frame = max(int(np.searchsorted(scene.times, time, "right")) - 1, 0)
        return scene.picture(frame, episode.caption)

    for time in track(times, total=len(times), description="Drawing"):
        tiles = [at(time, *pair) for pair in zip(scenes, episodes, strict=True)]
        tiles += [np.full_like(tiles[0], 255)] * (len(tiles) % _ACROSS * (len(tiles) > 1))
        yield np.vstack([np.hstack(tiles[n : n + _ACROSS]) for n in range(0, len(tiles), _ACROSS)])
