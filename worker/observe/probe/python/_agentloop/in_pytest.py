"""Names pytest's tests, through a plugin that only the outermost pytest gets."""

import os

from . import settings
from .children import children
from .journal import journal
from .runs import runs, wanted
from .stack import alarm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

RANKS = ["", "skipped", "passed", "failed"]
WANTED_FILES = {name.partition("::")[0] for name in settings.ONLY}


class Plugin:
    def __init__(self, config: "Any") -> None:
        self.config = config
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.paths: "dict[str, str]" = {}
        self.statuses: "dict[str, str]" = {}
        # With xdist, the workers choose and run the tests, and the controller hears of them.
        self.is_reporting = False
        # One check may start pytest for several folders.
        here = os.path.realpath(self.root) + os.sep
        files = (os.path.realpath(os.path.join(settings.CHECK_FOLDER, it)) for it in WANTED_FILES)
        self.has_wanted_file = any(file.startswith(here) for file in files)

    def name_of(self, node: str) -> str:
        file, separator, rest = node.partition("::")
        if file not in self.paths:
            self.paths[file] = settings.from_check_folder(os.path.join(self.root, file)) or file
        return self.paths[file] + separator + rest

    def pytest_sessionstart(self) -> None:
        is_worker = hasattr(self.config, "workerinput")
        self.is_reporting = not is_worker and not self.config.option.collectonly
        if self.is_reporting:
            runs.begin("pytest")
        if self.config.pluginmanager.hasplugin("dsession"):
            children.include()

    def pytest_make_collect_report(self, collector: "Any") -> "Any":
        """Loading a file of tests can take longer than running the few that are wanted."""
        if not self.has_wanted_file or not collector.nodeid.endswith(".py"):
            return None
        from _pytest.python import Module
        from _pytest.reports import CollectReport

        # Before pytest 8, a package is a module too.
        is_leaf = type(collector) is Module
        if not is_leaf or self.name_of(collector.nodeid) in WANTED_FILES:
            return None
        journal.write("narrowed")
        return CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collectreport(self, report: "Any") -> None:
        if self.is_reporting and not report.passed:
            journal.write("broken" if report.failed else "also_skipped")

    def pytest_collection_modifyitems(self, items: "list[Any]") -> None:
        names = [self.name_of(item.nodeid) for item in items]
        chosen = wanted(names)
        if chosen:
            items[:] = [item for at, item in enumerate(items) if names[at] in chosen]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        alarm.set()
        if self.is_reporting:
            runs.start_test(self.name_of(nodeid))

    def pytest_exception_interact(self) -> None:
        # pytest ends the alarm here. It is set again for the next test.
        alarm.cancel()

    def pytest_runtest_logreport(self, report: "Any") -> None:
        # A setup that passed says nothing yet, and neither does a try that will be repeated.
        if report.outcome not in RANKS or (report.passed and report.when != "call"):
            return
        if report.skipped and hasattr(report, "context"):
            self.note_skipped_subtest(report)
        before = self.statuses.get(report.nodeid, "")
        self.statuses[report.nodeid] = max(before, report.outcome, key=RANKS.index)

    def note_skipped_subtest(self, report: "Any") -> None:
        if isinstance(report.longrepr, tuple):
            file, line, _reason = report.longrepr
            path = settings.EDITED.get(settings.spelled(file))
            if path:
                journal.write("witness", f"{path}:{line}: skips a part of a test")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        status = self.statuses.pop(nodeid, "")
        if self.is_reporting and status:
            journal.write(status, self.name_of(nodeid))

    def pytest_internalerror(self) -> None:
        if self.is_reporting:
            journal.write("broken")

    def pytest_sessionfinish(self, session: "Any", exitstatus: int) -> None:
        # A test that took its worker down has a report and no finish.
        for nodeid in list(self.statuses):
            self.pytest_runtest_logfinish(nodeid)
        was_interrupted = exitstatus == 2
        if self.is_reporting and (session.shouldfail or session.shouldstop or was_interrupted):
            journal.write("stopped")

    def pytest_unconfigure(self) -> None:
        if self.is_reporting:
            runs.end()
        runs.is_under_way = False


def follow(module: "Any", on_runner: "Callable[[], None]") -> None:
    """`module` is _pytest.config."""
    original = getattr(module, "_prepareconfig", None)
    if not original:
        return
    module.hookimpl(trylast=True)(Plugin.pytest_collection_modifyitems)

    def prepare(*arguments: object, **options: object) -> object:
        if not runs.may_begin():
            return original(*arguments, **options)
        runs.expect("pytest")
        on_runner()
        runs.is_under_way = True
        try:
            config = original(*arguments, **options)
        except module.ConftestImportFailure:
            runs.fail_to_load()
            raise
        config.pluginmanager.register(Plugin(config), "agentloop")
        return config

    module._prepareconfig = prepare
