"""What unittest and pytest have in common: a run, which hides the runs that its tests start."""

import os
import sys

from . import settings
from .children import children
from .journal import journal
from .stack import alarm


def is_started_by_a_test() -> bool:
    return any(name in os.environ for name in settings.SIGNS_OF_A_TEST)


def wanted(names: "list[str]") -> "set[str]":
    """The tests to run, or none if all are to run."""
    chosen = settings.ONLY.intersection(names)
    # The worker tidies the parameters in a name, and then knows the test only by its family.
    families = {name.partition("[")[0] for name in settings.ONLY - chosen}
    chosen.update(name for name in names if name.partition("[")[0] in families)
    if chosen:
        journal.write("narrowed")
    return chosen


class Runs:
    def __init__(self) -> None:
        self.is_under_way = is_started_by_a_test()
        self.runner = ""
        self.has_begun = False

    def may_begin(self) -> bool:
        return not self.is_under_way and settings.from_check_folder(os.getcwd()) is not None

    def expect(self, runner: str) -> None:
        """Call it before the runner loads any of the project's code."""
        self.runner = runner
        children.leave_out()
        journal.write("runner", runner, os.getcwd())

    def begin(self, runner: str) -> None:
        self.is_under_way = True
        self.has_begun = True
        journal.write("begin", runner)

    def start_test(self, name: str) -> None:
        journal.write("start", name)
        alarm.set()

    def end(self) -> None:
        self.is_under_way = False
        journal.write("end")
        children.include()

    def fail_to_load(self) -> None:
        self.begin(self.runner)
        journal.write("broken")
        self.end()

    def at_exit(self) -> None:
        if self.runner == "unittest" and not self.has_begun and hasattr(sys, "last_value"):
            self.fail_to_load()


runs = Runs()
