"""Model replies in the wire formats that the agents speak."""

import json
from dataclasses import dataclass

Json = dict[str, object]

CHAT_USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


@dataclass(frozen=True)
class Reply:
    content_type: str
    body: bytes


def chat_stream(text: str) -> Reply:
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": {"role": "assistant", "content": text}}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": CHAT_USAGE},
    ]
    events = [*map(json.dumps, chunks), "[DONE]"]
    return Reply("text/event-stream", "".join(f"data: {event}\n\n" for event in events).encode())


def chat_tool_call(turn: int, name: str, arguments: Json) -> Reply:
    call = {"id": f"call_{turn}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    body = {"id": f"chat_{turn}", "object": "chat.completion", "choices": [choice], "usage": CHAT_USAGE}
    return Reply("application/json", json.dumps(body).encode())


def responses_tool_call(turn: int, name: str, arguments: Json) -> Reply:
    item: Json = {"type": "function_call", "call_id": f"call_{turn}", "name": name, "arguments": json.dumps(arguments)}
    return _responses_stream(turn, item)


def responses_text(turn: int, text: str) -> Reply:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    return _responses_stream(turn, item)


def _responses_stream(turn: int, item: Json) -> Reply:
    response = {"id": f"response_{turn}", "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}
    events: list[Json] = [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Reply("text/event-stream", body.encode())
