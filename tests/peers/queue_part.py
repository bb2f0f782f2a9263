"""Durable queues: jobs a second, and the time from submit to start when idle."""

import json
import socket
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import install
from launch import HERE, Failure, fresh_environment, progress, running, timed
from table import OURS, Goal, Row

Figures = dict[str, float]

# The namespace is ours alone, so the port is free.
TEMPORAL_PORT = 7233


def measure(figures: Path, tools: Path, work: Path, repeat: int) -> list[Row]:
    queues: dict[str, Callable[[Path, dict[str, str]], Figures]] = {
        OURS: partial(_figures, [str(figures), "queue"]),
        "Temporal": partial(_temporal, tools),
        "huey": partial(_figures, [str(tools / install.PYTHON), str(HERE / "huey_load.py")]),
    }
    runs: dict[str, list[Figures]] = {name: [] for name in queues}
    for number in range(repeat):
        for name, run in queues.items():
            progress(f"queue: run {number + 1} of {repeat}, {name}")
            folder = work / f"{name}-{number}"
            runs[name].append(run(folder, fresh_environment(folder)))

    def samples(key: str) -> dict[str, list[float]]:
        return {name: [run[key] for run in results] for name, results in runs.items() if key in results[0]}

    p50, p99 = samples("start_p50_ms"), samples("start_p99_ms")
    return [
        Row("Jobs a second", samples("jobs_per_second"), "Temporal", Goal(50, at_least=True)),
        Row("Submit to start, p50, ms", p50, _quickest_peer(p50)),
        Row("Submit to start, p99, ms", p99, _quickest_peer(p99), Goal(0.2)),
    ]


def _quickest_peer(samples: dict[str, list[float]]) -> str:
    return min((name for name in samples if name != OURS), key=lambda name: median(samples[name]))


def _figures(argv: list[str], folder: Path, env: dict[str, str]) -> Figures:
    last_line = timed(argv, folder, env).stdout.rstrip().rpartition("\n")[2]
    try:
        figures: Figures = json.loads(last_line)
    except ValueError:
        raise Failure(f"{argv[0]} did not end with a line of JSON: {last_line!r}") from None
    return figures


def _temporal(tools: Path, folder: Path, env: dict[str, str]) -> Figures:
    env = env | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    argv = [str(tools / install.TEMPORAL), "server", "start-dev", "--db-filename", "temporal.db"]
    argv += ["--ip", "127.0.0.1", "--port", str(TEMPORAL_PORT)]
    log = folder / "server.log"
    with log.open("w") as output, running(argv, folder, env, output, output) as server:
        if not _listens(server):
            raise Failure(f"Temporal's server did not start:\n{log.read_text()[-3000:]}")
        load = [str(tools / install.PYTHON), str(HERE / "temporal_load.py"), f"127.0.0.1:{TEMPORAL_PORT}"]
        return _figures(load, folder, env)


def _listens(server: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", TEMPORAL_PORT)) == 0:
                return True
        time.sleep(0.1)
    return False
