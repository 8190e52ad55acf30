"""The HLO counter and the table of the `h100-compile` benchmark suite."""

import json

import pytest

import tables
from hlo_counts import Counts, count_hlo

CALLEES = """HloModule example, is_scheduled=true

%fused (a: f32[8]) -> f32[8] {
  %a = f32[8]{0} parameter(0)
  %angle = f32[8]{0} atan2(%a, %a)
  ROOT %inner = f32[8]{0} copy(%a)
}

%body (b: f32[8]) -> f32[8] {
  %b = f32[8]{0} parameter(0)
  ROOT %fusion.1 = f32[8]{0} fusion(%b), kind=kLoop, calls=%fused
}

%test (c: f32[8]) -> pred[] {
  %c = f32[8]{0} parameter(0)
  ROOT %fusion.2 = pred[] fusion(%c), kind=kLoop, calls=%fused
}

%nested (d: f32[8]) -> f32[8] {
  %d = f32[8]{0} parameter(0)
  ROOT %branch = f32[8]{0} conditional(%d, %d, %d), branch_computations={%body, %body}
}
"""
TEN_TRIPS = 'backend_config={"known_trip_count":{"n":"10"}}'


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("f32[2,4]{1,0} bitcast(%x)", Counts(0, 0, 0)),
        ("f32[8]{0} copy(%x)", Counts(1, 64, 0)),
        ("(bf16[2,3]{1,0}, /*index=1*/pred[5]{0}) fusion(%x, %x), calls=%fused", Counts(1, 49, 0)),
        ('s64[] custom-call(%x), custom_call_target="triton"', Counts(1, 40, 0)),
        ("f32[8]{0} sort(%x), dimensions={0}, to_apply=%test", Counts(1, 64, 0)),
        ('f32[8]{0} call(%x), to_apply=%body, metadata={op_name="jit(f)"}', Counts(1, 64, 0)),
        ("f32[8]{0} while(%x), condition=%test, body=%body", Counts(2, 33 + 64, 1)),
        (f"f32[8]{{0}} while(%x), condition=%test, body=%body, {TEN_TRIPS}", Counts(20, 970, 0)),
        (
            f"f32[8]{{0}} while(%x), condition=%test, body=%nested, {TEN_TRIPS}",
            Counts(30, 10 * (33 + 2 * 64), 10),
        ),
    ],
)
def test_count_hlo_counts_kernels_bytes_and_host_syncs(instruction, expected):
    entry = (
        f"ENTRY %main () -> f32[8] {{\n  %x = f32[8] parameter(0)\n  ROOT %y = {instruction}\n}}"
    )
    assert count_hlo(f"{CALLEES}\n{entry}\n") == expected


def test_counts_table_divides_bytes_by_env_steps_and_lists_failures(monkeypatch, tmp_path):
    figures = {"steps": 5, "kernels": 1200, "bytes": 600, "host_syncs": 0, "compile_cpu_s": 7.2}
    rows = [
        {"case": ["gradient", "formation", 4], "compared": None} | figures,
        {"case": ["step", "civ", 4], "compared": None, "error": "exit status 1"},
    ]
    run = {"suite": "h100-compile", "hardware": "CPU", "python": "3", "jax": "1", "rows": rows}
    (tmp_path / "h100-compile.json").write_text(json.dumps(run))
    (tmp_path / "page.md").write_text("<!-- counts of h100-compile -->\n<!-- end -->")
    monkeypatch.setattr(tables, "RESULTS", tmp_path)
    page = tables.updated(tmp_path / "page.md")
    assert "| `gradient` | `formation` | 4 | 5 | 1,200 | 30 | 0 | 7 |" in page
    assert "`step` on `civ` was not timed." in page
