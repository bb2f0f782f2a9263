"""Measure huey on SQLite with fsync, and print the figures as JSON. Runs in the peers' virtualenv."""

import json
import subprocess
import sys
import time

from huey import SqliteHuey  # type: ignore[import-untyped]

import latency

huey = SqliteHuey(filename="huey.db", fsync=True)


def started_at() -> float:
    return time.monotonic()


job = huey.task()(started_at)


def submit_to_start(pause: float) -> float:
    time.sleep(pause)
    submitted = time.monotonic()
    # Look for the result often, or the wait for it would add to the next pause and let the worker back off.
    started: float = job().get(blocking=True, timeout=60, backoff=1, max_delay=0.005)
    return started - submitted


def main() -> None:
    # A task's name includes its module's, so the consumer has to be this same script.
    consumer = subprocess.Popen([sys.executable, __file__, "consume"])
    try:
        submit_to_start(0)  # Waits until the consumer is up.
        print(json.dumps(latency.summarise([submit_to_start(pause) for pause in latency.pauses()])))
    finally:
        consumer.kill()
        consumer.wait()


if __name__ == "__main__":
    if sys.argv[1:] == ["consume"]:
        huey.create_consumer().run()
    else:
        main()
