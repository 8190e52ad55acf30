"""Draws the manual's pictures. The screenshots need Chromium on PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import target_gym as tg
from target_gym.files import replacing
from target_gym.viewer.episode import Episode, untracked

FOLDER = Path(__file__).parents[1] / "pictures"
FRAMES = {
    "plane3d_heading": 40,
    "patrol": 12,
    "formation": 12,
    "strike": 11,
    "air_battle": 11,
    "fleet_defence": 14,
    "civ": 120,
}


def main() -> None:
    flown = {}
    for name, frame in FRAMES.items():
        [flown[name]] = tg.record(name, tg.make_expert(name), label="expert")
        _save(name, Image.fromarray(flown[name].scene(untracked).picture(frame, "expert")))
    [trained] = tg.record("air_battle", tg.make_policy("air_battle"), label="trained")
    _save("replay", _screenshot([flown["formation"]], frame=12, height=592))
    _save("side_by_side", _screenshot([flown["air_battle"], trained], frame=11, height=820))


def _screenshot(episodes: list[Episode], frame: int, height: int) -> Image.Image:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        tg.save_replay(path := Path(folder) / "replay.html", episodes)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 1360, "height": height})
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-frame]")
        page.fill("#scrub", str(frame))
        page.locator("#scrub").blur()
        page.wait_for_selector(f"body[data-frame='{frame}']")
        return Image.open(io.BytesIO(page.screenshot()))


def _save(name: str, image: Image.Image) -> None:
    with replacing(FOLDER / f"{name}.png") as file:
        image.save(file, "png", optimize=True)


if __name__ == "__main__":
    main()
