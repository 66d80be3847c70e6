"""Inside `opkit shell`, opkit is a client with an agent's rights."""

import shutil
import signal

import pytest
from harness import AWAIT_GO, OPKIT, Run, Workspace, finish, processes_with, survivors, wait_until
from http_client import Server
from mcp_client import McpClient
from page_client import PageClient, waiting_approvals
from sandboxes import NO_LISTENER, Box, at
from terminal import Terminal

TOKEN = "tok-5f1e9c7a3b2d4e60"
MANIFEST = """
    [op.deploy]
    description = "Use the token"
    run = ["sh", "-c", "echo $DEPLOY_TOKEN; printf %s $DEPLOY_TOKEN | wc -c"]
    effect = "read"
    secrets = ["DEPLOY_TOKEN"]

    [op.show]
    description = "Print a file"
    run = ["cat", "{file}"]
    effect = "read"
    args.file = { type = "path", description = "Which" }

    [op.nap]
    description = "Sleep"
    run = ["sleep", "{time}"]
    effect = "read"
    args.time = "How long"

    [op.wipe]
    description = "Remove the notes"
    run = ["rm", "notes/a"]
    effect = "destructive"
    write = ["notes"]
"""


@pytest.fixture
def project(ws: Workspace) -> Workspace:
    ws.manifest(MANIFEST)
    ws.write("notes/a", "note\n")
    ws.write("src/main.c", "main\n")
    ws.git_init()
    return ws


def shell(ws: Workspace, line: str, **options: object) -> Run:
    return ws.run("shell", "-c", line, **options)


def output(ws: Workspace, line: str, **options: object) -> str:
    run = shell(ws, line, **options)
    assert run.code == 0, run
    return run.stdout


@pytest.mark.usefixtures("either_level")
def test_an_op_uses_a_token_that_the_shell_never_holds(project: Workspace) -> None:
    assert project.run("trust", "--yes").code == 0
    line = 'echo "[$DEPLOY_TOKEN]"; DEPLOY_TOKEN=forged opkit run deploy | rev'
    held, masked, size = output(project, line, env={"DEPLOY_TOKEN": TOKEN}).splitlines()
    assert (held, size[::-1]) == ("[]", str(len(TOKEN))) and TOKEN not in masked[::-1]
    assert [(record["op"], record["surface"]) for record in project.records(2)] == [
        ("shell", "shell"),
        ("deploy", "shell"),
    ]


@pytest.mark.usefixtures("either_level")
def test_streams_and_exit_codes_are_as_outside(project: Workspace) -> None:
    project.env["PATH"] += f":{OPKIT.parent}"
    line = """
        opkit run show notes/a | tr a-z A-Z; opkit run show missing 2>&1; echo $?
        echo '{"file": "src/main.c"}' | opkit run show --args -; opkit run nope 2>&1; echo $?
        opkit exec yes | head -1; echo ${PIPESTATUS[0]}
        opkit exec cat <(echo named) - <<< piped
        printf 'one\\ntwo\\n' | while read word; do opkit list > /dev/null; echo $word; done
        opkit exec printf %s "$(printf %0100000d 0)" | wc -c
        python3 -c 'import subprocess; subprocess.run(["opkit", "describe", "nap"], close_fds=True)'
        cd src; opkit run show notes/a; opkit shell -c ls
        opkit job wait "$(opkit job start --key once -- cp main.c copy.c)" > /dev/null; ls; rm copy.c
    """
    inside = output(project, line)
    outside = project.command("bash", "-c", line.replace("once", "again"))
    assert (
        inside == outside.stdout and "NOTE\n" in inside and "141\nnamed\npiped\none\ntwo\n100000\n" in inside
    )


