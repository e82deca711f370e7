"""The stored format. The files of version-1 never change: every later release must replay them."""

import json
import random

import pytest
from reproducers import HERE, places, sealed

from harness import warpgrind

RELEASED = HERE / "version-1"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
GOOD = (RELEASED / "secrets.wgr").read_bytes()
LINES = "".join(GOOD.decode().splitlines(keepends=True)[1:-1])


def replay(folder, contents):
    (folder / "file").write_bytes(contents)
    return warpgrind("--replay", folder / "file")


def refusal(run):
    assert (run.status, run.kinds, run.report["launches"]["checked"]) == (125, ["incomplete"], 0)
    return run.findings[0]["message"]


@pytest.mark.parametrize("file", sorted(RELEASED.glob("*.wgr")), ids=lambda file: file.stem)
def test_version_1(file):
    finding = warpgrind("--replay", file).findings[0]
    expected = EXPECTED[file.stem]
    assert (finding["kind"], finding["severity"]) == (expected["kind"], expected["severity"])
    assert finding["facts"].get("offset") == expected["offset"]
    assert expected["line"] in [line for _, line in places(finding)]


def test_the_checksum_is_as_documented():
    assert sealed(LINES) == GOOD


def test_as_mail_and_editors_save_it(tmp_path):
    changed = b"\xef\xbb\xbf" + GOOD.replace(b"\n", b"\r\n") + b"\r\n"
    assert replay(tmp_path, changed).findings == replay(tmp_path, GOOD).findings != []


@pytest.mark.parametrize(
    ("contents", "says"),
    [
        (b"", "is empty"),
        (b"\x7fELF" + bytes(100), "is not a reproducer"),
        (b"warpgrind reproducer 1", "cut short"),
        (b"warpgrind reproducer x\n", "names no version"),
        (sealed(LINES, version=2), "of version 2, and this warpgrind reads up to version 1"),
        (GOOD[: len(GOOD) // 2], "cut short"),
        (GOOD + b"Sent from my phone\n", "text after its end"),
        (GOOD.replace(b"grid=4", b"grid=5"), "checksum"),
        (sealed(LINES + "\x1b[2J\n"), "control character"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage(contents, says, tmp_path):
    assert says in refusal(replay(tmp_path, contents))


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("\nrun ", "\nrun colour=1 ", "unknown field 'colour'"),
        ("\nrun ", "\nrun\nrun ", "one too many"),
        ("\nrun ", "\nframe module=/bin/sh\nrun ", "unknown word 'frame'"),
        ("grid=4", "grid=4,1,1,4", "wrong value for 'grid'"),
        ("grid=4", "grid=-4", "wrong value for 'grid'"),
        ("grid=4", "grid=99999999999", "too large a value for 'grid'"),
        ("kernel=", "kernel=%0a", "wrong value for 'kernel'"),
        ("kind=out-of-bounds", "kind=luck", "names no error or warning"),
        ("checks=95", "checks=0", "that its checks can find"),
        ("clusters first=3", "clusters first=4", "not in the grid"),
        ("arguments size=20", "arguments size=24", "wrong number of bytes"),
        ("\nptx", "\nbytes address=0x10 size=1\n| 00\nptx", "outside its buffers"),
        ("\nptx", "\nbuffer address=0x10 size=1\nptx", "buffers overlap"),
        ("\nptx", "\nbuffer address=0x10 size=999999999999999\nptx", "too large a value"),
        ("\nptx", "\ntexture handle=1 dimensions=1 levels=1\nptx", "no possible format"),
        ("\nptx", "\ndownload address=0x10 width=1 height=1 depth=1\nptx", "copy to the host"),
        (".param .u32 _Z7payroll", ".param .u64 _Z7payroll", "its kernel takes 24"),
    ],
)
def test_nonsense_with_a_good_checksum(old, new, says, tmp_path):
    assert old in LINES
    assert says in refusal(replay(tmp_path, sealed(LINES.replace(old, new, 1))))


def test_every_changed_byte_is_noticed(tmp_path):
    chance = random.Random(1)
    for _ in range(25):
        changed = bytearray(GOOD)
        changed[chance.randrange(len(GOOD))] ^= 1 << chance.randrange(8)
        assert refusal(replay(tmp_path, changed)).startswith(f"{tmp_path}/file is ")


def test_what_is_no_small_file(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.write(GOOD)
        file.truncate(1 << 40)
    assert "at most 64 MiB" in refusal(warpgrind("--replay", tmp_path / "huge"))
    assert "not a regular file" in refusal(warpgrind("--replay", tmp_path))
    assert "cannot open" in refusal(warpgrind("--replay", tmp_path / "absent"))


def test_a_finding_that_does_not_show_is_not_clean(tmp_path):
    run = replay(tmp_path, sealed(LINES.replace("clusters first=3", "clusters first=2")))
    assert (run.status, run.report["verdict"]) == (125, "incomplete")
    assert "the saved out-of-bounds finding did not show" in run.findings[0]["message"]
    assert warpgrind("--checks=race", "--replay", RELEASED / "secrets.wgr").status == 0
