"""What the sweep times: each command, tool and question of the page. All must succeed."""

import shlex
from collections.abc import Callable, Generator
from functools import partial

from growth.web import WebClient, web_client
from growth.world import World
from measure import Probe, command, timed
from servers import Json, Server

Probes = Generator[tuple[str, Probe], None, None]

COMMANDS = """\
--help
complete -- 'opkit run o'
list
describe op0
lint
schema --format openai
run op0
run op0 --help
run op0 --dry-run
run op0 --preview
exec -- true
exec --preview -- touch new
exec --brief -- seq 10000
trust --yes
secret list
skill
skill --check
init --dry-run
install claude
install claude --skill --dry-run
uninstall claude --dry-run
doctor
check op0
check
evidence
evidence --markdown
test op0
test
audit -- seq
agent MODEL hello
eval MODEL --scripted --arms skill --repeats 1
log
log --op early
log --op lint --outcome ok
log --until 2020-01-01T00:01Z
log --since 1h
output OUTPUT --brief
output OUTPUT --lines 9990:9999
output OUTPUT --grep ^9999$
job start op0
job status JOB
job wait JOB
job result JOB
job logs JOB
job cancel JOB
job list
exec -- sh -c 'echo line >> written.txt'
diff
diff --json --from-file 1
undo --dry-run
undo
diff CHANGE
diff CHANGE --since
undo CHANGE --dry-run
shell -c true
shell -c 'echo line >> written.txt'
shell -c 'opkit run op0'
shell -c 'opkit log'
shell -c 'opkit diff'
shell -c 'opkit undo'
allow
sandbox status
sandbox stop
clean --dry-run
clean cache"""


def cli_probes(world: World, model: str) -> Probes:
    setting = world.setting
    values = {"MODEL": ["--base-url", model, "--model", "none"], "JOB": [world.job], "OUTPUT": [world.output]}
    values["CHANGE"] = [world.change]
    start = [setting.opkit, "-C", str(setting.workspace)]
    for line in COMMANDS.splitlines():
        words = [value for word in shlex.split(line) for value in values.get(word, [word])]
        yield line, command(start + words, setting.env, hide_stderr=True)


def mcp_probes(world: World, label: str, request: Callable[[str, Json], Json]) -> Probes:
    def call(name: str, arguments: Json) -> None:
        if (result := request("tools/call", {"name": name, "arguments": arguments}))["isError"]:
            raise SystemExit(f"{name} failed: {result}")

    calls: dict[str, Json] = {
        "op0": {},
        "_search": {"query": "print word"},
        "_describe": {"op": "op0"},
        "_call_read": {"op": "op0"},
        "_output": {"id": world.output, "lines": "9990:9999"},
        "_check": {},
        "_evidence": {},
        "_job_start": {"op": "op0"},
        "_log": {},
        "_job_list": {},
        "_diff": {"id": world.change},
        "_undo": {"id": world.change, "dry_run": True},
    }
    calls |= {f"_job_{word}": {"id": world.job} for word in ("status", "result", "logs", "cancel")}
    yield f"{label}: tools/list", timed(partial(request, "tools/list", {}))
    for name, arguments in calls.items():
        yield f"{label}: {name}", timed(partial(call, name, arguments))


def page_probes(world: World, client: WebClient) -> Probes:
    form: Json = {"op": "op0", "arguments": {}}
    questions: dict[str, Json] = {
        "ops": {},
        "op": form,
        "review": form,
        **{f"call {mode}": form | {"mode": mode} for mode in ("run", "dry_run", "preview")},
        "_job_start": form,
        "_check": {"gates": ["op0"]},
        "_evidence": {},
        "_diff": {"id": world.change, "from_file": 1},
        "_undo": {"id": world.change, "dry_run": True},
        "_allow": {},
        "_sandbox_status": {},
        "running": {},
        "activity": {},
        "activity of one op": {"op": "early"},
        "record": {"id": world.output},
        "record, the oldest": {"id": f"{0:012}"},
        "_output": {"id": world.output, "window": "end"},
        "_output, its start": {"id": world.output, "window": "start"},
        "_output, a search": {"id": world.output, "grep": "^9999$", "lines": "1:"},
        "jobs": {},
        "job": {"id": world.job},
    }
    for label, body in questions.items():
        yield f"page: {label}", timed(partial(client.page, label.split()[0].rstrip(","), body))


def all_probes(world: World, model: str) -> Probes:
    """Each server lives while its probes are in use."""
    yield from cli_probes(world, model)
    start = partial(Server, [world.setting.opkit, "-C", str(world.setting.workspace), "mcp"], world.setting)
    yield "stdio: start, list and end", timed(lambda: start().__exit__())
    with start() as server:
        yield from mcp_probes(world, "stdio", server.request)
    with web_client(world.setting) as client:
        yield from mcp_probes(world, "HTTP", client.request)
        yield from page_probes(world, client)
