"""Damaged debug information, as a stranger's reproducer may have, does the debugger no harm."""

import os
import random
import re

from sessions import HERE, debuggable, script

COMMANDS = ["break twice", "break bodies.cu:10", "run", "backtrace", "info locals", "print *this"]
COMMANDS += ["ptype other", "up 2", "info locals", "print bodies[1]", "print weights", "who total"]
COMMANDS += ["who body.low", "print-warp body", "finish", "continue", "step", "reverse-next"]


def test_changed_bytes(tmp_path):
    sound = debuggable(HERE / "bodies.cu").read_bytes()
    begin = sound.index(b".debug_loc\n{")
    end = sound.index(b".debug_macinfo", begin)
    # Nearly all the bytes are the letters of names, which matter less.
    digits = [
        begin + found.end() - 1
        for found in re.finditer(rb"\.b(8 \d\d?|32 \d+)\b", sound[begin:end])
    ]
    choose = random.Random(4)
    answered = set()
    for _ in range(int(os.environ.get("DAMAGE_ROUNDS", 25))):
        damaged = bytearray(sound)
        for at in choose.sample(digits[:700] + digits[-600:], choose.randint(1, 4)):
            damaged[at] = choose.choice(b"123456789")
        program = tmp_path / "damaged"
        program.write_bytes(damaged)
        program.chmod(0o755)
        answers, run = script(COMMANDS, program)
        assert run.status in (0, 66, 125), run.stderr
        answered.add(re.sub("0x[0-9a-f]+", "", "".join(answers)))
    assert len(answered) > 5, "the damage went unnoticed"
