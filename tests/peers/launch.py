"""Start programs with a cleared environment and a home of their own, and time them."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

HERE = Path(__file__).resolve().parent
TIMEOUT_SECONDS = 600


class Failure(Exception):
    """The work was not done as planned, so its figures would mean nothing."""


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_mib: float
    stdout: str
    stderr: str


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def fresh_environment(folder: Path) -> dict[str, str]:
    home, temporary = folder / "home", folder / "tmp"
    home.mkdir(parents=True)
    temporary.mkdir()
    # The interpreter's own folder comes first: a version manager's shim costs more than the checks do.
    path = os.pathsep.join([str(Path(sys.executable).parent), "/usr/local/bin", "/usr/bin", "/bin"])
    # A login shell resets PATH.
    (home / ".profile").write_text(f"export PATH={shlex.quote(path)}\n")
    return {
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "PATH": path,
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        # AgentLoop's checks write no bytecode, so nobody's do.
        "PYTHONDONTWRITEBYTECODE": "1",
    }


@contextlib.contextmanager
def running(
    argv: list[str], cwd: Path, env: dict[str, str], stdout: IO[str], stderr: IO[str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Keep a program running, and end it and its children on the way out."""
    with subprocess.Popen(
        argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def timed(argv: list[str], cwd: Path, env: dict[str, str]) -> Finished:
    """Run a program that must succeed."""
    stopwatch = [sys.executable, "-I", "-S", str(HERE / "stopwatch.py"), *argv]
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        with running(stopwatch, cwd, env, stdout, stderr) as process:
            measured = process.wait(TIMEOUT_SECONDS) == 0
        stdout.seek(0)
        stderr.seek(0)
        output, _, reading = stdout.read().rstrip().rpartition("\n")
        said = stderr.read()
        if not measured or not reading.startswith("0 "):
            raise Failure(f"{shlex.join(argv)} failed:\n{output[-3000:]}\n{said[-3000:]}")
    _, seconds, peak_kib = reading.split()
    return Finished(float(seconds), int(peak_kib) / 1024, output, said)
