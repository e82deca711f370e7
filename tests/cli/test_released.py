"""Files that version 0.1.0 wrote, kept as they were in released/, open whole."""

import json
from pathlib import Path

import pytest

from harness import build, warpgrind

STORED = Path(__file__).parent / "released"
REPORT = json.loads((STORED / "report.json").read_text())


def test_report_loses_no_field():
    assert {"explore", "remarks", "launches"} < set(REPORT)
    assert len({finding["kind"] for finding in REPORT["findings"]}) >= 7
    run = warpgrind("--merge", STORED / "report.json")
    assert (run.status, run.report) == (66, REPORT)


@pytest.mark.parametrize("option", ["--sarif", "--html", "--log-file"])
def test_report_renders_every_finding(option, tmp_path):
    warpgrind("--merge", f"{option}={tmp_path / 'out'}", STORED / "report.json")
    text = (tmp_path / "out").read_text()
    assert [each["kind"] for each in REPORT["findings"] if each["kind"] not in text] == []


def test_report_may_be_written_over(tmp_path):
    old = tmp_path / "report.json"
    old.write_bytes((STORED / "report.json").read_bytes())
    assert warpgrind(f"--json={old}", build(STORED / "faults.cu")).status == 66
    assert "explore" not in json.loads(old.read_text())


def test_each_suppression_still_hides_its_finding():
    entries = (STORED / "faults.supp").read_text().splitlines()[1::2]
    program = build(STORED / "faults.cu")
    shown = warpgrind("--checks=all", program)
    assert sorted(shown.kinds) == sorted(entry.split(":")[0] for entry in entries)
    run = warpgrind("--checks=all", f"--suppressions={STORED / 'faults.supp'}", program)
    assert (run.status, run.findings, run.report["suppressed"]) == (0, [], len(entries))
    assert run.report["remarks"] == []