def test_nothing_inside_selects_the_workspace_or_the_state(project: Workspace) -> None:
    project.write("src/opkit.toml", '[op.other]\ndescription = "Other"\nrun = ["true"]\n')
    elsewhere = project.root / "elsewhere"
    elsewhere.mkdir()
    (project.path / "link").symlink_to(elsewhere)
    listed = project.run("list").stdout
    line = f"""
        (cd src; opkit list; opkit job wait "$(opkit job start --key k -- touch made)" > /dev/null)
        opkit -C src list
        (cd /tmp; env -i HOME=/tmp OPKIT_STATE_DIR=/tmp/state {OPKIT} list)
    """
    assert output(project, line) == listed * 3 and (project.path / "src/made").exists()
    assert len(list(project.state.glob("workspaces/*"))) == 1
    for refused in (f"opkit -C {elsewhere} list", "opkit -C link list", "cd /tmp; opkit exec ls"):
        assert "opkit: denied: " in shell(project, refused).stderr


USERS_OWN = {
    "trust --yes": "`opkit trust`",
    "secret set NAME": "`opkit secret set`",
    "allow --host example.org": "`opkit allow --host example.org`",
    "install claude": "`opkit install claude`",
    "sandbox reset": "`opkit sandbox reset`",
    "test --junit ../report.xml": "`opkit test`",
    "job supervise 7k2mq9x4bd1c": "ask the user",
    "run wipe --yes": "opkit serve",
    "run --yes wipe": "opkit serve",
    "job start wipe --yes": "opkit serve",
    "check --yes": "opkit serve",
    "check --keep .env": "ask the user",
    "exec --read '~/data' true": "`opkit allow --read '~/data'`",
    "exec --secret DEPLOY_TOKEN env": "declare an op",
    "job start --network -- true": "opkit allow --host",
    "job start --allow-host example.org -- true": "`opkit allow --host example.org`",
    "job start --on slurm -- true": "ask the user",
}


def test_what_is_the_users_is_denied_and_recorded(project: Workspace) -> None:
    answers = output(project, "".join(f"opkit {words} 2>&1; echo ==\n" for words in USERS_OWN)).split("==\n")
    for answer, advice in zip(answers, USERS_OWN.values()):
        assert answer.startswith("opkit: denied: ") and advice in answer
    assert [record["outcome"] for record in project.records()[1:]] == ["denied"] * len(USERS_OWN)
    assert (project.path / "notes/a").exists()
    assert project.run("run", "deploy", "--json", env={"DEPLOY_TOKEN": TOKEN}).json["outcome"] == "denied"
    assert project.run("run", "wipe", "--yes").code == 0


def test_only_the_page_approves(project: Workspace) -> None:
    with Terminal(project, "shell", "-c", "opkit run wipe") as terminal:
        terminal.type("y\n")
        assert terminal.finish() == 6 and "opkit serve" in terminal.shown and "[y/N]" not in terminal.shown
    with Server(project) as server:
        page = PageClient(server)
        pulse = page.open()
        running = project.start("shell", "-c", "opkit run wipe")
        [id] = waiting_approvals(pulse, 1)
        page.ask("decide", id=id, approve=False)
        rejected = finish(running)
        assert (
            rejected.code == 6
            and "the user rejected it" in rejected.stderr
            and "--yes" not in rejected.stderr
        )
        waiting_approvals(pulse, 0)
        running = project.start("shell", "-c", "opkit run wipe")
        [id] = waiting_approvals(pulse, 1)
        assert page.ask("approval", id=id)["surface"] == "shell" and (project.path / "notes/a").exists()
        assert page.post("decide", {"id": id, "approve": True}).status == 200
        assert finish(running).code == 0 and not (project.path / "notes/a").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_client_ends_the_op(project: Workspace, marker: str, number: signal.Signals) -> None:
    project.write("time", marker)
    line = f'jq -R "{{time: .}}" time | opkit run nap --args - & {AWAIT_GO}; kill -{number:d} $!; wait $!'
    running = project.start("shell", "-c", line)
    assert wait_until(lambda: processes_with(marker))
    project.write("go")
    assert finish(running).code == (137 if number == signal.SIGKILL else 9) and not survivors(marker)
    assert wait_until(lambda: any(record["outcome"] == "cancelled" for record in project.records()))


