"""The frames of a study's watched run, kept apart until the study has its results."""

import errno
import hashlib
import re
import shutil
import tempfile
from pathlib import Path

from target_gym.blade import json_text
from target_gym.blade.json_text import Json
from target_gym.files import replacing, validate_target, write_or_rescue

_SCENARIO_KEY = re.compile(rb'"(currentScenario|sides|aircraft|ships|facilities|airbases)"')
_PREFIX_BYTES = 2**20


class FrameSpool:
    """Collects frames in a temporary file, so that a failed write does not stop the study."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._error: OSError | None = None
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  # `save_frames` closes it

    def append_frame(self, frame: Json) -> None:
        try:
            self._file.write(json_text.dump(frame) + b"\n")
        except OSError as error:
            self._error = OSError(error.errno, error.strerror, str(self._path))

    def save_frames(self) -> None:
        """Write the frames, unless that would replace a scenario with other contents."""
        with self._file:
            if self._error:
                raise self._error
            write_or_rescue(self._path, self._copy_frames)

    def _copy_frames(self, path: Path) -> None:
        validate_target(path)
        if path.suffix.lower() == ".json" and path.exists() and self._is_other_scenario(path):
            raise FileExistsError(errno.EEXIST, "Refusing to replace a scenario", str(path))
        self._file.seek(0)
        with replacing(path) as file:
            shutil.copyfileobj(self._file, file)

    def _is_other_scenario(self, path: Path) -> bool:
        with path.open("rb") as file:
            # A search and not a parse, so that a scenario with an error, or in UTF-16, counts.
            if not _SCENARIO_KEY.search(file.read(_PREFIX_BYTES).replace(b"\0", b"")):
                return False
            file.seek(0)
            self._file.seek(0)
            old, new = (hashlib.file_digest(each, "sha256").digest() for each in (file, self._file))
        return old != new
