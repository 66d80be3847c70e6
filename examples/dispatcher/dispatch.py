"""Answers the tool calls of a Chat Completions message, which it reads from standard input."""

import json
import subprocess
import sys

schemas = subprocess.check_output(["opkit", "schema", "--format", "openai"])
tools = json.loads(schemas)  # Send these as the request's `tools`.


def dispatch(name: str, arguments: str) -> str:
    if name not in (tool["function"]["name"] for tool in tools):  # The model chose it: it could be a flag.
        return json.dumps({"ok": False, "outcome": "invalid", "message": "no such tool"})
    command = ["opkit", "run", name, "--args", "-", "--json"]
    done = subprocess.run(command, input=arguments, capture_output=True, encoding="utf-8", check=False)
    return done.stdout or done.stderr  # A refusal's object goes to stderr.


for call in json.load(sys.stdin)["tool_calls"]:
    print(json.dumps({"role": "tool", "tool_call_id": call["id"], "content": dispatch(**call["function"])}))
