"""Writes one story of tool calls in each format that `opkit trace` reads."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """One shell call. Each costs 100 tokens of input, 60 of them cached, and 7 of output."""

    command: str
    output: str = ""
    code: int = 0


def jsonl(records: Iterable[Record]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def claude_call(id: str, name: str, arguments: Record, **message: Any) -> Record:
    block = {"type": "tool_use", "id": id, "name": name, "input": arguments}
    return {"type": "assistant", "message": {"content": [block], **message}}


def claude_result(id: str, content: Any, error: bool = False, **sidecars: Any) -> Record:
    block = {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": error}
    return {"type": "user", "message": {"content": [block]}, **sidecars}


def claude_steps(steps: list[Step], output_tokens: int) -> Iterator[Record]:
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 60}
    for n, step in enumerate(steps):
        thought = {"id": f"m{n}", "content": [{"type": "text", "text": "Next."}]}
        yield {"type": "assistant", "message": thought | {"usage": usage | {"output_tokens": 1}}}
        call = claude_call(f"t{n}", "Bash", {"command": step.command, "description": f"Step {n}"})
        call["message"] |= {"id": f"m{n}", "usage": usage | {"output_tokens": output_tokens}}
        yield call
        header = f"Exit code {step.code}\n" if step.code else ""
        yield claude_result(f"t{n}", header + step.output, step.code != 0)


def claude_disk(steps: list[Step]) -> Iterator[Record]:
    yield {"type": "file-history-snapshot", "snapshot": {}}
    yield {"type": "user", "message": {"role": "user", "content": "Mend the build"}}
    yield from claude_steps(steps, 7)


def claude_stream(steps: list[Step]) -> Iterator[Record]:
    yield {"type": "system", "subtype": "init", "session_id": "s", "model": "m"}
    yield from claude_steps(steps, 1)
    n = len(steps)
    usage = {"input_tokens": 40 * n, "cache_read_input_tokens": 60 * n, "output_tokens": 7 * n}
    yield {"type": "result", "subtype": "success", "session_id": "s", "result": "Done", "usage": usage}


def codex_usage(steps: int) -> Record:
    return {"input_tokens": 100 * steps, "cached_input_tokens": 60 * steps, "output_tokens": 7 * steps}


def codex_exec(steps: list[Step]) -> Iterator[Record]:
    yield {"type": "thread.started", "thread_id": "t"}
    for n, step in enumerate(steps):
        command = shlex.join(["/bin/bash", "-lc", step.command])
        item = {"id": f"item_{n}", "type": "command_execution", "command": command}
        yield {"type": "item.started", "item": item | {"exit_code": None, "status": "in_progress"}}
        status = "failed" if step.code else "completed"
        end = {"aggregated_output": step.output, "exit_code": step.code, "status": status}
        yield {"type": "item.completed", "item": item | end}
    yield {"type": "turn.completed", "usage": codex_usage(len(steps))}


def codex_rollout(steps: list[Step]) -> Iterator[Record]:
    """Takes the three shell tools in turn, and repeats some calls in events."""

    def line(kind: str, **payload: Any) -> Record:
        return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}

    yield line("session_meta", id="s")
    for n, step in enumerate(steps):
        argv, id = ["bash", "-lc", step.command], f"c{n}"
        name, arguments, output = [
            (
                "shell",
                {"command": argv},
                json.dumps({"output": step.output, "metadata": {"exit_code": step.code}}),
            ),
            ("shell_command", {"command": step.command}, f"Exit code: {step.code}\nOutput:\n{step.output}"),
            (
                "exec_command",
                {"cmd": step.command},
                f"Chunk ID: 1\nProcess exited with code {step.code}\nOutput:\n{step.output}",
            ),
        ][n % 3]
        end = {"command": argv, "aggregated_output": step.output, "exit_code": step.code}
        yield line(
            "response_item", type="function_call", name=name, arguments=json.dumps(arguments), call_id=id
        )
        if n % 4 == 3:
            yield line("event_msg", type="exec_command_end", call_id=id, **end)
        yield line("response_item", type="function_call_output", call_id=id, output=output)
        yield line("event_msg", type="item_completed", item={"type": "CommandExecution", "id": id} | end)
        for _ in range(2):
            yield line("event_msg", type="token_count", info={"total_token_usage": codex_usage(n + 1)})


WRITERS: dict[str, tuple[str, Callable[[list[Step]], Iterator[Record]]]] = {
    "disk": ("claude-code", claude_disk),
    "stream": ("claude-code", claude_stream),
    "exec": ("codex-exec", codex_exec),
    "rollout": ("codex-rollout", codex_rollout),
}
