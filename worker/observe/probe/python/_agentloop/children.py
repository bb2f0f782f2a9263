"""Decides which child processes get the probe: those of a wrapper do, and those of a test don't."""

import os

from . import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping

PYTHON_PROGRAMS = ("python", "pypy", "pytest", "py.test", "coverage", "uv", "tox", "nox")


def path_without_probe(env: "Mapping[str, str]") -> "list[str]":
    entries = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    probe = settings.spelled(settings.PYTHON_FOLDER)
    return [entry for entry in entries if settings.spelled(entry) != probe]


def path_with_probe(env: "Mapping[str, str]") -> str:
    return os.pathsep.join([settings.PYTHON_FOLDER, *path_without_probe(env)])


def set_variable(name: str, value: str) -> None:
    if value:
        os.environ[name] = value
    else:
        os.environ.pop(name, None)
        if hasattr(os, "unsetenv"):
            os.unsetenv(name)


def restore_encoding() -> None:
    """The worker asks for UTF-8, but a test reads a child's output in the system's encoding."""
    if os.environ.get("PYTHONIOENCODING") == "utf-8:backslashreplace":
        os.environ["PYTHONIOENCODING"] = ":backslashreplace"


def starts_python(command: object) -> bool:
    words = command if isinstance(command, (list, tuple)) else str(command).split()
    return bool(words) and os.path.basename(str(words[0])).lower().startswith(PYTHON_PROGRAMS)


class Children:
    def __init__(self) -> None:
        self.get_probe = True

    def leave_out(self) -> None:
        """Gives the variables the values that they would have without the probe."""
        self.get_probe = False
        restore_encoding()
        set_variable("PYTHONPATH", os.pathsep.join(path_without_probe(os.environ)))
        options = os.environ.get("NODE_OPTIONS", "")
        set_variable("NODE_OPTIONS", options.replace(settings.NODE_OPTION, "").strip())
        if settings.DETOURS in os.environ.get("PATH", ""):
            os.environ["PATH"] = os.environ["PATH"].replace(settings.DETOURS + os.pathsep, "")

    def include(self) -> None:
        self.get_probe = True
        os.environ["PYTHONPATH"] = path_with_probe(os.environ)

    def include_unseen(self) -> None:
        """For a project's own script, which may ask whether PYTHONPATH is set."""
        restore_encoding()
        set_variable("PYTHONPATH", os.pathsep.join(path_without_probe(os.environ)))
        os.putenv("PYTHONPATH", path_with_probe(os.environ))

    def follow(self, subprocess: "Any") -> None:
        """A wrapper such as tox starts the runner with variables of its own choosing."""
        if not self.get_probe or not hasattr(subprocess, "Popen"):
            return
        original = subprocess.Popen.__init__

        def start(process: object, *arguments: "Any", **options: "Any") -> None:
            command = arguments[0] if arguments else options.get("args")
            if self.get_probe and len(arguments) <= 1 and starts_python(command):
                env = os.environ if options.get("env") is None else options["env"]
                options["env"] = {**env, "PYTHONPATH": path_with_probe(env)}
            original(process, *arguments, **options)

        start.__dict__["__wrapped__"] = original
        subprocess.Popen.__init__ = start


children = Children()
