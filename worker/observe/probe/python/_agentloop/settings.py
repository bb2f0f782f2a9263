"""What the worker says about this check, in a file beside the probe."""

import os

PYTHON_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def read() -> "dict[str, list[str]]":
    values: "dict[str, list[str]]" = {}
    with open(os.path.join(os.path.dirname(PYTHON_FOLDER), "settings.txt"), "rb") as file:
        for line in file.read().decode("utf-8").split("\n"):
            key, _, value = line.partition("\t")
            values.setdefault(key, []).append(value)
    return values


def spelled(path: str) -> str:
    """One spelling for each file, to compare by."""
    return os.path.normcase(os.path.abspath(path))


VALUES = read()
WORKSPACE = os.path.realpath(VALUES["workspace"][0])
CHECK_FOLDER = os.path.realpath(VALUES["folder"][0])
JOURNALS = VALUES["journals"][0]
DEADLINE = float(VALUES["deadline"][0])
NODE_OPTION = VALUES["node_option"][0]
DETOURS = VALUES["detours"][0]
SIGNS_OF_A_TEST = VALUES["sign_of_a_test"]
ONLY = set(VALUES.get("only", []))


def files(key: str) -> "dict[str, str]":
    """Paths in the project, by each way in which Python may spell them."""
    tops = (WORKSPACE, VALUES["workspace"][0])
    return {spelled(os.path.join(top, path)): path for top in tops for path in VALUES.get(key, [])}


EDITED = files("edited")
SCRIPTS = files("script")


def from_check_folder(path: str) -> "str | None":
    """The path as it is in a test's name, or None if it is outside the workspace."""
    real = os.path.realpath(path)
    if not spelled(real + os.sep + "_").startswith(spelled(WORKSPACE) + os.sep):
        return None
    return os.path.relpath(real, CHECK_FOLDER).replace(os.sep, "/")
