"""What the modules that adapt a framework share."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from . import native


def run_hook(hook: str, framework: ModuleType) -> None:
    """A hook that fails leaves the program running, and the check incomplete."""
    module, function = hook.split(":")
    try:
        getattr(importlib.import_module(f"{__package__}.{module}"), function)(framework)
    except Exception as error:
        native.report_gap(
            f"warpgrind cannot adapt this version of {framework.__name__.split('.')[0]}, so faults "
            f"in its kernels may be missed ({type(error).__name__}: {error})",
            "use one of the versions that docs/python.md names",
        )


def check_version(framework: str, version: str, tested: tuple[str, ...]) -> None:
    """Leaves a note unless the version's first two numbers, such as "3.6", are among `tested`."""
    if ".".join(version.split(".")[:2]) not in tested:
        native.report_untested(framework, version, ", ".join(tested))


def wrap(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Decorates a function that replaces `owner.name`, and takes the original as first argument.

    It raises if there is nothing to replace, so a framework that has changed is noticed.
    """
    original = getattr(owner, name)

    def install(replacement: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            return replacement(original, *arguments, **options)

        setattr(owner, name, wrapper)

    return install


def assign(owner: object, **values: object) -> None:
    """Sets attributes. It raises if one is missing, so a framework that has changed is noticed."""
    for name, value in values.items():
        getattr(owner, name)
        setattr(owner, name, value)


def with_line_information(options: Sequence[str]) -> list[str]:
    """Options for nvcc or NVRTC that give source lines, and so keep the PTX in a cubin."""
    given = {"-G", "--device-debug", "-lineinfo", "--generate-line-info"} & set(options)
    return [*options] if given else [*options, "-lineinfo"]


def keep_from_compiler(torch: Any, function: Callable[..., Any]) -> None:
    """torch.compile does not trace the function, nor what that calls."""
    frames = torch._C._dynamo.eval_frame
    never = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    frames.set_code_exec_strategy(function.__code__, never)
