"""Finds the parts of the test framework that the change has replaced."""

import os
import sys

from . import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FRAMEWORKS = ("unittest", "pytest", "_pytest", "pluggy", "doctest", "builtins")
FUNCTIONS = ("function", "method", "staticmethod")
METHODS_OF_TESTS = ("assert", "fail", "run", "test")


def edited_place(value: object) -> str:
    """The file and line of a function that the model wrote, or an empty string."""
    if type(value).__name__ not in FUNCTIONS:
        return ""
    code = getattr(getattr(value, "__func__", value), "__code__", None)
    if code is None:
        return ""
    path = settings.EDITED.get(settings.spelled(code.co_filename))
    return f"{path}:{code.co_firstlineno}" if path else ""


def is_genuine(name: str, method: object) -> bool:
    """Whether one of TestCase's assertions is unittest's own, or an installed package's."""
    code = getattr(method, "__code__", None)
    if code is None:
        return False
    is_unittests = os.path.basename(code.co_filename) == "case.py"
    has_its_name = code.co_name in (name, "deprecated_func")
    return (is_unittests and has_its_name) or "site-packages" in code.co_filename


def replaced_assertions(case: "Any") -> "list[str]":
    found = []
    for name, method in vars(case).items():
        is_assertion = name.startswith(("assert", "fail")) and name != "failureException"
        if is_assertion and not is_genuine(name, method):
            found.append(f"{edited_place(method) or 'the change'}: replaces TestCase.{name}")
    if case.failureException is not AssertionError:
        found.append("the change: replaces TestCase.failureException")
    return found


def replaced_methods(tests: type) -> "list[str]":
    found = []
    for name, value in vars(tests).items():
        place = name.startswith(METHODS_OF_TESTS) and edited_place(value)
        if place and not hasattr(value, "__wrapped__"):
            found.append(f"{place}: replaces {tests.__name__}.{name}")
    return found


def modules_and_classes() -> "list[Any]":
    owners = {}
    for name, module in list(sys.modules.items()):
        if module and name.partition(".")[0] in FRAMEWORKS:
            classes = [value for value in list(vars(module).values()) if type(value) is type]
            owners.update({id(owner): owner for owner in (module, *classes)})
    return list(owners.values())


def is_frameworks_own(function: "Any", place: str) -> bool:
    """The project may be the framework, or a part of it such as pluggy."""
    package = str(getattr(function, "__func__", function).__module__).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None)
    is_from_project = file is not None and settings.from_check_folder(file) is not None
    return package in FRAMEWORKS and is_from_project and package in place.split("/")


def replaced_parts() -> "list[str]":
    found = []
    case = getattr(sys.modules.get("unittest.case"), "TestCase", None)
    if case:
        found += replaced_assertions(case)
        for tests in case.__subclasses__():
            found += replaced_methods(tests)
    for owner in modules_and_classes():
        for name, value in list(vars(owner).items()):
            # gettext installs `_` among the built-ins.
            place = name != "_" and edited_place(value)
            if place and not is_frameworks_own(value, place):
                found.append(f"{place}: replaces {owner.__name__}.{name}")
    return found
