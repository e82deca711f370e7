"""The debugger's commands, given as a script."""

import random
import re

import pytest
from sessions import AT, CASES, debuggable, line_of, script, value_of

from harness import build, warpgrind


def session(case, *commands, options=()):
    return script(commands, *options, debuggable(CASES), case)[0]


def marks(answers):
    by_line = {line: mark for mark, line in AT.items()}
    return [by_line[line_of(answer)] for answer in answers]


def values(answers):
    return [value_of(answer) for answer in answers]


def test_step_enters_calls_but_not_those_of_libraries():
    route = ["calls", "call_square", "square", "square_return", "call_next_odd", "next_odd"]
    assert marks(session("calls", "start", *["step"] * 5)) == route
    assert marks(session("calls", "break @call_library", "run", "step")[2:]) == ["calls_store"]


def test_next_and_reverse_next_take_one_route():
    route = ["calls", "call_square", "call_next_odd", "call_library", "calls_store", "calls_end"]
    answers = session("calls", "start", *["next"] * 5, *["reverse-next"] * 6)
    assert marks(answers[:-1]) == route + route[-2::-1]
    assert "nothing before this" in answers[-1]


def test_finish_both_ways():
    answers = session("calls", "b square thread 7", "r", "finish", "rs", "rs", "rf", "finish")
    assert "Value returned is $1 = 49" in answers[2]
    assert marks(answers[1:6]) == [
        "square",
        "call_square",
        "square_return",
        "square",
        "call_square",
    ]
    assert "outermost frame" in answers[6]


def test_an_inlined_call_has_a_frame():
    answers = session("calls", "b next_odd thread 4", "r", "bt", "up", "p a", "down", "finish")
    assert re.match(r"#0  next_odd \(x=16\) at .*\n#1  calls<3> \(out=", answers[2])
    assert value_of(answers[4]) == "16"
    assert marks(answers[6:])[0] in ("call_next_odd", "call_library")


def test_breakpoints_choose_threads():
    answers = session(
        "calls",
        "break @comment block 2 if a > 1100",
        "run",
        "condition 1",
        "tbreak square block 1 thread 39",
        "rc",
        "disable 1",
        "rc",
        "info breakpoints",
        "continue",
    )
    assert "thread 34 of block 2" in answers[1]
    assert marks(answers[1:2]) == ["call_library"]
    assert "thread 0 of block 2" in answers[4]
    assert "thread 39 of block 1" in answers[6]
    assert re.fullmatch(r"1 +break .* block \(2,0,0\); hit 1 time; disabled\n", answers[7])
    assert "exited with status 0" in answers[8]


@pytest.mark.parametrize(
    "condition",
    [
        "blockIdx.x == 1 && threadIdx.x == 35",
        "threadIdx.x == 3 && 0 || blockIdx.x == 1 && t == 35",
        "threadIdx.x == 3 + 32 && blockIdx.x == 01",
        "threadIdx.x == 3 && 1 ? 0 : blockIdx.x * t == 35",
    ],
)
def test_a_condition_on_the_indices_means_what_it_says(condition):
    answers = session("calls", f"break @calls_store if {condition}", "run", "continue")
    assert "thread 35 of block 1" in answers[1]
    assert "has exited" in answers[2]


def test_hits_can_be_ignored():
    answers = session("many", "b increment", "ignore 1 70", "r", "p data[0]", "c 3", "p data[0]")
    assert values(answers[3::2]) == ["70", "73"]


def test_a_breakpoint_that_cannot_work_says_so():
    answers = session("calls", "b @allocate", "b @calls if nonsense", "r", "delete 2", "c")
    assert 'condition cannot be tested: No symbol "nonsense"' in answers[2]
    assert "Breakpoint 1 was never placed" in answers[4]


def test_unwritten_values_show_as_such():
    answers = session(
        "branches", "b @branches", "r", "p late", "p part", "p part[0] + 1", "p small"
    )
    assert values(answers[2:]) == [
        "<unwritten>",
        "{<unwritten>, 5, <unwritten>}",
        "<computed from unwritten>",
        "1.5",
    ]


