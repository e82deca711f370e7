"""Instrumented kernels assemble, and give the results and findings of the CPU's checks."""

import re
import subprocess
from pathlib import Path

import pytest
import random_gaps
import random_kernels
from card import HERE, build_for_card, on_card, outcome, passed_on_gpu, with_gpu

from harness import BUILD, NVCC, PROGRAMS, ROOT, build
from scenarios import finding_faults, read_scenarios, text_faults

MEMORY, ALL_CHECKS = "1", "95"
COMPARED = ["race/threads.cu", "race/sync.cu", "race/protocols.cu", "memory/faults.cu"]
COMPARED += ["memory/uninitialised.cu", "race/volatile.cu", "memory/aliasing.cu"]
COMPARED += ["memory/results.cu"]
# These run for many seconds where the CPU plays the GPU.
LONG = {"wrapped_index", "two_gigabytes", "million_allocations", "many_bad_accesses", "many_peeks"}
# On a card, the kind of its finding depends on what has taken the address since.
BY_ADDRESS = {"after_reset"}


def flags_of(source):
    return " ".join(re.findall(r"(?m)^// nvcc: (.*)", source.read_text())).split()


def scenarios_of(*sources):
    return [
        pytest.param(source, scenario, id=f"{source.stem}-{'-'.join(scenario.arguments)}")
        for source in sources
        for scenario in read_scenarios(source)
        if scenario.name not in LONG | BY_ADDRESS and not scenario.values("options")
    ]


def assert_as_expected(source, scenario, program):
    run = on_card("--engine=gpu", program, *scenario.arguments)
    assert not list(finding_faults(source, scenario, run, strict_notes=False)), run.stderr
    assert "CHECK failed" not in run.stdout
    has_error = any(mark.severity in ("", "error") for mark in scenario.marks)
    assert run.status == (66 if scenario.buggy and has_error else 0), run.stderr
    assert not list(text_faults(source, scenario, run))
    return run


def both_ways(program, *arguments):
    fast = on_card("--engine=gpu", program, *arguments)
    plain = on_card("--engine=gpu", "--plain-paths", program, *arguments)
    assert outcome(fast) == outcome(plain), fast.stderr + plain.stderr
    assert passed_on_gpu(plain) == 0
    return fast, plain


def generated_both_ways(generator, seed, count, flags):
    source = BUILD / f"programs/{generator.__name__}-{seed}.cu"
    source.parent.mkdir(exist_ok=True)
    source.write_text(generator.program(seed, count))
    return both_ways(build_for_card(source, *flags))


@pytest.mark.parametrize("form", [MEMORY, ALL_CHECKS, f"{ALL_CHECKS} lenient"])
@pytest.mark.parametrize(
    "source",
    [
        HERE / "instrument.cu",
        HERE / "ordered.cu",
        HERE / "graphs.cu",
        HERE / "partly_written.cu",
        HERE / "counted.cu",
        HERE / "heap.cu",
        PROGRAMS / "race/sync.cu",
        ROOT / "bench/softmax.cu",
        PROGRAMS / "numeric/floats.cu",
    ],
    ids=lambda p: p.stem,
)
def test_they_assemble(source, form, tmp_path):
    rewritten = tmp_path / "rewritten.ptx"
    rewrite = [BUILD / "tests/rewrite", build(source, *flags_of(source), "-ptx"), *form.split()]
    rewritten.write_bytes(subprocess.run(rewrite, stdout=subprocess.PIPE, check=True).stdout)
    assert ".entry" in rewritten.read_text()
    ptxas = Path(NVCC).resolve().with_name("ptxas")
    subprocess.run(
        [ptxas, "-arch=sm_90a", rewritten, "-o", tmp_path / "rewritten.cubin"], check=True
    )


def test_address_of_a_parameter_in_32_bits(tmp_path):
    """Newer Triton takes that of a tensor map so."""
    module = tmp_path / "module.ptx"
    module.write_text(
        ".version 8.7\n.target sm_90\n.address_size 64\n"
        ".entry k(.param .align 8 .b8 given[8]) { .reg .b32 near; .reg .b64 at;"
        "mov.b32 near, given; cvt.u64.u32 at, near; cvta.param.u64 at, at;"
        "ld.u64 at, [at]; st.u32 [at], 1; ret; }"
    )
    rewrite = [BUILD / "tests/rewrite", module, ALL_CHECKS]
    assert b".entry" in subprocess.run(rewrite, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("source", "name", "kind"),
    [
        ("floats", "by_zero", "nan"),
        ("floats", "double_by_zero", "nan"),
        ("floats", "through_kernels", "nan"),
        ("floats", "half_pair", "nan"),
        ("floats", "summed", "nan"),
        ("integers", "quotient", "arithmetic"),
        ("integers", "wide", "arithmetic"),
    ],
)
def test_bad_numbers_leave_the_gpu(source, name, kind):
    program = build_for_card(PROGRAMS / f"numeric/{source}.cu")
    assert on_card("--engine=gpu", program, name).kinds == [kind]
    fixed = on_card("--engine=gpu", program, name, "fixed")
    assert (fixed.kinds, passed_on_gpu(fixed)) == ([], fixed.report["launches"]["checked"])


@pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])
@pytest.mark.parametrize(("source", "scenario"), scenarios_of(HERE / "instrument.cu"))
def test_only_faulty_launches_leave_the_gpu(source, scenario, flags):
    run = assert_as_expected(source, scenario, build_for_card(source, *flags))
    on_cpu = "slow-check" in run.kinds or (scenario.buggy and scenario.name != "streams")
    on_cpu |= scenario.name == "tiles" and "-G" in flags  # it copies a struct's padding
    assert run.report["launches"]["checked"] - passed_on_gpu(run) == on_cpu


TWICE_ON_CPU = {"cpu_heap_overrun", "cpu_heap_freed", "cpu_counted_down", "cpu_loop_prints"}
FEATURES = [
    HERE / f"{name}.cu"
    for name in "ordered opaque large host graphs unrolled partly_written counted heap".split()
]


@pytest.mark.parametrize(("source", "scenario"), scenarios_of(*FEATURES))
def test_correct_launches_stay_on_the_gpu(source, scenario):
    """But for those of scenarios whose names start with cpu_."""
    run = assert_as_expected(source, scenario, build_for_card(source, *flags_of(source)))
    on_cpu = run.report["launches"]["checked"] - passed_on_gpu(run)
    if not scenario.buggy:
        expected = 2 if scenario.name in TWICE_ON_CPU else scenario.name.startswith("cpu_")
        assert on_cpu == expected, run.stderr
    if scenario.name == "prints_once":
        assert run.stdout.splitlines() == ["thread 255", "thread 254"]


@pytest.mark.parametrize(("source", "scenario"), scenarios_of(HERE / "resident.cu"))
def test_kernels_that_wait(source, scenario):
    assert_as_expected(source, scenario, build_for_card(source))


@with_gpu
@pytest.mark.parametrize("stream", ["legacy", "per-thread"])
@pytest.mark.parametrize(("source", "scenario"), scenarios_of(HERE / "calls.cu"))
def test_intercepted_calls(source, scenario, stream):
    assert_as_expected(source, scenario, build(source, "--default-stream", stream))


@with_gpu
@pytest.mark.parametrize(("source", "scenario"), scenarios_of(HERE / "libraries.cu"))
def test_closed_libraries(source, scenario):
    assert_as_expected(source, scenario, build(source, *flags_of(source)))


@pytest.mark.parametrize(("source", "scenario"), scenarios_of(*(PROGRAMS / p for p in COMPARED)))
def test_scenario_keeps_its_findings(source, scenario):
    fast, plain = both_ways(build_for_card(source, *flags_of(source)), *scenario.arguments)
    assert scenario.buggy or fast.stdout == plain.stdout


@pytest.mark.parametrize(("seed", "flags"), [(1, ()), (2, ()), (3, ("-G",))])
def test_random_kernels(seed, flags):
    count = 80
    fast, plain = generated_both_ways(random_kernels, seed, count, flags)
    named = {int(n) for f in plain.findings for n in re.findall(r"\bk(\d+)\b", f["message"])}
    results = [run.stdout.splitlines() for run in (fast, plain)]
    assert all(results[0][i] == results[1][i] for i in range(count) if i not in named)
    assert len(named) > count // 8
    assert passed_on_gpu(fast) > 0.9 * (count - len(named))


@pytest.mark.parametrize(("seed", "flags"), [(1, ()), (2, ()), (3, ("-G",))])
def test_random_uses_of_unwritten_values(seed, flags):
    count = 60
    fast, plain = generated_both_ways(random_gaps, seed, count, flags)
    faulty = {f["locations"][0]["function"] for f in plain.findings}
    assert count // 6 < len(faulty) < count * 5 // 6
    assert passed_on_gpu(fast) > (count - len(faulty)) // 2
