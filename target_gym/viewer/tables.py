"""Episodes as one table: CSV to read, and NPZ to train on."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from target_gym.viewer.episode import Block, Episode, Table, Track, untracked

FORMAT = 1

_ONLY_IN_NPZ = ("next_obs", "action_mask")
_STARTS_A_FORMULA = tuple("=+-@'")


def write_csv(file: BinaryIO, episodes: Sequence[Episode], track: Track) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text)
    for index, part in enumerate(_parts(episodes, track)):
        columns: dict[str, Any] = {}
        for name, column in part.items():
            if isinstance(column, list):
                columns[name] = map(_as_text, column)
            elif not isinstance(column, Block):
                columns[name] = _as_cells(column)
            elif name not in _ONLY_IN_NPZ:
                pairs = zip(column.names, _as_cells(column.values.T), strict=True)
                columns |= {f"{name}.{own}": cells for own, cells in pairs}
        if index == 0:
            writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
    text.detach()


def write_npz(file: BinaryIO, episodes: Sequence[Episode], track: Track) -> None:
    """Text is stored once, as NAME_labels, and the column NAME indexes that."""
    arrays: dict[str, Any] = {"format": FORMAT, "about": json.dumps(episodes[0].about())}
    parts: dict[str, list[np.ndarray]] = defaultdict(list)
    labels: dict[str, dict[str, int]] = defaultdict(dict)
    for part in _parts(episodes, track):
        for name, column in part.items():
            if isinstance(column, Block):
                arrays[f"{name}_names"], column = column
            elif isinstance(column, list):
                known = labels[name]
                column = np.array([known.setdefault(t, len(known)) for t in column], np.int32)
            parts[name].append(column)
    arrays |= {f"{name}_labels": np.array(list(known), str) for name, known in labels.items()}
    arrays |= {name: np.concatenate(each) for name, each in parts.items()}
    np.savez(file, allow_pickle=False, **arrays)


def _parts(episodes: Sequence[Episode], track: Track) -> Iterator[Table]:
    outer, inner = (track, untracked) if len(episodes) > 1 else (untracked, track)
    first = None
    for index, episode in enumerate(outer(episodes, total=len(episodes), description="Writing")):
        about = episode.about()
        for part in episode.table(inner):
            names = {k: v.names if isinstance(v, Block) else None for k, v in part.items()}
            if (first := first or (about, names)) != (about, names):
                raise ValueError("One table takes episodes of one task and size, recorded alike.")
            count = len(next(iter(part.values())))
            yield {
                "episode": np.full(count, index, np.int32),
                "policy": [str(episode.label)] * count,
                "seed": np.full(count, -1 if episode.seed is None else episode.seed),
                **part,
            }


def _as_cells(values: np.ndarray) -> list[Any]:
    """The shortest text that reads back as each number. NaN is an empty cell."""
    if values.dtype.kind != "f":
        return values.astype(int).tolist()
    return np.where(np.isnan(values), "", values.astype(str)).tolist()


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless a quote comes first."""
    return "'" * text.lstrip().startswith(_STARTS_A_FORMULA) + text
