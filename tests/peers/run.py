"""Measure AgentLoop beside its peers on the same work, and print a Markdown table of medians.

Needs Linux with user namespaces, git and npm, and for the queue also micromamba.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import install
import job_part
import namespace
import queue_part
import table
from launch import Failure
from project import REPOSITORY

PARTS = ["job", "queue"]


def absolute(path: str) -> Path:
    return Path(path).expanduser().resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="job or queue (default: both)")
    parser.add_argument(
        "--program", type=absolute, default=str(REPOSITORY / "target/release/agentloop"), metavar="PATH",
        help="AgentLoop's executable (default: target/release/agentloop)",
    )
    parser.add_argument(
        "--figures", type=absolute, metavar="PATH", help="the `figures` bench executable (default: built by cargo)"
    )
    parser.add_argument(
        "--tools", type=absolute, default="~/.cache/agentloop-peers", metavar="DIR",
        help="where peers are installed and the work is done (default: %(default)s)",
    )
    parser.add_argument("--repeat", type=int, default=7, metavar="N", help="runs for each median (default: 7)")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.parts = arguments.parts or PARTS
    if not set(arguments.parts) <= set(PARTS):
        parser.error("a part is `job` or `queue`")
    if arguments.repeat < 1:
        parser.error("--repeat must be at least 1")
    if "job" in arguments.parts and not arguments.program.is_file():
        parser.error(f"{arguments.program} is missing: run `cargo build --release`, or pass --program")
    if arguments.figures and not arguments.figures.is_file():
        parser.error(f"{arguments.figures} is missing")
    return arguments


def build_figures() -> str:
    argv = ["cargo", "bench", "--bench", "figures", "--no-run", "--message-format", "json"]
    output = subprocess.run(argv, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True, check=True).stdout
    for message in map(json.loads, output.splitlines()):
        if message.get("executable") and message["target"]["name"] == "figures":
            return str(message["executable"])
    raise Failure("cargo built no executable named `figures`")


def prepare(arguments: argparse.Namespace) -> None:
    """Do all that needs the network, then start again without it."""
    again = [sys.executable, __file__, *sys.argv[1:], "--isolated"]
    install.python_peers(arguments.tools)
    if "job" in arguments.parts:
        install.codex(arguments.tools)
    if "queue" in arguments.parts:
        install.temporal(arguments.tools)
        if not arguments.figures:
            again += ["--figures", build_figures()]
    namespace.enter(again)


def measure(arguments: argparse.Namespace) -> None:
    namespace.require_only_loopback()
    rows: list[table.Row] = []
    # The system's temporary folder may be in memory, where fsync is free.
    with tempfile.TemporaryDirectory(prefix="work-", dir=arguments.tools) as folder:
        work = Path(folder)
        if "job" in arguments.parts:
            rows += job_part.measure(arguments.program, arguments.tools, work / "job", arguments.repeat)
        if "queue" in arguments.parts:
            rows += queue_part.measure(arguments.figures, arguments.tools, work / "queue", arguments.repeat)
    print(table.render(rows))


def main() -> None:
    arguments = parse_arguments()
    try:
        if arguments.isolated:
            measure(arguments)
        else:
            prepare(arguments)
    except (Failure, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
