"""Offered fixes are applied to the source, which is then built and run."""

import json
import os
import re
import shlex

import pytest

from harness import BUILD, PROGRAMS, build, warpgrind
from scenarios import read_scenarios

KINDS = PROGRAMS / "fixes" / "kinds.cu"
SOURCES = [KINDS, *sorted(PROGRAMS.glob("race/*.cu"))]
# Their twins are given other arguments, and so compute something else.
OTHER_TWINS = {"outside_wide_tile", "byte_against_word", "bit_fields"}
PRINTING = {**os.environ, "PRINT_BUFFERS": "1"}


def edited(text, edits):
    """`edits` are (line, column, end line, end column, new text), with columns in bytes."""
    starts = [0, *(found.end() for found in re.finditer(b"\n", text))]
    for line, column, end_line, end_column, new in sorted(edits, reverse=True):
        begin, end = starts[line - 1] + column - 1, starts[end_line - 1] + end_column - 1
        text = text[:begin] + new.encode() + text[end:]
    return text


def edits_of(findings):
    keys = "line", "column", "end_line", "end_column", "text"
    fixes = [finding["fix"] for finding in findings if "fix" in finding]
    return frozenset(tuple(edit[key] for key in keys) for fix in fixes for edit in fix["edits"])


def grave(run):
    return [finding for finding in run.findings if finding["severity"] != "note"]


def options_of(scenario):
    return shlex.split(" ".join(scenario.values("options")))


def plan_builds(offers):
    """Scenarios share a build unless one's edits are in a function that the other runs."""
    builds = []
    for offer in offers:
        _, edits, functions = offer
        for others in builds:
            if all(edits == theirs or not functions & used for _, theirs, used in others):
                others.append(offer)
                break
        else:
            builds.append([offer])
    return builds


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_each_offered_fix_gives_a_clean_run_and_the_right_result(source):
    flags = shlex.split(" ".join(re.findall(r"(?m)^// nvcc: (.*)", source.read_text())))
    racy = [s for s in read_scenarios(source) if any("race" in mark.kinds for mark in s.marks)]
    offers = []
    for scenario in racy:
        run = warpgrind(*options_of(scenario), build(source, *flags), *scenario.arguments)
        only_races = all(mark.kinds == ["race"] for mark in scenario.marks)
        if only_races and (edits := edits_of(run.findings)):
            assert all("fix" in finding for finding in grave(run)), run.stderr
            sides = [p for f in run.findings for p in f["locations"] if p["role"] != "launch"]
            frames = [f for p in sides for f in p.get("stack", []) if "module" not in f]
            own = {frame["function"] for frame in frames if frame["file"].endswith(source.name)}
            offers.append((scenario, edits, own))
    assert offers or source != KINDS
    for number, together in enumerate(plan_builds(offers)):
        mended = BUILD / "programs" / f"mended-{number}-{source.name}"
        mended.write_bytes(edited(source.read_bytes(), set().union(*(e for _, e, _ in together))))
        program = build(mended, *flags, f"-I{source.parent}", "-DMENDED=true")
        for scenario, _, _ in together:
            options = options_of(scenario)
            run = warpgrind(*options, program, *scenario.arguments)
            assert (run.status, grave(run)) == (0, []), scenario.name + run.stdout + run.stderr
            if source != KINDS and scenario.name not in OTHER_TWINS:
                unchecked = [*options, "--checks=none", program, *scenario.arguments]
                result = warpgrind(*unchecked, env=PRINTING).stdout
                assert result == warpgrind(*unchecked, "fixed", env=PRINTING).stdout, scenario.name


def sarif_edits(text, result):
    """As `edited` takes them. SARIF's columns count characters."""
    lines = text.decode("utf-8-sig").split("\n")
    for change in result["fixes"][0]["artifactChanges"]:
        for replacement in change["replacements"]:
            region = replacement["deletedRegion"]
            ends = [(region[f"{end}Line"], region[f"{end}Column"]) for end in ("start", "end")]
            place = [
                (line, len(lines[line - 1][: column - 1].encode()) + 1) for line, column in ends
            ]
            yield *place[0], *place[1], replacement["insertedContent"]["text"]


SAVED = """// 两个错误
__global__ void both(int *out, int *total) {
\t__shared__ int tile[64];
\ttile[threadIdx.x] = 1; // 写
\tout[threadIdx.x] = tile[63 - threadIdx.x];
\t/* 总和 */ *total += 1 < 2;
}
int main() {
\tint *out, *total;
\tcudaMalloc(&out, 256);
\tcudaMalloc(&total, 4);
\tcudaMemset(total, 0, 4);
\tboth<<<1, 64>>>(out, total);
}
"""


def test_every_format_has_the_edits_of_a_file_as_windows_saves_it(tmp_path):
    source = tmp_path / "my kernels" / "both.cu"
    source.parent.mkdir()
    source.write_bytes(SAVED.replace("\n", "\r\n").encode("utf-8-sig"))
    files = {name: tmp_path / f"report.{name}" for name in ("sarif", "html", "gen-suppressions")}
    program = build(source)
    run = warpgrind(*(f"--{name}={path}" for name, path in files.items()), program)

    wanted = SAVED.replace("// 写\n", "// 写\n\t__syncthreads();\n")
    wanted = wanted.replace("*total += 1 < 2;", "atomicAdd(total, 1 < 2);").replace("\n", "\r\n")
    assert edited(source.read_bytes(), edits_of(run.findings)) == wanted.encode("utf-8-sig")
    results = json.loads(files["sarif"].read_text())["runs"][0]["results"]
    from_sarif = {edit for result in results for edit in sarif_edits(source.read_bytes(), result)}
    assert from_sarif == edits_of(run.findings)
    assert "atomicAdd(total, 1 &#60; 2);</div>" in files["html"].read_text()

    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(run.report))
    assert warpgrind("--merge", saved).findings == run.findings


def test_generated_suppressions_hide_every_race_of_a_finding(tmp_path):
    program, path = build(KINDS, "-arch=sm_90"), tmp_path / "known.txt"
    run = warpgrind(f"--gen-suppressions={path}", program, "grouped")
    assert [finding["facts"]["races"] for finding in run.findings] == [2]
    run = warpgrind(f"--suppressions={path}", program, "grouped")
    assert (run.status, run.findings, run.report["suppressed"]) == (0, [], 2)


def test_what_follows_from_a_suppressed_race_is_shown(tmp_path):
    path = tmp_path / "known.txt"
    path.write_text("race:make_indices\n")
    run = warpgrind(f"--suppressions={path}", build(KINDS, "-arch=sm_90"), "aftermath")
    assert (run.status, run.kinds) == (66, ["out-of-bounds"]), run.stderr
