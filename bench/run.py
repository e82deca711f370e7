#!/usr/bin/env python3
"""Times the workloads under warpgrind and its peers. docs/performance.md explains the figures."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("WARPGRIND_BUILD", HERE.parent / "build")).resolve()
WARPGRIND = [str(BUILD / "bin" / "warpgrind"), "--quiet", "--warnings-as-errors"]
WORKLOADS = sorted(path.stem for path in HERE.glob("*.cu") if path.stem != "overheads")
AWKWARD = sorted(f"awkward/{path.stem}" for path in HERE.glob("awkward/*.cu"))
TOOLS = ["memcheck", "initcheck", "synccheck", "racecheck"]


@dataclass
class Timing:
    device: float
    host: float
    stopped: bool = False


def build(source: Path, *compiler: str) -> str:
    program = BUILD / "bench" / source.stem
    newest = max(path.stat().st_mtime for path in (source, *HERE.glob("*.h")))
    if not program.exists() or program.stat().st_mtime < newest:
        program.parent.mkdir(exist_ok=True)
        subprocess.run([compiler[0], source, *compiler[1:], "-O2", "-o", program], check=True)
    return str(program)


def workload(name: str) -> str:
    local = BUILD / "cuda/bin/nvcc"
    source = HERE / f"{name}.cu"
    flags = " ".join(re.findall(r"(?m)^// nvcc: (.*)", source.read_text())).split()
    return build(source, str(local) if local.exists() else "nvcc", "-lineinfo", f"-I{HERE}", *flags)


def run_once(command: list[str], limit: float) -> Timing:
    done = subprocess.run(
        ["timeout", "-k1", str(limit), *command], capture_output=True, text=True, check=False
    )
    if done.returncode in (124, -9):
        return Timing(limit, 0, stopped=True)
    times = re.search(r"device_s=(\S+) host_s=(\S+) PASS", done.stdout)
    if done.returncode or not times:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout[-1000:]}{done.stderr[-2000:]}")
    return Timing(float(times[1]), float(times[2]))


def timed(command: list[str], args: argparse.Namespace) -> Timing:
    """The least of each time over the runs, which is the one that noise has touched least."""
    runs = [run_once(command, args.limit) for _ in range(args.runs)]
    best = min(runs, key=lambda run: run.device)
    return Timing(best.device, min(run.host for run in runs), best.stopped)


def checked(name: str, args: argparse.Namespace, *options: str) -> Timing:
    return timed([*WARPGRIND, *options, *args.option, workload(name), str(args.scale)], args)


def table(columns: list[str], names: list[str], row: Callable[[str], list[float]]) -> None:
    def show(name: str, cells: list[str]) -> None:
        print(f"{name:20}" + "".join(f"{cell:>16}" for cell in cells), flush=True)

    show("", columns)
    rows = []
    for name in names:
        rows.append(row(name))
        show(name, [f"{value:.3f}" for value in rows[-1]])
    means = [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
    show("geometric mean", [f"{value:.3f}" for value in means])


def slowdowns(args: argparse.Namespace) -> None:
    def row(name: str) -> list[float]:
        both = [checked(name, args), checked(name, args, "--checks=none")]
        return [one.device / one.host for one in both]

    table(["all checks", "no checks"], args.workloads, row)


def growth(args: argparse.Namespace) -> None:
    def row(name: str) -> list[float]:
        small, large = (timed([*WARPGRIND, workload(name), scale], args) for scale in ("1", "10"))
        return [large.device / small.device / 10, large.host / small.host / 10]

    table(["warpgrind", "host loop"], args.workloads, row)


def threads(args: argparse.Namespace) -> None:
    def row(name: str) -> list[float]:
        return [checked(name, args, "--threads=1").device / checked(name, args).device]

    table(["speed-up"], args.workloads, row)


def overheads(args: argparse.Namespace) -> None:
    command, starts = [*WARPGRIND, workload("overheads")], []
    for _ in range(20):
        start = time.perf_counter()
        subprocess.run([*command, "start"], check=True)
        starts.append(time.perf_counter() - start)
    print(f"start and end: {statistics.median(starts) * 1000:.1f} ms")
    print(f"empty launch: {subprocess.check_output(command, text=True).strip()} us")
    for name in ("saxpy", "stencil"):
        child = subprocess.Popen([*WARPGRIND, workload(name), "10"], stdout=subprocess.DEVNULL)
        print(f"peak memory of {name} at scale 10: {os.wait4(child.pid, 0)[2].ru_maxrss >> 10} MiB")


def faults(args: argparse.Namespace) -> None:
    """Milliseconds of processor time for the whole run, with no fixes tried."""
    program = workload("faulty/faults")
    command = [WARPGRIND[0], "--fix-time=0", *args.option, program]
    names = subprocess.run([WARPGRIND[0], program], capture_output=True, text=True, check=False)

    def milliseconds(*arguments: str) -> float:
        child = subprocess.Popen([*command, *arguments], stderr=subprocess.DEVNULL)
        usage = os.wait4(child.pid, 0)[2]
        return 1000 * (usage.ru_utime + usage.ru_stime)

    def row(name: str) -> list[float]:
        faulty = min(milliseconds(name) for _ in range(args.runs))
        twin = min(milliseconds(name, "fixed") for _ in range(args.runs))
        return [faulty, twin, faulty / twin]

    table(["faulty", "twin", "ratio"], names.stdout.split(), row)


def oclgrind(args: argparse.Namespace) -> None:
    program = build(HERE / "opencl.c", "cc", "-lOpenCL")

    def row(name: str) -> list[float]:
        peer = timed(["oclgrind", "--data-races", "--uninitialized", program, name], args)
        ours = checked(name, args)
        return [peer.device / peer.host, ours.device / ours.host]

    table(["Oclgrind", "warpgrind"], ["saxpy", "reduce", "matmul"], row)


def sanitizer(args: argparse.Namespace) -> None:
    """Milliseconds. A tool that passes --limit counts as having taken that long."""

    def row(name: str) -> list[float]:
        plain = [workload(name), str(args.scale)]
        peers = [timed(["compute-sanitizer", f"--tool={tool}", *plain], args) for tool in TOOLS]
        if any(peer.stopped for peer in peers):
            print(f"{name}: Compute Sanitizer was stopped", file=sys.stderr)
        seconds = [timed(plain, args).device, peers[0].device, sum(peer.device for peer in peers)]
        ours = [["--engine=cpu"], ["--engine=gpu", "--checks=memory"], ["--engine=gpu"]]
        seconds += [checked(name, args, *options).device for options in ours]
        return [1000 * one for one in seconds]

    columns = ["native", "memcheck", "four tools", "CPU engine", "GPU, memory", "GPU, all"]
    table(columns, args.workloads, row)


def main() -> None:
    tables = (slowdowns, growth, threads, overheads, faults, oclgrind, sanitizer)
    modes = {f.__name__: f for f in tables}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", nargs="?", choices=modes, default="slowdowns")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--limit", type=float, default=120, help="seconds for one run")
    parser.add_argument("--option", action="append", default=[], help="passed to warpgrind")
    parser.add_argument("--awkward", action="store_true", help="the workloads of awkward/")
    args = parser.parse_args()
    if args.awkward:
        args.workloads = AWKWARD
    modes[args.mode](args)


if __name__ == "__main__":
    main()
