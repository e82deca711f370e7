"""Gives pytest the plugin, where warpgrind was not installed from its wheel."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from . import HookFinder
from .adapting import assign, wrap

PLUGIN = "pytest_warpgrind"


def adapt(pytest: ModuleType) -> None:
    config = sys.modules["_pytest.config"]
    path = Path(__file__).parent.with_name(f"{PLUGIN}.py")
    spec = importlib.util.spec_from_file_location(PLUGIN, path)
    assert spec and spec.loader
    sys.modules[PLUGIN] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[PLUGIN])
    assign(config, default_plugins=(*config.default_plugins, PLUGIN))

    # pytest's finder takes every module that matches `python_files`, which may be a framework's.
    @wrap(sys.modules["_pytest.assertion"], "install_importhook")
    def behind_ours(original: Callable[..., Any], *arguments: Any) -> Any:
        theirs = original(*arguments)
        sys.meta_path.sort(key=lambda finder: not isinstance(finder, HookFinder))
        return theirs
