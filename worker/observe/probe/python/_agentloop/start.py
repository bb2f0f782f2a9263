"""Puts the probe's parts in place. Each is compiled only in a process that needs it."""

import atexit
import os
import sys

from . import imports, settings
from .children import children
from .journal import journal
from .runs import runs
from .stack import alarm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from .script import Script

HAS_EDITED_PYTHON = any(path.endswith(".py") for path in settings.EDITED)


class Watch:
    """Over a process that judges the change. Without edited Python there is nothing to see."""

    def __init__(self) -> None:
        self.is_on = False
        self.script: "Script | None" = None

    def start(self) -> None:
        if HAS_EDITED_PYTHON and not self.is_on:
            self.is_on = True
            # xdist may end its workers abruptly.
            if "PYTEST_XDIST_WORKER" not in os.environ:
                journal.write("watched")

    def start_on_script(self) -> None:
        self.start()
        if self.is_on:
            from .script import Script

            self.script = Script()

    def testify(self) -> None:
        if not self.is_on:
            return
        from .witness import replaced_parts

        for line in replaced_parts() + (self.script.early_end() if self.script else []):
            journal.write("witness", line)


watch = Watch()


def expect_unittest() -> None:
    if runs.may_begin():
        runs.expect("unittest")
        watch.start()


def follow_unittest(module: "ModuleType") -> None:
    from . import in_unittest

    in_unittest.follow(module)


def follow_pytest(module: "ModuleType") -> None:
    from . import in_pytest

    in_pytest.follow(module, watch.start)


def at_exit() -> None:
    if journal.is_in_fork():
        return
    try:
        runs.at_exit()
        imports.tell_origins()
        watch.testify()
        journal.write("exit")
    finally:
        journal.close()


def attend() -> None:
    is_check = os.environ.pop("AGENTLOOP_PYTHON_IS_CHECK", None)
    program = getattr(sys, "argv", [""])[0]
    path = settings.spelled(program)
    is_runner = os.path.basename(program).startswith(("pytest", "py.test"))
    if program != "-m" and not is_runner and (is_check or path in settings.SCRIPTS):
        children.include_unseen()
        if path not in settings.EDITED:
            watch.start_on_script()

    imports.when_asked["unittest.__main__"] = expect_unittest
    imports.when_loaded["unittest.runner"] = follow_unittest
    imports.when_loaded["_pytest.config"] = follow_pytest
    imports.when_loaded["subprocess"] = children.follow
    imports.follow()
    atexit.register(at_exit)
    alarm.set()