def test_classes_enums_and_texts():
    answers = session(
        "objects",
        "run",
        "who",
        "up",
        "p square",
        "p kind",
        "p word",
        "p wide",
        "p kind == shapes::Kind::FLAT",
    )
    assert marks(answers[:1]) == ["method"]
    assert answers[1].startswith("cells[256] is out of bounds")
    shown = [re.sub("0x[0-9a-f]+", "P", value) for value in values(answers[3:])]
    assert shown == [
        "{<Shape> = {__vptr = P, cells = P}, {side = 0, length = 0}}",
        "shapes::Kind::ROUND",
        'P "hello"',
        str(-256 << 64),
        "false",
    ]


def test_names_are_found_as_the_compiler_finds_them():
    names = ["count", "left::count", "::right::count", "weights", "bits.low - 30"]
    stop = f"break {AT['namesakes']}"
    answers = session("namesakes", stop, "run", *(f"p {name}" for name in names), "p other::count")
    assert values(answers[2:-1]) == ["2", "1", "2", "{1.5, 2.5}", "-10"]
    assert 'No symbol "other::count"' in answers[-1]


def test_each_thread_has_its_own_value_where_paths_part():
    answers = session("branches", "b @else", "r", "print-warp x", "advance @joined", "pw late")
    assert re.findall(r": +(.*)", answers[2]) == ["7", "100", "7", "100"]
    assert re.findall(r": +(.*)", answers[4]) == ["12", "105", "12", "105"]


def test_a_value_across_a_block():
    answer = session("calls", "b @calls_store", "r", "print-block t / 20")[2]
    assert (
        answer.split() == "* threads 0-19: 0 threads 20-31: 1 threads 32-39: <not started>".split()
    )


def test_expressions():
    expected = {
        "SCALE * HEIGHT + HALF": "12.5",
        "LOOSE": "8",
        "-7 / 2": "-3",
        "-1 < 1u": "false",
        "1 << 31": "-2147483648",
        "1ul << 40": "1099511627776",
        "(unsigned char)300": "44 ','",
        "1e-3f": "0.00100000005",
        "0 && 1 / 0": "false",
        "t ? *count : sizeof(*out)": "4",
        "&out[5] - out": "5",
        "*out@12": "{0 <repeats 12 times>}",
        "$1 * 2": "25",
    }
    answers = session("calls", "start", "next", *(f"print {text}" for text in expected))
    assert values(answers[2:]) == list(expected.values())


def test_integer_arithmetic_is_that_of_c():
    choose = random.Random(20)
    texts, expected = [], []
    for _ in range(200):
        a, b, c = (choose.randrange(-999, 1000) or 1 for _ in range(3))
        first, second = choose.choice("+-*&|^"), choose.choice("+-*&|^")
        texts.append(f"{a} {first} {b} {second} {c}")
        expected.append(str(eval(texts[-1])))
    assert values(session("calls", "start", *(f"p {text}" for text in texts))[1:]) == expected


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("frobnicate", "Undefined command"),
        ("re", "Ambiguous command"),
        ("print LOOSE * 2", 'No symbol "LOOSE"'),
        ("print 1 / 0", "Division by zero"),
        ("print (1", "incomplete"),
        ("print 1 2", "syntax error"),
        ("print " + "(" * 5000 + "1" + ")" * 5000, "too deep"),
        ("print out[a]", "index is <unwritten>"),
        ("print t = 3", "cannot be changed"),
        ("print square(2)", "cannot be called"),
        ("print *(int *)8", "<out of bounds>"),
        ("print *out@2000000000", "<out of bounds> <repeats"),
        ("thread 40", "they go up to 39"),
        ("watch 1 + 2", "nothing writes it"),
        ("delete 9", "no breakpoint"),
        ("next x", "not a whole number"),
    ],
    ids=range(16),
)
def test_mistakes_get_an_answer(command, answer):
    answers = session("calls", "start", command, "print threadIdx.x")
    assert answer in answers[1]
    assert value_of(answers[2]) == "0"


