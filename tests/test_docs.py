import ast
import dataclasses
import re
import runpy
import shlex

import pytest

import tables
import target_gym as tg
from support import ROOT, code_of
from target_gym import registry
from target_gym.cli.arguments import make_parser
from target_gym_baselines.learning.settings import ChoiceSettings, GradientSettings, PpoSettings

PAGES = [ROOT / "README.md", ROOT / "PHYSICS.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture
def run_script(monkeypatch, tmp_path):
    """Runs a script, and keeps the tasks and files that it makes from other tests."""
    monkeypatch.setattr(registry, "_TASKS", dict(registry._TASKS))
    monkeypatch.chdir(tmp_path)
    return lambda script: runpy.run_path(str(script), run_name="__main__")


@pytest.mark.slow
@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.name)
def test_an_example_prints_a_result_and_checks_it(script, run_script, capsys):
    assert any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(read(script))))
    run_script(script)
    assert capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if code_of(page)], ids=lambda page: page.name
)
def test_the_code_on_a_page_runs(page, run_script, tmp_path):
    """The README's runs in an installed package: see test_install.py."""
    script = tmp_path / "example.py"
    script.write_text(code_of(page), "utf-8")
    run_script(script)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", read(page)):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_reference_has_every_public_name():
    assert set(re.findall(r"::: target_gym\.(\w+)\n", read(ROOT / "docs" / "api.md"))) == {
        *tg.__all__
    }


def test_every_command_in_the_docs_is_valid():
    lines = re.findall(r"^target-gym (.*)", "\n".join(map(read, PAGES)), re.MULTILINE)
    assert lines and all(
        make_parser().parse_args(shlex.split(line, comments=True)) for line in lines
    )


def test_every_parameter_is_documented_with_its_default_and_unit():
    text = read(ROOT / "PHYSICS.md") + read(ROOT / "docs" / "flight.md")
    rows = {
        name: rest for name, *rest in re.findall(r"\| `(\w+)` \| ([-(\d][^|]*) \|([^|]*)\|", text)
    }
    for field in dataclasses.fields(tg.FormationParams):
        assert f"`{field.name}`" in text
        if "quantity" in field.metadata and field.name not in {
            "max_steps_in_episode",
            "failure_cost",
        }:
            default, unit = rows[field.name]
            assert ast.literal_eval(default) == pytest.approx(field.default, rel=1e-5), field.name
            assert unit.strip() == field.metadata["quantity"].unit, field.name


def test_every_training_setting_is_documented_with_its_defaults():
    rows = re.findall(r"\| `(\w+)` \|" + 3 * r"([ \d.e]*)\|", read(ROOT / "docs" / "training.md"))
    for column, settings in enumerate([PpoSettings(), ChoiceSettings(), GradientSettings()], 1):
        documented = {row[0]: float(row[column]) for row in rows if row[column].strip()}
        assert {"horizon": settings.horizon} | documented == dataclasses.asdict(settings)


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_the_performance_tables_are_the_recorded_results(page):
    assert "<!-- table of" in read(page)
    assert read(page) == tables.updated(page)
