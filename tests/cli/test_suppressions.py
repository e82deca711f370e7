"""What a suppression hides, and what it must not."""

import re

import pytest

from harness import ROOT, build, warpgrind


def test_generated_suppressions_silence_their_findings(probe, tmp_path):
    path = tmp_path / "known"
    warpgrind(f"--gen-suppressions={path}", probe, "overrun", "race")
    run = warpgrind(f"--suppressions={path}", probe, "overrun", "race")
    assert (run.status, run.findings, run.report["suppressed"]) == (0, [], 2)
    run = warpgrind(f"--suppressions={path}", probe, "overrun", "bad-call")
    assert run.kinds == ["api-error"]
    assert re.search(r"known:\d+", run.stderr), "the unused one is named"


@pytest.mark.parametrize("text", ["race:collide\n", "\ufeff# 已知\r\n*:probe.cu:15 # 注释\r\n"])
def test_written_suppressions(probe, tmp_path, text):
    (tmp_path / "known").write_bytes(text.encode())
    run = warpgrind(f"--suppressions={tmp_path}/known", probe, "overrun", "race")
    assert run.kinds == ["out-of-bounds"]


@pytest.mark.parametrize("flags", [(), ("-G",)])
@pytest.mark.parametrize(
    ("entry", "fault", "hidden"),
    [
        ("*:third_party/*", "framework-overrun", True),
        ("*:third_party/*", "framework-race", True),
        ("*:third_party/*", "user-overrun", False),
        ("*:third_party/*", "shared-race", False),
        ("*:third_party/*", "user-branch", False),
        ("*:third_party/*", "shared-barrier", False),
        ("*:framework.cuh:4", "user-overrun", False),
        ("*:for_each", "user-overrun", True),
        ("*:functor.cu", "user-overrun", True),
        ("race:framework.cuh:6", "shared-race", True),
        ("race:functor.cu:14", "shared-race", True),
    ],
)
def test_a_file_hides_only_its_own_lines(tmp_path, flags, entry, fault, hidden):
    (tmp_path / "known").write_text(entry)
    program = build(ROOT / "tests/cli/functor.cu", *flags)
    run = warpgrind(f"--suppressions={tmp_path}/known", program, fault)
    assert (run.status, run.report["suppressed"]) == ((0, 1) if hidden else (66, 0))
    assert hidden or "known:1 does not hide this" in run.findings[0]["notes"][-1]
