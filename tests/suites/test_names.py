"""A finding names its test in every format, and --junit lists the tests."""

import json
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import ROOT, build, needs, warpgrind

HERE = Path(__file__).parent
INCLUDE = Path("/usr/include")
with_googletest = needs((INCLUDE / "gtest").exists(), "GoogleTest")
NOT_ENDING = "--gtest_filter=-Ending*"
OVERRUNS = ["Fill.Overrun", "Fixture.TearDown", "All/Sized.Fills/1"]


@pytest.fixture(scope="module")
def library():
    return build(ROOT / "tests/cli/fill.cu", "-shared", "-Xcompiler=-fPIC")


def with_library(source, library, *flags):
    return build(HERE / source, f"-Xlinker={library}", "-cudart=none", "-Xcompiler=-g0", *flags)


@pytest.fixture(scope="module")
def googletest(library):
    return with_library("googletest.cpp", library, "-lgtest_main", "-lgtest")


def named(run):
    return {finding["kind"]: finding.get("tests") for finding in run.findings}


def junit(path):
    """The element that each test has, or None."""
    root = ElementTree.parse(path).getroot()
    cases = {case.get("name"): next(iter(case), None) for case in root.iter("testcase")}
    tags = {name: None if inner is None else inner.tag for name, inner in cases.items()}
    counts = [len(tags), *(list(tags.values()).count(tag) for tag in ("failure", "error"))]
    assert [int(root.get(key)) for key in ("tests", "failures", "errors")] == counts
    assert int(root[0].get("skipped")) == list(tags.values()).count("skipped")
    return tags


@with_googletest
def test_googletest_in_every_format(googletest, tmp_path):
    files = [f"--{form}={tmp_path / form}" for form in ("junit", "sarif", "html")]
    run = warpgrind(*files, googletest, NOT_ENDING)
    assert named(run) == {"out-of-bounds": OVERRUNS, "nan": ["Fill.Infinity"]}
    assert "errors in 3 of 8 tests:\n  Fill.Overrun\n" in run.stderr
    assert junit(tmp_path / "junit") == {
        **dict.fromkeys(["Fill.Good", "Fill.NoKernel", "All/Sized.Fills/0", "All/Sized.Fills/2"]),
        **dict.fromkeys(OVERRUNS, "failure"),
        "Fill.Infinity": "system-out",
    }
    assert "out[threadIdx.x] = 1 / divisor" in (tmp_path / "junit").read_text()
    result = json.loads((tmp_path / "sarif").read_text())["runs"][0]["results"][0]
    assert result["properties"]["tests"] == OVERRUNS
    texts = [run.stderr, result["message"]["text"], (tmp_path / "html").read_text()]
    texts.append(warpgrind("--format=editor", googletest, NOT_ENDING).stderr)
    texts.append(warpgrind("--tool=memcheck", googletest, NOT_ENDING).stdout)
    assert [text for text in texts if ", ".join(OVERRUNS) not in text] == []


@with_googletest
def test_shards_are_joined(googletest, tmp_path):
    for shard in "01":
        chosen = {**os.environ, "GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": shard}
        report = warpgrind(googletest, NOT_ENDING, env=chosen).report
        (tmp_path / shard).write_text(json.dumps(report))
    run = warpgrind("--merge", "--junit=all", "0", "1", cwd=tmp_path)
    assert sorted(named(run)["out-of-bounds"]) == sorted(OVERRUNS)
    assert len(junit(tmp_path / "all")) == 8


@with_googletest
def test_a_failed_run_is_never_all_green(googletest, tmp_path):
    warpgrind("--junit=out", googletest, "--gtest_filter=*.Fails", cwd=tmp_path)
    assert junit(tmp_path / "out") == {"Ending.Fails": None, "(outside the tests)": "error"}
    warpgrind("--junit=out", googletest, "--gtest_filter=*.Good:*.Crashes", cwd=tmp_path)
    assert junit(tmp_path / "out") == {"Fill.Good": None, "Ending.Crashes": "error"}


@with_googletest
def test_a_skipped_test_is_no_pass(googletest, tmp_path):
    chosen = "--gtest_filter=*.Good:*.Skips*:*.Fills/0"
    run = warpgrind("--junit=out", googletest, chosen, "--gtest_repeat=2", cwd=tmp_path)
    skipped = ["Ending.Skips", "Ending.SkipsAfterWarning", "EndingInSetUp.Skips"]
    expected = {
        **dict.fromkeys(["Fill.Good", "All/Sized.Fills/0"]),
        **dict.fromkeys(["Ending.SkipsAfterFailure", "Ending.SkipsOnce"]),
        **dict.fromkeys(skipped, "skipped"),
        "Ending.SkipsAfterOverrun": "failure",
    }
    assert junit(tmp_path / "out") == expected
    assert "<skipped/>\n      <system-out>warning[nan]" in (tmp_path / "out").read_text()
    (tmp_path / "saved").write_text(json.dumps(run.report))
    warpgrind("--merge", "--junit=merged", "saved", cwd=tmp_path)
    assert junit(tmp_path / "merged") == expected