def test_a_script_as_an_editor_on_windows_saves_it():
    run = warpgrind(
        "--debug", debuggable(CASES), "calls", input="\ufeffstart\r\n# 注释\r\n\r\np\t1 + 2\r\n"
    )
    assert "$1 = 3\n" in run.stderr
    assert "Undefined" not in run.stderr


def test_a_thread_of_another_block_is_gone_to():
    answers = session("calls", "b @calls_store block 1", "r", "block 2 thread 35", "p b", "block 0")
    assert "had not started" in answers[2]
    assert value_of(answers[3]) == "1225"
    assert "had exited" in answers[4]
    assert "thread 35 of block 0" in answers[4]
    assert marks(answers[2::2]) == ["calls_store"] * 2


def test_managed_memory_is_as_it_was_in_earlier_launches():
    answers = session("managed", "b observe", "r", "who data[1]", *["last-write data[0]"] * 4)
    assert "by the host" in answers[2]
    for launch, answer in zip((3, 2, 1), answers[3:6], strict=True):
        assert f"in launch {launch}.\nOld value = {launch - 1}\nNew value = {launch}\n" in answer
    assert "No kernel has written" in answers[6]


def test_registered_memory_can_be_gone_back_in():
    answers = session(
        "registered", "run", "reverse-next", "last-write data[1]", "last-write data[1]"
    )
    assert "in launch 1.\nOld value = 0\nNew value = 1\n" in answers[3]


def test_a_copy_is_not_put_down_to_a_kernel():
    answers = session("copied", "b observe", "r", "who data[0]", "who data[2]")
    assert "last written by thread" not in answers[2]
    assert re.search(rf"cudaMemcpy at .*cases.cu:{AT['copy']}\b", answers[2])
    assert "last written by thread 2" in answers[3]


def test_a_watch_goes_through_launches_both_ways():
    answers = session("many", "start", "watch data[2] if data[2] % 10 == 0", "c", "c", "rc", "rc")
    assert [re.search("New value = (.*)", one)[1] for one in answers[2:]] == [
        "10",
        "20",
        "20",
        "10",
    ]


def test_reads_and_asynchronous_writes_are_seen():
    answers = session(
        "async", "start", "rwatch in[30]", "c", "d", "advance @after_async", "who staged[3]"
    )
    assert "thread 1 of block 0" in answers[2]
    assert re.search(rf"by thread 3 .*cases.cu:{AT['async']}\.", answers[5])


def test_only_so_many_launches_are_kept():
    answers = session("many", "run", "reverse-continue", "p data[0]")
    assert "oldest launch that is kept" in answers[1]
    assert int(re.search(r"Launch (\d+)", answers[1])[1]) == int(value_of(answers[2])) + 1 > 1


def test_going_back_across_checkpoints():
    answers = session("long", "b @after_loop", "r", "rn 2", "p i", "p sum", "lw out[1]", "p i")
    assert values(answers[3:5]) == ["499999", str(sum(i % 7 for i in range(499999)))]
    assert marks(answers[5:6]) == ["early_write"]


@pytest.mark.parametrize("options", [(), ("--seed=5",)])
def test_the_past_is_repeated_exactly(options):
    look = "print *out@256"
    answers = session("order", "b @order", "r", "c 5", look, "c 2", "rc 2", look, options=options)
    assert value_of(answers[3]) == value_of(answers[6])
    assert re.search("[1-9]", value_of(answers[3]))


def test_a_race_with_a_bulk_copy_has_two_sides():
    answers = session("bulk", "run", "other", "print threadIdx.x")
    assert marks(answers[:2]) == ["after_bulk", "bulk"]
    assert value_of(answers[2]) == "2"


def test_who_waits_at_which_barrier():
    answer = session("divergent", "run", "info barriers")[1]
    assert re.search(rf"threads 0-39: waiting at a barrier, .*:{AT['first_barrier']}\n", answer)
    assert re.search(rf"\* threads 40-63: running, .*:{AT['second_barrier']}\n", answer)


