"""The scenario files of the registered tasks."""

import json
from pathlib import Path

from target_gym.blade.json_text import Json


def document_of(name: str) -> Json:
    """They are stored with every key filled in, as the web app needs."""
    return json.loads(Path(__file__).with_name(f"{name}.json").read_bytes())
