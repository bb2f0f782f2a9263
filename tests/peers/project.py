"""The work that every agent is given: the discount example, alone or in a large repository."""

import json
import shutil
from pathlib import Path
from typing import Any

from launch import HERE, timed

REPOSITORY = HERE.parent.parent
SPEC: dict[str, Any] = json.loads((REPOSITORY / "goals/discount.json").read_text())
SEED: Path = REPOSITORY / "goals" / SPEC["seed_dir"]
GOAL: str = SPEC["goal"]
CHECK: list[str] = SPEC["checks"][0]["argv"]

SOURCE = "pricing/discount.py"
EDITS = [
    f"def apply_discount(price: float, percent: float) -> float:\n    return {expression}\n"
    for expression in ["price - percent", "price * (1 + percent / 100)", "price - price * percent / 100"]
]
RIGHT = EDITS[-1]


def git(folder: Path, env: dict[str, str], *arguments: str) -> str:
    return timed(["git", *arguments], folder, env).stdout


def copy_seed(folder: Path) -> Path:
    shutil.copytree(SEED, folder, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def make_repository(folder: Path, env: dict[str, str], more_files: int = 0) -> Path:
    copy_seed(folder)
    for number in range(more_files):
        module = folder / f"src/package_{number // 100}/module_{number}.py"
        module.parent.mkdir(parents=True, exist_ok=True)
        module.write_text("".join(f"def value_{n}() -> int:\n    return {number + n}\n\n\n" for n in range(20)))
    git(folder, env, "init", "--quiet")
    git(folder, env, "config", "user.name", "Benchmark")
    git(folder, env, "config", "user.email", "benchmark@example.invalid")
    git(folder, env, "add", ".")
    # Pack now, or git would do it in the background of a timed run.
    git(folder, env, "-c", "gc.auto=0", "commit", "--quiet", "--message", "Start")
    git(folder, env, "gc", "--quiet")
    return folder


def reset(folder: Path, env: dict[str, str]) -> None:
    git(folder, env, "reset", "--quiet", "--hard")
