"""Follows imports without taking part in them, and tells where modules came from."""

import os
import sys

from .journal import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, Callable

# What to do when a module is first asked for, and when it has been loaded.
when_asked: "dict[str, Callable[[], None]]" = {}
when_loaded: "dict[str, Callable[[ModuleType], None]]" = {}
missing: "set[str]" = set()


class FirstFinder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        missing.discard(name)
        if name in when_asked:
            when_asked.pop(name)()
        if name not in when_loaded:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec:
                    call_after_loading(spec.loader, name)
                    return spec
        return None


class LastFinder:
    """Is asked only for what no other finder has."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> None:
        missing.add(name)


def call_after_loading(loader: "Any", name: str) -> None:
    if getattr(loader, "name", None) != name:
        return  # It also loads other modules, so it is left alone.

    def exec_module(module: "ModuleType") -> None:
        del loader.exec_module
        loader.exec_module(module)
        if name in when_loaded:
            when_loaded.pop(name)(module)

    loader.exec_module = exec_module


def follow() -> None:
    for name in [name for name in when_loaded if name in sys.modules]:
        when_loaded.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, FirstFinder())
    sys.meta_path.append(LastFinder())


def file_of(name: str) -> "str | None":
    try:
        # Plain `getattr` would wake a module that loads lazily.
        file = object.__getattribute__(sys.modules[name], "__dict__")["__file__"]
    except (KeyError, AttributeError):
        return None
    return file if isinstance(file, str) else None


def tell_origins() -> None:
    """Writes down each outermost module, what could not be found, and where Python looked."""
    standard = os.path.dirname(file_of("os") or "")
    for name in list(sys.modules):
        file = file_of(name)
        if not file or name == "_agentloop" or file_of(name.rpartition(".")[0]):
            continue
        if "-packages" in file or not file.startswith(standard):
            journal.write("module", name, os.path.abspath(file))
    for name in missing - set(sys.modules):
        journal.write("missing", name)
    for folder in sys.path:
        if isinstance(folder, str) and folder.endswith("-packages"):
            journal.write("site", folder)