@pytest.mark.usefixtures("either_level")
def test_another_call_in_the_sandbox_cannot_use_the_shells_channel(project: Workspace) -> None:
    running = project.start("shell", "-c", f"opkit list; touch ready; {AWAIT_GO}")
    assert wait_until((project.path / "ready").exists)
    granted = ("exec", "--read-only", "--read", OPKIT, "--", OPKIT)
    project.run(*granted, "exec", "touch", "planted")
    assert not (project.path / "planted").exists()
    project.write("go")
    assert finish(running).code == 0
    assert shell(project, f"{OPKIT} exec touch planted").code == 0 and (project.path / "planted").exists()


@pytest.mark.usefixtures("either_level")
def test_it_works_in_the_background_once_the_line_has_ended(project: Workspace) -> None:
    output(project, f"({AWAIT_GO}; opkit run show notes/a > draft; mv draft shown) > /dev/null 2>&1 &")
    project.write("go")
    assert wait_until((project.path / "shown").exists) and (project.path / "shown").read_text() == "note\n"


@at(NO_LISTENER)
def test_without_a_broker_the_client_says_so(box: Box) -> None:
    run = box.run("shell", "-c", "opkit list")
    assert run.code != 0 and "cannot reach the opkit outside this shell" in run.stderr


@pytest.mark.usefixtures("either_level")
def test_a_line_undoes_its_own_changes_or_else_the_latest_calls(project: Workspace) -> None:
    line = "rm -rf src .git; opkit diff; opkit undo > /dev/null; rm notes/a; opkit undo; git status --short"
    said = output(project, line)
    assert "\n-main\n" in said and said.endswith("restored notes/a\n")
    output(project, "echo changed > src/main.c; echo changed > notes/a")
    output(project, "git status; cd src; opkit undo main.c > ../log")
    assert project.git("status", "--short").split() == ["M", "notes/a", "??", "log"]
    output(project, "rm -r src")
    output(project, "git status; opkit undo > log")
    assert (project.path / "src/main.c").read_text() == "main\n"


def test_an_agent_undoes_only_what_its_grants_could_have_written(project: Workspace) -> None:
    outside = project.write(project.root / "outside/file", "old\n")
    project.write(".env", "A=old\n")
    for path in (outside, project.path / ".git/hooks/pre-commit", project.path / ".env"):
        assert project.run("exec", "--write", path, "--", "sh", "-c", f"echo new > {path}").code == 0
        id = project.records(1)[0]["id"]
        refused = shell(project, "opkit undo")
        assert refused.code == 6 and f"`opkit undo {id}`" in refused.stderr and path.read_text() == "new\n"
        assert project.run("undo").code == 0
        assert shell(project, "opkit undo").code == 6, "nor may it bring that back"
    assert project.run("allow", "--write", outside.parent).code == 0
    assert output(project, f"echo new > {outside}; opkit undo > /dev/null; cat {outside}") == "old\n"
    output(project, "rm src/main.c notes/a")
    with McpClient(project) as agent:
        assert agent.call("_undo")["outcome"] == "denied"
        assert agent.call("_undo", {"paths": ["notes"]})["outcome"] == "ok"
    assert project.git("status", "--short").split() == ["D", "src/main.c", "??", ".env"]


def test_an_agent_gets_no_output_of_what_it_may_not_read(project: Workspace) -> None:
    private = project.write(project.root / "private", "private words\n" * 2000)
    shutil.copy(private, project.path / "public")
    call = project.run("exec", "--json", "--read", private, "cat", private).json["id"]
    job = project.run("job", "start", "--read", private, "--", "cat", private).stdout.strip()
    open_call = project.run("exec", "--json", "cat", "public").json["id"]
    assert project.run("job", "wait", job).code == 0
    asked = (f"output {call}", f"output {job}", f"job result {job}", f"job logs {job} --follow")
    assert output(project, "".join(f"opkit {words}; echo $?\n" for words in asked)) == "6\n" * 4
    assert output(project, f"opkit output {open_call} | wc -l") == "2000\n"
    assert project.run("output", call).stdout == private.read_text()
    with McpClient(project) as agent:
        assert [agent.call("_output", {"id": id})["outcome"] for id in (call, open_call)] == ["denied", "ok"]
