"""Fills `corpus/` with first inputs: the repository's fixtures, and the strings in its tests."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent
STRING = re.compile(r'r#"(.*?)"#|"((?:[^"\\]|\\.)*)"', re.DOTALL)
SOURCES = {
    "replies": ["worker/agent/src/tags/*.rs", "worker/agent/src/editing/*.rs"],
    "reports": ["worker/observe/fixtures/**/*", "worker/observe/src/**/*.rs"],
    "rules": ["proto/rules/src/**/*.rs", "proto/files/src/attributes/*.rs"],
    "secrets": ["proto/secrets/src/**/*.rs", "worker/project/src/unmask.rs"],
    "shown": ["worker/observe/fixtures/reports/*/*", "worker/output/src/*.rs", "ctl/forge/src/*.rs"],
    "sources": ["worker/syntax/src/**/*.rs", "worker/admit/src/tests.rs", "goals/suite/*/seed/*"],
    "spec": ["goals/*.json", "goals/suite/*.json", "proto/spec/src/*.rs"],
    "streams": ["worker/models/src/providers/sse.rs"],
}
# The targets whose input has two parts, and what stands between them.
TWICE = {"rules": "\n", "sources": "\f"}
CALL = {"index": 0, "id": "a", "function": {"name": "read", "arguments": "{}"}}
EVENTS = [
    {"type": "message_start", "message": {"model": "m", "usage": {"input_tokens": 9}}},
    {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "a"}},
    {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "a"}},
    {"type": "content_block_start", "content_block": {"type": "tool_use", "id": "a", "input": {}}},
    {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": "{}"}},
    {"choices": [{"delta": {"content": "a", "reasoning": "a", "reasoning_details": [{}]}}]},
    {"choices": [{"delta": {"tool_calls": [CALL, CALL | {"extra_content": {}}]}}]},
    {"usage": {"prompt_tokens": 9, "total_tokens": 9, "prompt_tokens_details": {"cached_tokens": 1}}},
]
END = {
    "type": "message_delta",
    "delta": {"stop_reason": "end_turn"},
    "choices": [{"finish_reason": "stop"}],
}


def inputs_in(file: Path) -> Iterator[str]:
    content = file.read_text(encoding="utf-8", errors="replace")
    if file.suffix != ".rs":
        yield content
        return
    for raw, plain in STRING.findall(content):
        for escape, meant in {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\"": '"'}.items():
            plain = plain.replace(escape, meant)
        yield raw or plain


def made_inputs(target: str) -> Iterator[str]:
    """Those that take a shape of their own."""
    if target == "streams":
        for start in range(len(EVENTS)):
            events = [*EVENTS[start : start + 3], END]
            yield "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    if target == "replies":
        for name in ["a.py", "a.txt", "Makefile"]:
            edit = f'<edit path="{name}">\n<old>\n b\n</old>\n<new>\n  c\n</new>\n</edit>'
            yield f"{edit}\fa:\r\n\tb\r\n"


def main() -> None:
    for target, globs in SOURCES.items():
        folder = HERE / "corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        files = [file for glob in globs for file in TOP.glob(glob) if file.is_file()]
        found = [text for file in files for text in inputs_in(file)]
        if target in TWICE:
            found = [text + TWICE[target] + text for text in found]
        for text in [*found, *made_inputs(target)]:
            data = text.encode()
            (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    main()
