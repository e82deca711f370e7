#!/usr/bin/env python3
"""Runs the scenarios of .cu files under warpgrind; docs/testing.md gives their format."""

import argparse
import difflib
import re
import shlex
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import build, warpgrind

DIRECTIVE = re.compile(r"// (options|each|says|never says|prints|output|status): (.*)")
SCENARIO = re.compile(r"(BUG|OK)\((\w+)\)|// (bug|ok):(.*)")
MARK = re.compile(r'// expect(?: ([\w, -]+))?: ([a-z|-]+)(?: (error|warning|note))?(?: "(.*?)")?')


@dataclass
class Mark:
    line: int
    kinds: list
    severity: str
    text: str

    def fits(self, finding, source):
        places = finding["locations"]
        words = [finding["message"], *finding["notes"], *finding["help"]]
        words += [place.get("label", "") for place in places]
        return (
            finding["kind"] in self.kinds
            and self.severity in ("", finding["severity"])
            and any(self.text in text for text in words)
            and any(p["line"] == self.line and Path(p["file"]).name == source.name for p in places)
        )


@dataclass
class Scenario:
    arguments: list
    buggy: bool
    directives: list
    marks: list = field(default_factory=list)

    @property
    def name(self):
        return self.arguments[0] if self.arguments else ""

    def values(self, key):
        return [value for name, value in self.directives if name == key]

    def twin(self):
        kept = [(name, value) for name, value in self.directives if name in ("options", "each")]
        return replace(
            self, arguments=[*self.arguments, "fixed"], buggy=False, directives=kept, marks=[]
        )


def read_scenarios(source):
    lines = source.read_text().splitlines()
    scenarios, pending = [], []
    for line in lines:
        if found := DIRECTIVE.match(line):
            pending.append(found.groups())
        elif found := SCENARIO.match(line):
            buggy = (found[1] or found[3]).lower() == "bug"
            scenarios.append(Scenario(shlex.split(found[2] or found[4]), buggy, pending))
            pending = []
    if pending:
        sys.exit(f"{source}: no scenario follows '// {pending[0][0]}:'")
    for number, line in enumerate(lines, 1):
        marks = MARK.findall(line)
        if len(marks) != len(re.findall(r"// expect\b", line)):
            sys.exit(f"{source}:{number}: cannot read this expectation")
        target = number
        while marks and lines[target - 1].lstrip().startswith("//"):
            target += 1
        for names, kinds, severity, text in marks:
            for name in re.split(r"[, ]+", names):
                owners = [s for s in scenarios if s.name == name or (not name and s.buggy)]
                if not owners:
                    sys.exit(f"{source}:{number}: there is no scenario '{name}'")
                for scenario in owners:
                    scenario.marks.append(Mark(target, kinds.split("|"), severity, text))
    for scenario in scenarios:
        if scenario.buggy and not scenario.marks and not scenario.values("says"):
            sys.exit(f"{source}: the bug '{scenario.name}' expects nothing")
    return scenarios + [scenario.twin() for scenario in scenarios if scenario.buggy]


def finding_faults(source, scenario, run, strict_notes):
    for mark in scenario.marks:
        if not any(mark.fits(finding, source) for finding in run.findings):
            yield f"missed {'|'.join(mark.kinds)} {mark.severity} {mark.text!r} at line {mark.line}"
    for finding in run.findings:
        prices = finding["kind"] == "transfer" and "cause" not in finding["facts"]
        advises = strict_notes and finding["kind"] != "incomplete" and not prices
        counts = finding["severity"] != "note" or advises
        if counts and not any(mark.fits(finding, source) for mark in scenario.marks):
            yield f"unexpected {finding['kind']}: {finding['message']}"


def text_faults(source, scenario, run):
    said = " ".join(run.stderr.split())
    yield from (f"does not say {t!r}" for t in scenario.values("says") if t not in said)
    yield from (f"says {t!r}" for t in scenario.values("never says") if t in said)
    yield from (f"does not print {t!r}" for t in scenario.values("prints") if t not in run.stdout)
    for name in scenario.values("output"):
        wanted = (source.parent / name).read_text().splitlines()
        difference = difflib.unified_diff(wanted, run.stdout.splitlines(), name, "output", n=0)
        if lines := [line.rstrip("\n") for line in difference]:
            yield "\n".join(lines[:60])


def status_faults(scenario, run):
    errors = any(finding["severity"] == "error" for finding in run.findings)
    incomplete = any("incomplete" in mark.kinds for mark in scenario.marks)
    usual = 66 if errors else 125 if incomplete else 0
    wanted = int(next(iter(scenario.values("status")), usual))
    if run.status != wanted:
        yield f"exit status {run.status}, not {wanted}"


def check(source, program, scenario, options, verbose):
    run = warpgrind("--timeout=120", *options, program, *scenario.arguments)
    faults = [
        *finding_faults(source, scenario, run, strict_notes="--perf" in options),
        *text_faults(source, scenario, run),
        *status_faults(scenario, run),
    ]
    if faults or verbose:
        command = shlex.join(["warpgrind", *options, str(program), *scenario.arguments])
        print("FAIL" if faults else "ok", command, *(f"\n  {fault}" for fault in faults))
        print(run.stdout[-2000:] + run.stderr[-6000:])
    return not faults


def check_file(source, args):
    text = source.read_text()
    flags = shlex.split(" ".join(re.findall(r"(?m)^// nvcc: (.*)", text))) + args.nvcc
    scenarios = [s for s in read_scenarios(source) if re.search(args.only, s.name)]
    scenarios = [s for s in scenarios if not (args.correct and s.buggy)]
    for variant in ["", *re.findall(r"(?m)^// also: (.*)", text)] if scenarios else []:
        program = build(source, *flags, *shlex.split(variant))
        for scenario in scenarios:
            options = shlex.split(" ".join(scenario.values("options"))) + args.option
            for each in scenario.values("each") or ["", "--plain-paths"]:
                yield check(source, program, scenario, options + shlex.split(each), args.verbose)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("-k", "--only", default="", help="a regular expression on scenario names")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every report")
    parser.add_argument("--option", action="append", default=[], help="passed to warpgrind")
    parser.add_argument("--nvcc", action="append", default=[], help="passed to nvcc, as --nvcc=-G")
    parser.add_argument("--correct", action="store_true", help="leave out the buggy runs")
    args = parser.parse_args()
    results = [passed for source in args.sources for passed in check_file(source, args)]
    print(f"{sum(results)} of {len(results)} runs as expected")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
