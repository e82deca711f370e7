"""The source keeps to the order of its folders, and its types have names of their own."""

import re
from collections import defaultdict

from harness import ROOT

SOURCE = ROOT / "src"
ORDER = ["base", "finding", "memory", "code", "check", "device", "engine", "cuda", "host", "tool"]
FILES = sorted(path for path in SOURCE.rglob("*") if path.suffix in (".c", ".h", ".def"))
# Within one folder: the first of each pair may not include the second.
APART = [
    ("cuda/runtime/", "cuda/driver/"),
    ("cuda/driver/", "cuda/runtime/"),
    ("engine/cpu/", "engine/gpu/"),
    ("tool/report/", "tool/cli/"),
    ("tool/report/", "tool/debug/"),
    ("tool/debug/", "tool/cli/"),
]


def may_include(user, header):
    own, other = user.split("/")[0], header.split("/")[0]
    if any(user.startswith(one) and header.startswith(two) for one, two in APART):
        return False
    if own == "tool":
        return other in ("base", "finding", "tool")
    return other in ORDER[: ORDER.index(own) + 1]


def test_there_are_ten_folders():
    assert sorted(path.name for path in SOURCE.iterdir()) == sorted(ORDER)


def test_includes_go_one_way():
    includes = [
        (str(path.relative_to(SOURCE)), header)
        for path in FILES
        for header in re.findall(r'(?m)^\s*#\s*include\s*"(.*)"', path.read_text())
    ]
    assert len(includes) > len(FILES)
    assert [pair for pair in includes if ".." in pair[1] or not may_include(*pair)] == []


def test_the_rule_refuses_what_it_should():
    assert may_include("engine/cpu/engine.c", "device/engine.h")
    assert not may_include("device/launch.c", "engine/cpu/cpu.h")
    assert not may_include("tool/cli/main.c", "device/profile.h")
    assert not may_include("cuda/driver/launch.c", "cuda/runtime/runtime.h")


def test_no_type_is_defined_twice():
    places = defaultdict(list)
    for path in FILES:
        pattern = r"(?m)^typedef (?:(?:struct|enum|union) (\w+) \{|VEC\(.*\) (\w+);)"
        for names in re.findall(pattern, path.read_text()):
            places["".join(names)].append(str(path.relative_to(SOURCE)))
    assert len(places) > 100
    assert {name: files for name, files in places.items() if len(files) > 1} == {}
