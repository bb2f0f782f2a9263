"""Follows a check that is a plain script, whose exit code is all that it reports."""

import builtins
import os
import sys

from . import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

NAMES_OF_PROGRAMS = ("main", "cli", "run", "app")


def disassembler() -> "Any":
    """Python's own `dis`, whatever the project has by that name. Call it only at exit."""
    path = sys.path[:]
    standard = os.path.dirname(os.__file__)
    sys.path[:] = [standard, *(entry for entry in path if entry.startswith(sys.base_prefix)), *path]
    try:
        return __import__("dis")
    finally:
        sys.path[:] = path


class Script:
    def __init__(self) -> None:
        self.frame: "FrameType | None" = None
        # None until something calls `exit`.
        self.exit_was_edited: "bool | None" = None
        sys.setprofile(self.find_frame)
        for owner, name in ((sys, "exit"), (builtins, "exit"), (builtins, "quit")):
            if hasattr(owner, name):
                setattr(owner, name, self.noting_caller(getattr(owner, name)))

    def find_frame(self, frame: "FrameType", _event: str, _argument: object) -> None:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__":
            self.frame = frame
            sys.setprofile(None)

    def noting_caller(self, original: "Callable[[object], None]") -> "Callable[[object], None]":
        def leave(code: object = None) -> None:
            caller = sys._getframe(1).f_code.co_filename
            self.exit_was_edited = settings.spelled(caller) in settings.EDITED
            original(code)

        return leave

    def early_end(self) -> "list[str]":
        """Whether edited code made the script leave before its last line."""
        frame = self.frame
        has_failed = hasattr(sys, "last_value")
        if not frame or has_failed or self.exit_was_edited is False:
            return []
        dis = disassembler()
        code = frame.f_code
        if dis.opname[code.co_code[frame.f_lasti]].startswith("RETURN"):
            return []
        starts = [offset for offset, line in dis.findlinestarts(code) if line == frame.f_lineno]
        first = min(starts, default=0)
        steps = [s for s in dis.get_instructions(code) if first <= s.offset <= frame.f_lasti]
        if steps[-1].opname != "IMPORT_NAME" and self.means_to_end(code, steps):
            return []
        return [f"the change: ends the check at its line {frame.f_lineno}, before it has finished"]

    def means_to_end(self, code: "Any", steps: "list[Any]") -> bool:
        """Whether the last line hands over to a program, or the script raises SystemExit itself."""
        own = {part.co_name: part for part in code.co_consts if isinstance(part, type(code))}
        names = [step.argval for step in steps if isinstance(step.argval, str)]
        if any(name in NAMES_OF_PROGRAMS and name not in own for name in names):
            return True
        raises = any("SystemExit" in part.co_names for part in (code, *own.values()))
        return raises and self.exit_was_edited is None
