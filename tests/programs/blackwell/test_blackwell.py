"""What a scenario cannot show: the GPU engine's choice, and a framework that has PTX."""

import subprocess
import sys

import pytest

from harness import BUILD, NVCC, warpgrind

COPY = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
FOR_THE_CPU = [
    "tcgen05.alloc.cta_group::1.sync.aligned.b32 [at], 32",
    "tcgen05.ld.sync.aligned.32x32b.x1.b32 {r}, [r]",
    "tcgen05.st.sync.aligned.32x32b.x1.b32 [r], {r}",
    "tcgen05.mma.cta_group::1.kind::f16 [r], at, at, r, p",
    "tcgen05.cp.cta_group::1.128x256b [r], at",
    "tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [at]",
    "clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.b128 [at], [at]",
    "ld.global.v8.b32 {r, r, r, r, r, r, r, r}, [at]",
    "st.global.v4.b64 [at], {at, at, at, at}",
    "st.bulk [at], 64, 0",
    "st.async.release.gpu.global.u32 [at], r",
    "ldmatrix.sync.aligned.m16n16.x1.trans.b8 {r, r}, [at]",
    "stmatrix.sync.aligned.m16n8.x1.trans.b8 [at], {r}",
    "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [at], [r], 16, 1",
    COPY + ".cta_group::2 [r], [at, {r, r}], [r]",
    COPY + ".tile::gather4 [r], [at, {r, r, r, r, r}], [r]",
]


def is_instrumented(line, folder):
    module = folder / "module.ptx"
    module.write_text(
        ".version 8.8\n.target sm_100a\n.entry k(.param .u64 data) { .reg .b64 at; .reg .b32 r;"
        f".reg .pred p; ld.param.u64 at, [data]; mov.u32 r, 0; {line}; ret; }}"
    )
    rewrite = [BUILD / "tests/rewrite", module, "31"]
    return b".entry" in subprocess.run(rewrite, capture_output=True, check=True).stdout


@pytest.mark.parametrize("line", FOR_THE_CPU)
def test_gpu_engine_leaves_new_uses_of_memory_to_the_cpu(line, tmp_path):
    assert is_instrumented("add.f32x2 at, at, at", tmp_path)
    assert not is_instrumented(line, tmp_path)


@pytest.mark.parametrize(
    ("code", "options", "runs"),
    [
        ("compute_120", [], True),
        ("compute_120", ["--device=rtx5090"], True),
        ("compute_120", ["--device=h100"], False),
        ("sm_120", [], False),
    ],
)
def test_a_frameworks_kernels_run_only_if_the_card_has_their_ptx(code, options, runs, tmp_path):
    source = tmp_path / "framework.cu"
    source.write_text("__global__ void kernel() {}\n")
    library = tmp_path / "framework.so"
    flags = ["-shared", "-Xcompiler=-fPIC", f"-gencode=arch=compute_120,code={code}"]
    subprocess.run([NVCC, *flags, source, "-o", library], check=True)
    script = (
        f"import ctypes; ctypes.CDLL({str(library)!r});"
        "settle = ctypes.CDLL(None).warpgrind_settle_card; settle.restype = ctypes.c_bool;"
        f"print(settle({library.name.encode()!r}))"
    )
    run = warpgrind(*options, sys.executable, "-c", script)
    assert run.stdout == f"{runs}\n", run.stderr
