"""The table of calls agrees with NVIDIA's headers, by the compiler's judgement."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import NVCC, ROOT, needs

sys.path.insert(0, str(ROOT / "tools"))
import list_calls  # noqa: E402

HERE = Path(__file__).parent
IS_CUDA_13 = bool(NVCC) and "release 13." in subprocess.check_output([NVCC, "--version"], text=True)
pytestmark = needs(IS_CUDA_13, "the headers of CUDA 13")

# Calls that CUDA 13's headers for C lack, with one that has the same parameters.
STAND_INS = {
    "__cudaGetKernel": "cudaGetKernel",
    "__cudaLaunchKernel": "cudaLaunchKernel",
    "cublasHgemm": "cublasSgemm",
    "cublasHgemmBatched": "cublasSgemmBatched",
    "cublasHgemmStridedBatched": "cublasSgemmStridedBatched",
    "cudaEventElapsedTime_v2": "cudaEventElapsedTime",
    "cudaGetDeviceProperties_v2": "cudaGetDeviceProperties",
    "cudaMemAdvise_v2": "cudaMemAdvise",
    "cudaMemPrefetchAsync_v2": "cudaMemPrefetchAsync",
    "cudaStreamGetCaptureInfo_v3": "cudaStreamGetCaptureInfo",
    "cudaStreamUpdateCaptureDependencies_v2": "cudaStreamUpdateCaptureDependencies",
    "cudaThreadExit": "cudaDeviceReset",
    "cudaThreadSynchronize": "cudaDeviceSynchronize",
}
# The same, with the type of a function of the driver.
DRIVER_STAND_INS = {
    "cuDevicePrimaryCtxRelease": "PFN_cuDevicePrimaryCtxRelease_v11000",
    "cuDevicePrimaryCtxReset": "PFN_cuDevicePrimaryCtxReset_v11000",
    "cudaStreamGetCaptureInfo_v2": "PFN_cuStreamGetCaptureInfo_v11030",
}


def nvidias_type(call):
    if call.name in DRIVER_STAND_INS:
        return f"Target<{DRIVER_STAND_INS[call.name]}>"
    if call.version:
        return f"Target<PFN_{call.name.split('_')[0]}_v{call.version}>"
    name = call.name.removesuffix("_64")
    return f"decltype({STAND_INS.get(name, name)}{call.name.removeprefix(name)})"


def assertions():
    calls = list_calls.runtime_prototypes() + list_calls.driver_prototypes()
    for library in ("cublas", "cufft", "curand", "cusolver", "cusparse"):
        calls += list_calls.library_prototypes(library)
    for name, version, *parameters in list_calls.rows("engine/gpu/batch/nvidia.def", "NVIDIA"):
        calls.append(list_calls.Prototype(name, "Status", ", ".join(parameters), version))
    for call in calls:
        ours = f"{call.result}({call.parameters.replace('Widened', 'u32')})"
        yield f'static_assert(same_prototype<{ours}, {nvidias_type(call)}>, "{call.name}");'
    for _, name, value, *_ in list_calls.rows("cuda/table/options.def", "OPTION"):
        yield f'static_assert({name} == {value}, "{name}");'


def test_prototypes_and_values(tmp_path):
    lines = list(assertions())
    assert len(lines) > 700
    source = tmp_path / "prototypes.cpp"
    source.write_text("\n".join(['#include "prototypes.h"', *lines, ""]))
    command = [NVCC, "-w", "-std=c++17", "-Xcompiler=-fsyntax-only,-fpermissive", "-c", source]
    command += [f"-I{HERE}", f"-I{ROOT / 'src'}"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    if done.returncode:
        pytest.fail("\n".join(re.findall(r"error: .*", done.stderr)) or done.stderr)
