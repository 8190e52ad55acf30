"""The files that commands are given."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from target_gym.blade.json_text import ScenarioError
from target_gym.files import validate_target


def check_out(
    out: Path, inputs: Iterable[str | Path | None] = (), is_checkpoint: bool = False
) -> None:
    """A file that cannot be written should fail now, and not after the work."""
    validate_output_path(out, inputs)
    if not (is_checkpoint and out.exists()):  # a finished run is only read
        validate_target(out)


def validate_output_path(out: Path, inputs: Iterable[str | Path | None]) -> None:
    if out.is_dir():
        raise ValueError(f"--out must be a file, and this is a folder: {out}")
    if out.exists() and any(Path(one).exists() and out.samefile(one) for one in inputs if one):
        raise ValueError(f"--out would overwrite its own input: {out}")
    nearest = next(folder for folder in out.resolve().parents if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(nearest)) from None


@contextlib.contextmanager
def naming(path: Path | None) -> Iterator[None]:
    """Say which file a fault is in."""
    try:
        yield
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from None
