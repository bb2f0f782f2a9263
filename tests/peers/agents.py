"""How each agent is started, what the model tells it, and how its result is verified."""

import json
import shlex
import shutil
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import install
import project
import replies
from launch import Failure, Finished, fresh_environment, timed
from model import Model
from project import CHECK, EDITS, GOAL, RIGHT, SOURCE

TASK = f"{GOAL} Check with: {shlex.join(CHECK)}"
# One call both edits and checks, which is the least that a shell agent can need.
EDIT_AND_CHECK = [f"printf %s {shlex.quote(edit)} > {SOURCE} && {shlex.join(CHECK)}" for edit in EDITS]

CODEX_CONFIG = """\
model = "coder"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
wire_api = "responses"
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    request_bytes: int


class Agent(ABC):
    """One tool with one home, which all of its runs share."""

    name: str
    argv: list[str]
    script: list[replies.Reply]

    def __init__(self, folder: Path, files: Path, model: Model) -> None:
        self.folder, self.files, self.model = folder, files, model
        self.env = fresh_environment(folder)

    def run(self) -> Run:
        self.model.play(self.script)
        finished = timed(self.argv, self.files, self.env)
        calls = len(self.model.requests)
        self.require(calls == len(self.script), f"made {calls} calls, not {len(self.script)}")
        self.require(all(b"FAILED" in body for body in self.model.requests[1:]), "did not report the failed tests")
        self.require(self.collect(finished) == RIGHT, "did not end with the right code")
        return Run(finished.seconds, finished.peak_mib, sum(map(len, self.model.requests)))

    def count_check_runs(self) -> int:
        return len(EDITS)

    @abstractmethod
    def collect(self, finished: Finished) -> str:
        """Return the code that the tool delivered, and leave the files as they were before."""

    def require(self, holds: bool, problem: str) -> None:
        if not holds:
            last = b"".join(self.model.requests[-1:])[-1500:].decode(errors="replace")
            raise Failure(f"{self.name} {problem}. Its last request ended:\n{last}")


class AgentLoop(Agent):
    name = "AgentLoop"

    def __init__(self, program: Path, folder: Path, files: Path, model: Model) -> None:
        super().__init__(folder, files, model)
        spec = {key: project.SPEC[key] for key in ["goal", "checks", "stop"]}
        writable = project.SPEC["writable"]
        if (files / ".git").exists():
            spec["repo"] = {"path": str(files), "writable": writable}
        else:
            spec |= {"seed_dir": str(files), "writable": writable}
        path = folder / "discount.json"
        path.write_text(json.dumps(spec))
        self.env["AGENTLOOP_PYTHON"] = sys.executable
        self.argv = [str(program), "run", str(path), "--provider", "openai", "--base-url", model.url]
        self.argv += ["--model", "coder"]
        self.script = [replies.chat_stream(f'<file path="{SOURCE}">\n{edit}</file>') for edit in EDITS]

    def count_check_runs(self) -> int:
        """It may also check the untouched files, and confirm a pass. Its diagnostics say how often."""
        self.model.play(self.script)
        said = timed(self.argv, self.files, self.env | {"RUST_LOG": "agentloop_exec::run=debug"}).stderr
        runs = sum("starting" in line and sys.executable in line for line in said.splitlines())
        self.require(runs >= len(EDITS), f"told of only {runs} check runs")
        return runs

    def collect(self, finished: Finished) -> str:
        summary = json.loads(finished.stdout)
        expected = {"outcome": "PASSED", "rounds": len(EDITS), "isolation": "sandbox"}
        self.require(all(summary[key] == value for key, value in expected.items()), f"ended with {summary}")
        if "branch" in summary:
            return project.git(self.files, self.env, "show", f"{summary['branch']}:{SOURCE}")
        delivered = Path(self.env["HOME"]).glob(f".local/share/agentloop/runs/*/workspace/{SOURCE}")
        return max(delivered, key=lambda path: path.stat().st_mtime_ns).read_text()


class ShellAgent(Agent):
    """A peer that edits a git checkout in place."""

    def collect(self, finished: Finished) -> str:
        self.require(b"\\nOK" in self.model.requests[-1], "did not see the tests pass")
        code = (self.files / SOURCE).read_text()
        project.reset(self.files, self.env)
        return code


class Codex(ShellAgent):
    name = "Codex"

    def __init__(self, tools: Path, folder: Path, files: Path, model: Model) -> None:
        super().__init__(folder, files, model)
        config = Path(self.env["HOME"], ".codex/config.toml")
        config.parent.mkdir()
        config.write_text(CODEX_CONFIG.format(url=model.url))
        node = shutil.which("node")
        if not node:
            raise Failure("Codex needs `node` on PATH")
        self.argv = [node, str(tools / install.CODEX), "exec", "--sandbox", "workspace-write", TASK]
        self.script = [
            replies.responses_tool_call(turn, "exec_command", {"cmd": command})
            for turn, command in enumerate(EDIT_AND_CHECK)
        ]
        self.script.append(replies.responses_text(len(EDITS), "Done."))


class Mini(ShellAgent):
    name = "mini-swe-agent"

    def __init__(self, tools: Path, folder: Path, files: Path, model: Model) -> None:
        super().__init__(folder, files, model)
        self.env |= {
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "unused",
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }
        self.argv = [str(tools / install.MINI), "-m", "openai/gpt-4o", "-y", "--exit-immediately", "-t", TASK]
        self.script = [
            replies.chat_tool_call(turn, "bash", {"command": command})
            for turn, command in enumerate([*EDIT_AND_CHECK, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"])
        ]
