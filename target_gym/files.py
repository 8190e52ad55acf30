"""Writing a file atomically, and never over one that the user would lose."""

import errno
import os
import shutil
import stat
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import filelock

CHECKPOINT_HEADER = "header.npy"

_DRAFTS: set[Path] = set()


@contextmanager
def replacing(path: Path, is_checkpoint: bool = False) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` if the block ends without an error.

    Raises:
        OSError: With `path` as its `filename`, if it is protected or the write fails.
    """
    validate_target(path, is_checkpoint)
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        _DRAFTS.add(draft)
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.exists():  # a private file stays private
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        validate_target(path, is_checkpoint)  # it may have appeared since
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
        _DRAFTS.discard(draft)


def validate_target(path: Path, is_checkpoint: bool = False) -> None:
    """Raise `OSError` if `path` is read-only, not a regular file, or another run's checkpoint.

    A rename needs only the directory's permission, so the file's own is checked here.
    """
    if not path.exists():
        return
    if not path.is_file():
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    write_bits = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
    if not (path.stat().st_mode & write_bits and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    if not is_checkpoint and _holds_checkpoint(path):
        raise FileExistsError(errno.EEXIST, "Refusing to replace a checkpoint", str(path))


def write_or_rescue(path: Path, write: Callable[[Path], object]) -> None:
    """Call `write(path)`. If that fails, write a temporary copy and name it in the error."""
    try:
        write(path)
    except OSError as error:
        directory = None
        try:
            directory = tempfile.mkdtemp(prefix="target-gym-")
            write(copy := Path(directory, path.name))
        except OSError:
            if directory:
                shutil.rmtree(directory, ignore_errors=True)
            raise error from None
        reason = f"{error.strerror}: {error.filename or path}" if error.strerror else error
        reason = str(reason).rstrip(".")
        raise type(error)(f"{reason}. The result is in {copy}") from error


@contextmanager
def lock_for_writing(path: Path) -> Iterator[None]:
    """Exclude other writers of `path`. The system releases the lock of a process that dies.

    Raises:
        BlockingIOError: If another process or thread holds the lock.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock_path = target.with_name(f".{target.name}.lock")
    try:
        held = filelock.FileLock(lock_path).acquire(blocking=False)
    except filelock.Timeout:
        raise BlockingIOError(errno.EAGAIN, "Another run is writing", str(path)) from None
    with held:
        try:
            _DRAFTS.add(lock_path)
            yield
        finally:
            _DRAFTS.discard(lock_path)
            with suppress(OSError):
                lock_path.unlink()


def discard_drafts() -> None:
    """For a process that is about to end without unwinding."""
    for draft in list(_DRAFTS):
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def _holds_checkpoint(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        return CHECKPOINT_HEADER in names and any(name.startswith("weights/") for name in names)
    return False
