"""Names the tests of unittest's text runner, which Django and others also use."""

import sys

from . import imports, settings
from .journal import journal
from .runs import runs, wanted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

STATUS_OF_LIST = {
    "skipped": "skipped",
    "expectedFailures": "skipped",
    "errors": "failed",
    "failures": "failed",
    "unexpectedSuccesses": "failed",
}
dotted_paths: "dict[str, str]" = {}


def dotted_path(module: str) -> str:
    """A module's name by where its file is, which does not depend on how it was found."""
    if module not in dotted_paths:
        path = settings.from_check_folder(imports.file_of(module) or "/") or ""
        is_the_projects = path.endswith(".py") and "-packages/" not in path
        parts = [part for part in path[:-3].split("/") if part not in ("..", "__init__")]
        dotted_paths[module] = ".".join(parts) if is_the_projects and parts else module
    return dotted_paths[module]


def name_of(test: "Any") -> str:
    name = str(test.id()) if hasattr(test, "id") else type(test).__qualname__
    module = type(test).__module__
    return dotted_path(module) + name[len(module) :] if name.startswith(module + ".") else name


def is_stand_in(test: object) -> bool:
    """Whether it stands for a module or a class that failed or was skipped as a whole."""
    return type(test).__module__ in ("unittest.loader", "unittest.suite")


def is_suite(test: object) -> bool:
    return isinstance(getattr(test, "_tests", None), list)


def names_in(test: "Any") -> "list[str]":
    if is_suite(test):
        return [name for member in test._tests for name in names_in(member)]
    return [name_of(test)]


def narrow(suite: "Any", chosen: "set[str]") -> None:
    kept = []
    for test in suite._tests:
        if is_suite(test):
            narrow(test, chosen)
        if is_suite(test) or is_stand_in(test) or name_of(test) in chosen:
            kept.append(test)
    suite._tests[:] = kept


class Follower:
    """Goes by what the result has recorded, so a project's own result class has its say."""

    def __init__(self, result: "Any") -> None:
        self.result = result
        self.lengths = dict.fromkeys(STATUS_OF_LIST, 0)
        self.name = ""
        self.has_passed_subtest = False
        self.after("startTest", self.start)
        self.after("stopTest", self.stop)
        self.after("addSubTest", self.note_subtest)
        self.after("addSkip", self.note_skip)

    def after(self, method: str, note: "Callable[..., None]") -> None:
        original = getattr(self.result, method, None)

        def call(*arguments: object, **options: object) -> object:
            answer = original(*arguments, **options) if original else None
            note(*arguments, *options.values())
            return answer

        if original:
            setattr(self.result, method, call)

    def start(self, test: object) -> None:
        if not is_stand_in(test):
            self.name = name_of(test)
            runs.start_test(self.name)

    def note_subtest(self, _test: object, _subtest: object, error: object) -> None:
        self.has_passed_subtest |= error is None

    def note_skip(self, test: object, _reason: object) -> None:
        """A test with a skipped subtest can still pass, so the change must not be what skips it."""
        trace = sys.exc_info()[2]
        while trace and hasattr(test, "test_case"):
            path = settings.EDITED.get(settings.spelled(trace.tb_frame.f_code.co_filename))
            if path:
                journal.write("witness", f"{path}:{trace.tb_lineno}: skips a part of a test")
            trace = trace.tb_next

    def stop(self, test: object) -> None:
        statuses = self.take_news()
        if not is_stand_in(test):
            journal.write(statuses[-1] if statuses else "passed", self.name or name_of(test))
        self.name = ""
        self.has_passed_subtest = False

    def take_news(self) -> "list[str]":
        """Writes down what is no test's own. Returns the rest, with failures last."""
        statuses = []
        for kind, status in STATUS_OF_LIST.items():
            entries = getattr(self.result, kind, [])
            for entry in entries[self.lengths[kind] :]:
                test = entry[0] if isinstance(entry, tuple) else entry
                is_a_part = hasattr(test, "test_case") and self.has_passed_subtest
                if is_stand_in(test) and status == "failed":
                    journal.write("broken")
                elif status == "skipped" and (is_stand_in(test) or is_a_part):
                    journal.write("also_skipped")
                else:
                    statuses.append(status)
            self.lengths[kind] = len(entries)
        return statuses

    def finish(self) -> None:
        if "failed" in self.take_news():
            journal.write("broken")
        if getattr(self.result, "shouldStop", False):
            journal.write("stopped")


def follow(module: "Any") -> None:
    """`module` is unittest.runner."""
    original = module.TextTestRunner.run

    def run(self: "Any", test: "Any") -> object:
        if not runs.may_begin():
            return original(self, test)
        runs.expect("unittest")
        runs.begin("unittest")
        # This also finds each module's path now, before a test can put a mock in the way.
        chosen = wanted(names_in(test))
        if chosen and is_suite(test):
            narrow(test, chosen)
        followers = []
        make_result = self._makeResult

        def make_followed_result() -> object:
            followers.append(Follower(make_result()))
            return followers[-1].result

        self._makeResult = make_followed_result
        try:
            result = original(self, test)
        finally:
            del self._makeResult
        for follower in followers:
            follower.finish()
        runs.end()
        return result

    module.TextTestRunner.run = run
