"""Recordings: one whole scenario file on each line, in time order, as the web app plays them."""

import json
import logging
import re
from datetime import datetime
from itertools import count
from pathlib import Path

from target_gym.blade import json_text, layout
from target_gym.blade.json_text import Json, ScenarioError
from target_gym.files import replacing

MOST_BYTES = 2**30
_FULL_BYTES = 10 * 2**20
_NAME_BYTES = 160  # leaves room for a suffix in the 255 that file systems allow

_log = logging.getLogger("target_gym.blade")


def frames(path: Path) -> list[Json]:
    """The last line for each time, in time order. Other lines are skipped, with a warning."""
    by_time, skipped = {}, []
    data = json_text.read_bytes(path, MOST_BYTES)
    if not json.detect_encoding(data).startswith("utf-8"):
        data = json_text.decode(data).encode()
    for line in re.finditer(rb"\S[^\r\n]*", data):
        text = json_text.decode(line[0])  # by line, since any line may end inside a character
        try:
            frame = layout.parse_file(text)
            by_time[float(frame["currentScenario"]["currentTime"])] = frame
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            skipped.append(
                str(error) if isinstance(error, ScenarioError) else "no currentScenario.currentTime"
            )
    if not by_time:
        raise ScenarioError(
            f"{skipped[0] if skipped else '$: empty'}, and no line of the recording is a scenario"
        )
    if skipped:
        _log.warning("Skipped %d lines of %s. The first: %s", len(skipped), path, skipped[0])
    return [by_time[time] for time in sorted(by_time)]


def documents(path: Path) -> list[Json]:
    """The frames in today's layout. An error says which frame it is in."""
    checked = []
    logged_side_ids: set[str] = set()
    for frame in frames(path):
        try:
            checked.append(layout.document(frame, logged_side_ids))
        except ScenarioError as error:
            time = json_text.brief(frame["currentScenario"]["currentTime"])
            raise ScenarioError(f"{error} (in the frame whose currentTime is {time})") from None
    return checked


def file_name(scenario_name: str) -> str:
    """The name, less whatever could lead to another folder or that a file system refuses."""
    plain = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", scenario_name).lstrip(". ")
    return plain.encode()[:_NAME_BYTES].decode(errors="ignore") or "Scenario"


class Recorder:
    """Gathers frames, and writes them to a folder when asked or when they fill a file."""

    def __init__(self, name: str, time: float) -> None:
        self.name, self.last_timed = name, time
        self._lines: list[bytes] = []
        self._times: list[float] = []
        self._size = 0
        self.has_unwritten_frames = False

    def add(self, envelope: Json, folder: Path) -> None:
        self._lines.append(json_text.dump(envelope) + b"\n")
        self._times.append(envelope["currentScenario"]["currentTime"])
        self._size += len(self._lines[-1])
        self.has_unwritten_frames = True
        if self._size > _FULL_BYTES:
            self.write(folder)
            self._lines, self._times, self._size = [], [], 0

    def write(self, folder: Path) -> Path | None:
        """Another recording of the same name is kept, and this one is numbered."""
        if not self._lines:
            return None
        first, last = (f"{datetime.fromtimestamp(self._times[end]):%H%M%S}" for end in (0, -1))
        stem, data = f"{file_name(self.name)} Recording {first} - {last}", b"".join(self._lines)
        paths = (folder / f"{stem}{f' ({n})' if n > 1 else ''}.jsonl" for n in count(1))
        path = next(
            path for path in paths if not path.exists() or data.startswith(path.read_bytes())
        )
        with replacing(path) as file:
            file.write(data)
        self.has_unwritten_frames = False
        return path
