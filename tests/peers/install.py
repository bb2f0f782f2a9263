"""Install the pinned peers into the tools folder, through the package clients as the user has set them up."""

import shutil
import subprocess
import sys
from pathlib import Path

from launch import progress

NPM = ["@openai/codex@0.177.4"]
PYPI = ["mini-swe-agent==2.4.6", "temporalio==1.38.0", "huey==3.6.1"]
CONDA_FORGE = ["temporalio-cli=1.7.0"]

CODEX = "codex/node_modules/.bin/codex"
MINI = "python/bin/mini"
PYTHON = "python/bin/python"
TEMPORAL = "temporal/bin/temporal"


def codex(tools: Path) -> None:
    folder = tools / "codex"
    _ensure(folder, NPM, [["npm", "install", "--prefix", str(folder), "--no-audit", "--no-fund", *NPM]])


def python_peers(tools: Path) -> None:
    folder = tools / "python"
    create = [sys.executable, "-m", "venv", str(folder)]
    _ensure(folder, PYPI, [create, [str(tools / PYTHON), "-m", "pip", "install", "--quiet", *PYPI]])


def temporal(tools: Path) -> None:
    folder = tools / "temporal"
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder)]
    _ensure(folder, CONDA_FORGE, [[*create, "--override-channels", "--channel", "conda-forge", *CONDA_FORGE]])


def _ensure(folder: Path, packages: list[str], commands: list[list[str]]) -> None:
    # The stamp is written last, so that an interrupted install is tried again.
    stamp, wanted = folder / ".installed", " ".join(packages)
    if stamp.is_file():
        if stamp.read_text() == wanted:
            return
        shutil.rmtree(folder)
    progress(f"installing {wanted}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    for argv in commands:
        subprocess.run(argv, stdout=sys.stderr, check=True)
    stamp.write_text(wanted)