@needs((INCLUDE / "catch2").exists(), "Catch2")
def test_catch2(library, tmp_path):
    is_version_3 = (INCLUDE / "catch2/catch_test_macros.hpp").exists()
    program = with_library("catch2.cpp", library, *["-lCatch2Main", "-lCatch2"] * is_version_3)
    warpgrind("--junit=out", program, cwd=tmp_path)
    assert junit(tmp_path / "out") == {
        "good": None,
        'an <overrun> & "读"': "failure",
        "good again": None,
    }


def test_pytest_and_the_programs_that_it_starts(library, probe, tmp_path):
    (tmp_path / "test_it.py").write_text(f"""if True:
        import ctypes, pytest, subprocess
        @pytest.mark.parametrize("threads", [33, 32])
        def test_fill(threads): ctypes.CDLL({str(library)!r}).run(threads, ctypes.c_float(1))
        def test_child(): subprocess.run([{str(probe)!r}, "overrun"])
        @pytest.mark.skip
        def test_marked(): pass
        def test_skips(): subprocess.run([{str(probe)!r}]), pytest.skip()
        @pytest.mark.xfail
        def test_known_to_fail(): assert False
    """)
    warpgrind("--junit=out", sys.executable, "-m", "pytest", cwd=tmp_path)
    assert junit(tmp_path / "out") == {
        "test_it.py::test_fill[33]": "failure",
        "test_it.py::test_fill[32]": None,
        "test_it.py::test_child": "failure",
        "test_it.py::test_marked": "skipped",
        "test_it.py::test_skips": "skipped",
        "test_it.py::test_known_to_fail": None,
    }


def test_a_program_without_tests_is_one(probe, tmp_path):
    run = warpgrind("--junit=out", probe, "overrun", cwd=tmp_path)
    assert junit(tmp_path / "out") == {probe.name: "failure"}
    assert "tests" not in run.report


@pytest.fixture
def project(probe, tmp_path):
    """A build folder, of which CTest needs only the lists of tests."""
    folder = tmp_path / "my build"
    (folder / "inner").mkdir(parents=True)
    script = folder / "by size.sh"
    script.write_text(f'#!/bin/sh\n"{probe}" $FAULT\ntrue\n')
    script.chmod(0o755)
    (folder / "CTestTestfile.cmake").write_text(f"""
        add_test(good "{probe}")
        add_test([=[an overrun]=] "{probe}" overrun)
        add_test(no_cuda true)
        subdirs(inner)""")
    (folder / "inner/CTestTestfile.cmake").write_text(f"""
        add_test(script_good "{script}")
        add_test(script_bad "{script}")
        set_tests_properties(script_good PROPERTIES ENVIRONMENT FAULT=)
        set_tests_properties(script_bad PROPERTIES ENVIRONMENT FAULT=overrun)""")
    return folder


def test_ctest_fails_the_tests_that_have_errors(project, tmp_path):
    options = ["--test-dir", project, "-j2", "--output-on-failure"]
    run = warpgrind("--junit=out", "ctest", *options, cwd=tmp_path)
    assert run.status == 66
    assert "2 tests failed out of 5" in run.stdout and "error[out-of-bounds]" in run.stdout
    assert junit(tmp_path / "out") == {
        **dict.fromkeys(["good", "no_cuda", "script_good"]),
        **dict.fromkeys(["an overrun", "script_bad"], "failure"),
    }
    assert "an overrun" in (project / "Testing/Temporary/LastTest.log").read_text()


def test_ctest_passes_what_is_suppressed(project):
    (project / "known").write_text("out-of-bounds:*\n")
    run = warpgrind("--suppressions=known", "ctest", cwd=project)
    assert run.status == 0 and "100% tests passed" in run.stdout


@with_googletest
def test_googletest_under_ctest(googletest, tmp_path):
    (tmp_path / "CTestTestfile.cmake").write_text(f"""
        add_test(whole "{googletest}" --gtest_filter=Fill.*)
        add_test(alone "{googletest}" --gtest_filter=Fixture.TearDown)
        add_test(skips "{googletest}" --gtest_filter=Ending.Skips)""")
    found = named(warpgrind("--junit=out", "ctest", cwd=tmp_path))["out-of-bounds"]
    assert junit(tmp_path / "out")["skips"] == "skipped"
    assert sorted(found) == ["alone", "whole / Fill.Overrun"]
