"""One job with an instant model: what each agent adds in time, bytes and memory."""

import os
from pathlib import Path
from statistics import median

import project
from agents import Agent, AgentLoop, Codex, Mini, Run
from launch import fresh_environment, progress, timed
from model import serving
from table import Goal, Row

LARGE_FILES = 20_000


def measure(program: Path, tools: Path, work: Path, repeat: int) -> list[Row]:
    env = fresh_environment(work / "floor")
    solved = project.copy_seed(work / "solved")
    (solved / project.SOURCE).write_text(project.RIGHT)
    progress("job: making the repositories")
    seed = project.copy_seed(work / "seed")
    small_repository = project.make_repository(work / "small", env)
    large_repository = project.make_repository(work / "large", env, LARGE_FILES)

    with serving() as model:
        small: list[Agent] = [
            AgentLoop(program, work / "agentloop", seed, model),
            Codex(tools, work / "codex", small_repository, model),
            Mini(tools, work / "mini", small_repository, model),
        ]
        large: list[Agent] = [
            AgentLoop(program, work / "agentloop-large", large_repository, model),
            Codex(tools, work / "codex-large", large_repository, model),
        ]
        runs: dict[Agent, list[Run]] = {agent: [] for agent in small + large}
        # A first run sets up the tool's home and fills its caches.
        for agent in runs:
            progress(f"job: first run of {agent.folder.name}, not counted: {agent.run().seconds:.2f} s")
        check_runs = {agent: agent.count_check_runs() for agent in small}
        progress(f"job: check runs: {', '.join(f'{a.name} {count}' for a, count in check_runs.items())}")
        # Otherwise a tool's fsync could wait for the files made above.
        os.sync()
        checks: list[float] = []
        for number in range(repeat):
            progress(f"job: run {number + 1} of {repeat}")
            for agent, results in runs.items():
                checks.append(timed(project.CHECK, solved, env).seconds)
                results.append(agent.run())

    floor = median(checks)
    progress(f"job: one check run alone takes {floor * 1000:.1f} ms")
    beyond = {a.name: [1000 * (run.seconds - check_runs[a] * floor) for run in runs[a]] for a in small}
    in_all = {a.name: [1000 * run.seconds for run in runs[a]] for a in small}
    sent = {a.name: [float(run.request_bytes) for run in runs[a]] for a in small}
    memory = {a.name: [run.peak_mib for run in runs[a]] for a in small}
    whole = {a.name: [1000 * run.seconds for run in runs[a]] for a in large}
    return [
        Row("Time beyond the checks, ms", beyond, Codex.name, Goal(0.1)),
        Row("Whole time, ms", in_all, Codex.name),
        Row("Request bytes", sent, Mini.name, Goal(0.5)),
        Row("Peak memory, MiB", memory, Codex.name, Goal(0.2)),
        Row(f"A later job on {LARGE_FILES:,} files, ms", whole, Codex.name, Goal(0.5)),
    ]
