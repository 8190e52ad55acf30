"""`target-gym replay` from start to end, and the page that it writes."""

import shutil
import tempfile
import time
from pathlib import Path

from scenario_files import path_of
from target_gym.bench.case import Case
from target_gym.bench.commands import ENTRY, python_job
from target_gym.bench.worker import Job

# The median milliseconds from a move of the slider to its frame, at 20 places along it.
_SCRUB = """async () => {
  const scrub = document.getElementById("scrub"), times = [];
  for (let n = 1; n <= 20; n++) {
    const began = performance.now();
    scrub.value = Math.round((n * scrub.max) / 20);
    scrub.dispatchEvent(new Event("input"));
    do await new Promise(requestAnimationFrame);
    while (document.body.dataset.frame !== scrub.value);
    times.push(performance.now() - began);
  }
  return times.sort((a, b) => a - b)[10];
}"""


def replay(case: Case) -> Job:
    """`case.task` is the command's arguments, which end with the name of the file to write."""
    source, *options, name = case.task.split()
    source = str(path_of(source.removesuffix(".json"))) if source.endswith(".json") else source
    folder = tempfile.TemporaryDirectory()
    job = python_job(ENTRY, "replay", source, *options, f"{folder.name}/{name}")

    def inspect() -> dict[str, float]:
        out = Path(folder.name, name)
        page = _in_browser(out) if out.suffix == ".html" else {}
        return {"file_mb": out.stat().st_size / 1e6} | page

    return job._replace(facts=inspect)


def _in_browser(path: Path) -> dict[str, float]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page, began = browser.new_page(), time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-frame]")
        return {"load_s": time.perf_counter() - began, "scrub_ms": page.evaluate(_SCRUB)}
