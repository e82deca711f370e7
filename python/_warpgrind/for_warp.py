"""NVIDIA Warp. Its arrays are stream-ordered allocations, which have their own bounds."""

import os
import sys
import tempfile
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import native
from .adapting import assign, check_version, wrap

TESTED = ("1.20",)


def adapt(warp: ModuleType) -> None:
    if not hasattr(warp, "launch"):  # some other module of that name
        return
    check_version("Warp", warp.config.version, TESTED)
    # Its cache keeps code with lines apart. They are those of the user's Python.
    assign(warp.config, lineinfo=True, line_directives=True)
    if native.ON_GPU:
        return
    assign(warp.config, cuda_output="ptx")

    # Warp assembles a file named *.ptx by itself if its toolkit is newer than the driver. The PTX
    # that a cubin keeps no longer says which line of Python each library function was inlined in.
    @wrap(sys.modules["warp._src.build"], "load_cuda")
    def load_as_it_is(original: Callable[..., Any], path: str, device: Any) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            link = os.path.join(folder, "module")
            os.symlink(os.path.abspath(path), link)
            return original(link, device)