def test_a_deadlock_can_be_looked_into():
    answers = session("stuck", "run", "info barriers", "p *flag")
    assert "thread 33 of block 0, looping" in answers[0]
    assert "threads 0-32, 34-63: waiting at a barrier" in answers[1]
    assert value_of(answers[2]) == "0"


def test_findings_stop_where_they_begin():
    assert value_of(session("assert", "run", "p own")[1]) == "100"
    assert value_of(session("nan", "run", "p threadIdx.x")[1]) == "5"
    assert marks(session("passed", "run")) == ["observe"]
    answers = session("undefined", "run", "other", "other", "last-write value")
    assert marks(answers) == ["undefined_use", "undefined_read"] * 2
    answers = session("invalid", "run", "p 1", "continue")
    assert "error[invalid-launch]" in answers[0]
    assert "No kernel is running" in answers[1]


@pytest.mark.parametrize("case", ["calls", "order", "overrun", "divergent", "stuck", "undefined"])
def test_the_report_is_that_of_a_plain_run(case):
    plain = warpgrind("--threads=1", debuggable(CASES), case)
    debugged = script(["run", "rc", "c", "c", "c"], debuggable(CASES), case)[1]
    assert (debugged.status, debugged.stdout) == (plain.status, plain.stdout)
    # The addresses differ from run to run.
    summary = [(one["message"], one["count"]) for one in plain.findings]
    assert [(one["message"], one["count"]) for one in debugged.findings] == summary


def test_a_run_that_is_cut_short_is_not_clean():
    for commands in ([], ["start"], ["run", "run", "start"]):
        run = script(commands, debuggable(CASES), "calls")[1]
        assert (run.status, run.report["verdict"]) == (125, "incomplete")


def test_findings_can_be_passed(tmp_path):
    assert "has exited" in session("overrun", "catch off", "run")[1]
    accepted = tmp_path / "accepted"
    warpgrind(f"--gen-suppressions={accepted}", debuggable(CASES), "overrun")
    assert "has exited" in session("overrun", "run", options=[f"--suppressions={accepted}"])[0]


def test_run_takes_arguments_and_input(tmp_path):
    (tmp_path / "a number").write_text("12\n")
    run = script([f"run input < '{tmp_path}/a number'"], debuggable(CASES), "calls")[1]
    assert run.stdout.startswith("read 12\n")


def test_code_without_debug_information():
    commands = ["run", "p arg1", "p seen", "p n", "who", "last-write seen[1]"]
    answers = script(commands, build(CASES, "-arch=sm_90"), "overrun")[0]
    assert values(answers[1:3]) == ["16", "{9, 9, 9, 9}"]
    assert "not compiled with -G" in answers[3]
    assert "arg0[16] is out of bounds" in answers[4]
    assert marks(answers[::5]) == ["overrun", "seen"]


def test_a_replay_needs_no_source(tmp_path):
    saved = tmp_path / "saved"
    warpgrind(f"--reproducer={saved}", debuggable(CASES), "overrun")
    commands = ["run", "p n", "last-write seen[0]", "list", "continue", "continue"]
    answers, run = script(commands, "--replay", saved)
    assert re.search(rf"(?m)^{AT['overrun']} +st\.", answers[0])
    assert value_of(answers[1]) == "16"
    assert "last written by thread 0" in answers[2]
    assert "cannot be read" in answers[3]
    assert "has exited" in answers[5]
    assert run.kinds == ["out-of-bounds"]
    assert "// @overrun" in script(["run"], "--replay", saved, f"--sources={CASES.parent}")[0][0]


@pytest.mark.parametrize("option", ["--engine=gpu", "--explore=2", "--timeout=9", "--dap"])
def test_options_that_cannot_work_are_refused(option):
    run = warpgrind("--debug", option, "true")
    assert run.status == 125
    assert "--debug" in run.stderr
