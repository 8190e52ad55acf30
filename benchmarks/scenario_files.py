"""The scenarios that are timed, by name."""

import json
import os
import re
from pathlib import Path
from typing import Any

from target_gym.files import write_text

_ROOT = Path(__file__).parent.parent
_OWN = _ROOT / "benchmarks" / "scenarios"
_REFERENCE = Path(os.environ.get("TARGET_GYM_REFERENCE", _ROOT.parent / "shared" / "reference"))
_EXAMPLE = _ROOT / "target_gym" / "blade" / "example.json"
_HUGE = _ROOT / "runs" / "huge.json"
_WIDTH_DEGREES = 30  # of `large`


def path_of(scenario: str) -> Path:
    """Panopticon's own files are not ours to ship, and may be absent."""
    if scenario == "huge":
        write_text(_HUGE, side_by_side(path_of("large").read_text(encoding="utf-8"), 10))
        return _HUGE
    own = _EXAMPLE if scenario == "example" else _OWN / f"{scenario}.json"
    return own if own.exists() else _REFERENCE / "scenario" / "public" / f"{scenario}.json"


def side_by_side(text: str, copies: int) -> str:
    """A benchmark scenario repeated eastwards."""

    def shifted(copy: int) -> Any:
        def move(record: dict[str, Any]) -> dict[str, Any]:
            if "longitude" in record:
                record["longitude"] += copy * _WIDTH_DEGREES
            for point in record.get("route", ()):
                point[1] += copy * _WIDTH_DEGREES
            return record

        return json.loads(re.sub(r'"(blue|red)-', rf'"\1-{copy}-', text), object_hook=move)

    first, *others = map(shifted, range(copies))
    for key in ("aircraft", "ships", "facilities", "referencePoints", "missions"):
        for other in others:
            first["currentScenario"][key] += other["currentScenario"][key]
    return json.dumps(first)
