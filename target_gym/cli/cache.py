"""JAX's compilation cache, as the command line keeps it."""

import contextlib
import os
import re
import tempfile
import warnings
from pathlib import Path
from typing import Any

import platformdirs

_MAX_CACHE_BYTES = 2**30
_READ_ERROR = r"Error reading persistent compilation cache entry for '(.+?)'"


def keep_compiled_code() -> None:
    """Turn on JAX's compilation cache, before JAX is imported, unless the user has set it up."""
    _replace_damaged_entries()
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    directory = platformdirs.user_cache_path("target_gym", appauthor=False)
    with contextlib.suppress(OSError):  # with a read-only home it only starts more slowly
        directory.mkdir(0o700, parents=True, exist_ok=True)  # what is in it gets run
        tempfile.TemporaryFile(dir=directory).close()
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(directory)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MAX_CACHE_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def _replace_damaged_entries() -> None:
    """JAX warns of an entry that it cannot read and recompiles, but never overwrites the entry."""
    show_warning = warnings.showwarning

    def handle_warning(message: Warning | str, *args: Any, **options: Any) -> None:
        match = re.match(_READ_ERROR, str(message))
        if not (match and _delete_damaged_entries(match[1])):
            show_warning(message, *args, **options)

    warnings.filterwarnings("always", _READ_ERROR)
    warnings.showwarning = handle_warning


def _delete_damaged_entries(module_name: str) -> bool:
    from jax._src.compilation_cache import decompress_executable

    has_deleted = False
    for path in Path(os.environ.get("JAX_COMPILATION_CACHE_DIR", "")).glob("*-cache"):
        if path.name.startswith(f"{module_name}-"):
            try:
                decompress_executable(path.read_bytes())
            except Exception:  # zlib and zstd each have their own
                with contextlib.suppress(OSError):
                    path.unlink()
                    has_deleted = True
    return has_deleted
