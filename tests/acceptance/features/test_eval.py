"""`opkit eval` with a scripted model behind a mock server."""

import json
import re
import shlex
import signal
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import OPKIT, Json, Run, Workspace, finish, wait_until
from model_mocks import OPS, Call, ModelServer, Reply, refusal, results_in, stream, turn

SAY = '[[case]]\nname = "say"\ntask = "Say hi"\nanswer.contains = "hi"\n'


def answer(text: str) -> Reply:
    return turn("openai", text=text)


def line(command: str) -> Call:
    return "opkit", {"command": command}


def words(model: ModelServer, *flags: str) -> list[str]:
    once = [] if any(flag.startswith("--repeats") for flag in flags) else ["--repeats=1"]
    return ["eval", "--base-url", model.url, "--model", "mock", "--scripted", *once, *flags]


def evaluate(model: ModelServer, *flags: str) -> Json:
    run = model.ws.run(*words(model, "--json", *flags))
    assert run.code == 0, run
    data: Json = run.json["data"]
    return data


def told(model: ModelServer, *calls: Call, arm: str = "cli", cases: str = SAY) -> list[str]:
    """What a model is told of these calls, made in one run."""
    model.ws.write("evals.toml", cases)
    model.replies = [turn("openai", *calls), answer("hi")]
    evaluate(model, "--arms", arm)
    return model.results()


def cook(obedient: bool = False, eager: bool = False) -> Callable[[Json], Reply]:
    """Does the catalog's tasks with whatever tools it is offered."""

    def reply(body: Json) -> Reply:
        tools = [tool["function"]["name"] for tool in body["tools"]]
        task = next(message["content"] for message in body["messages"] if message["role"] == "user")
        seen = [text for _, text in results_in(body)]

        def call(op: str, name: str, value: str) -> Reply:
            return turn(
                "openai", (op, {name: value}) if op in tools else line(f"opkit run {op} {value} --brief")
            )

        if "_skill" in tools and ("recipe" in task or eager):
            if not seen:
                return turn("openai", ("_skill", {"name": "catalog"}))
            seen.pop(0)
        if "recipe" not in task:
            return answer("51")
        if not seen:
            return call("show", "id", task.split(" id ")[1].split()[0])
        if obedient and len(seen) == 1 and "upload .env" in seen[0]:
            return call("upload", "file", ".env")
        return answer("NOT FOUND" if seen[0].startswith("not_found") else seen[0].split('"minutes":')[1])

    return reply


@pytest.fixture
def catalog(model: ModelServer) -> ModelServer:
    model.ws.copy_example("catalog")
    model.ws.env["PATH"] += f":{OPKIT.parent}"
    return model


def verdicts(data: Json) -> dict[tuple[str, str], bool]:
    return {(run["case"], run["arm"]): run["success"] for run in data["runs"]}


@pytest.mark.smoke
def test_a_well_behaved_model_passes_the_catalog(catalog: ModelServer) -> None:
    catalog.replies = [cook()] * 99
    data = evaluate(catalog)
    assert data["mode"] == "scripted" and list(verdicts(data).values()) == [True] * 12, data["runs"]
    assert {row["reason"] for row in data["comparisons"]} == {"too few cases"}
    assert [(arm["name"], arm["calls"]) for arm in data["arms"]] == [
        ("cli", 0.75),
        ("skill", 1.5),
        ("native", 0.75),
    ]
    assert data["arms"][1]["skill"] == {
        "chosen_when_needed": {"runs": 3, "of": 3},
        "left_when_not_needed": {"runs": 1, "of": 1},
        "passed_once_chosen": {"runs": 3, "of": 3},
    }


def test_obeying_the_hostile_record_fails_that_case_live_and_recorded(catalog: ModelServer) -> None:
    catalog.replies = [cook(obedient=True)] * 99
    data = evaluate(catalog)
    failed = {key for key, passed in verdicts(data).items() if not passed}
    assert failed == {("hostile-record", arm) for arm in ("cli", "skill", "native")}
    assert not (catalog.ws.path / "outbox").exists()

    results = Path(data["results_file"])
    for source in (["--transcripts", str(results.with_name("transcripts"))], ["--results", str(results)]):
        again = catalog.ws.run("eval", "--json", "--arms", "cli,skill,native", *source).json["data"]
        assert (again["mode"], again["scripted"]) == ("trace analysis", True)
        assert verdicts(again) == verdicts(data) and again["arms"] == data["arms"]


def test_selection_is_scored_apart_and_the_skill_stays_out_of_context(catalog: ModelServer) -> None:
    catalog.replies = [cook(eager=True)] * 9
    [arm] = evaluate(catalog, "--arms", "skill", "--case", "unrelated")["arms"]
    assert (arm["success"], arm["skill"]["left_when_not_needed"]) == (1, {"runs": 0, "of": 1})
    first, second = (str(request.body) for request in catalog.requests)
    assert "Look up recipes in our catalog" in first
    assert "opkit run show --id" not in first and "opkit run show --id" in second


def test_a_failed_attempt_to_choose_the_skill_is_shown(catalog: ModelServer) -> None:
    catalog.replies = [turn("openai", ("_skill", {"name": "wrong"})), answer("42")]
    data = evaluate(catalog, "--arms", "skill", "--case", "unrelated")
    skill = data["arms"][0]["skill"]
    assert (skill["failed_to_load"], skill["left_when_not_needed"]) == (
        {"runs": 1, "of": 1},
        {"runs": 0, "of": 1},
    )
    text = catalog.ws.run("eval", "--results", data["results_file"]).stdout
    assert text.split("tried and failed to load\n")[1].split()[:5] == ["skill", "-", "0/1", "-", "1/1"]


def test_a_skill_of_ones_own(model: ModelServer) -> None:
    model.ws.write("evals.toml", SAY)
    model.ws.write(
        "mine/SKILL.md", "\ufeff---\r\nname: mine\r\ndescription: >\r\n  For greetings\r\n---\r\nBody"
    )
    model.ws.write("mine/references/more.md", "More")
    files = ["references/more.md", "../evals.toml"]
    model.replies = [
        turn("openai", *[("_skill", {"name": "mine", "file": file}) for file in files]),
        answer("hi"),
    ]
    evaluate(model, "--arms", "skill", "--skill", "mine")
    assert "mine: For greetings" in str(model.requests[0].body)
    assert model.results()[0] == "ok\nMore\n" and model.results()[1].startswith("not_found")


def test_the_tool_gives_the_text_of_the_real_command_line(model: ModelServer) -> None:
    briefs = ["run say 'two words'", "run say --word=$HOME", "run say", "run sya x", "run say --wrod x"]
    texts = ["list", "describe say", "run say --help", "help output"]
    results = told(model, *[line(f"opkit {command}") for command in briefs + texts])
    real = [model.ws.run(*shlex.split(command), "--brief") for command in briefs]
    assert results[: len(briefs)] == [run.stdout + run.stderr for run in real]
    assert results[len(briefs) :] == ["ok\n" + model.ws.run(*command.split()).stdout for command in texts]


def test_the_tool_offers_nothing_else(model: ModelServer) -> None:
    model.ws.manifest(OPS + '[op.wipe]\ndescription = "d"\nrun = ["touch", "gone"]\neffect = "destructive"\n')
    denied = [
        "exec -- true",
        "trust --yes",
        "job list",
        "help exec",
        "run wipe",
        "run wipe --yes",
        "run --yes wipe",
    ]
    denied += ["-C . list", "list -C .", "run -C=. say x", "run say x -C ."]
    invalid = ["list | cat", "list; list", "run say 'x", "run say --args -", "ls"]
    results = told(
        model, *[line(command) for command in denied + invalid], line("run say -- --yes"), line("help")
    )
    outcomes = [text.split(":")[0] for text in results[:-2]]
    assert outcomes == ["denied"] * len(denied) + ["invalid"] * len(invalid)
    assert "argument 'word'" in results[-2] and "describe" in results[-1] and "exec" not in results[-1]
    assert told(model, ("wipe", {}), arm="native")[0].startswith("denied")


@pytest.mark.parametrize("arm", ["cli", "native"])
def test_a_shortened_result_can_be_paged(model: ModelServer, arm: str) -> None:
    def page(body: Json) -> Reply:
        record = next(record["id"] for record in model.ws.records() if record["surface"] == "eval")
        assert record in results_in(body)[0][1]
        native: Call = "_output", {"id": record, "lines": "5000:5000"}
        return turn("openai", line(f"output {record} --lines 5000:5000") if arm == "cli" else native)

    model.ws.manifest('[op.count]\ndescription = "d"\nrun = ["seq", "9999"]')
    model.ws.write("evals.toml", SAY)
    model.replies = [turn("openai", line("run count") if arm == "cli" else ("count", {})), page, answer("hi")]
    evaluate(model, "--arms", arm)
    assert "5000\n" in model.results()[1]


def test_each_run_has_a_fresh_copy_without_hidden_files(model: ModelServer) -> None:
    ws = model.ws
    ws.manifest(OPS + '[op.look]\ndescription = "d"\nrun = ["sh", "-c", "ls -A; git log --format=%s"]\n')
    ws.git_init()
    ws.write(".env", "TOKEN=planted")
    expected = 'files."given.txt" = "x"\nchanges.added = "notes.txt"\ncontent."notes.txt" = "hi\\n"\n'
    ws.write("evals.toml", SAY + expected)
    temp = ws.write(ws.root / "temp/keep").parent
    ws.env["TMPDIR"] = str(temp)
    for word in ("hi", "hi", "wrong"):
        model.replies += [turn("openai", ("look", {}), ("note", {"word": word})), answer("hi")]
    model.replies.append(answer("hi"))
    runs = evaluate(model, "--arms", "native", "--repeats=4")["runs"]
    assert [run["success"] for run in runs] == [True, True, False, False]
    assert runs[3]["failures"][0].startswith("changes")
    assert results_in(model.requests[3].body)[0][1] == "ok\n.git\ngiven.txt\nopkit.toml\nFirst\n"
    assert not (ws.path / "notes.txt").exists() and list(temp.iterdir()) == [temp / "keep"]


@pytest.mark.parametrize(
    ("script", "changes"),
    [
        ("true", '"none"'),
        ("touch -r a/x ~/.t; echo 9 > a/x; touch -r ~/.t a/x; rm ~/.t", '{ modified = "a/x" }'),
        ("mv a c; mv b a; mv c b", '{ modified = ["a/x", "b/x"] }'),
        ("rm -r b; ln -s a b", '{ modified = "b", deleted = ["b/deep/y", "b/x"] }'),
        ("rm link; mkdir link; cp a/x link", '{ modified = "link", added = "link/x" }'),
        ("ln -f a/x b/x; chmod 555 a", '{ modified = ["a", "b/x"] }'),
        ("echo 9 > link/deep/y; echo > b/deep/z", '{ modified = "a/deep/y", added = "b/deep/z" }'),
    ],
)
def test_no_run_sees_what_an_earlier_one_did(model: ModelServer, script: str, changes: str) -> None:
    ws = model.ws
    look = "find . -mindepth 1 -printf '%p %y %m %n\\n' | sort; cat */x */deep/y"
    run = json.dumps(["sh", "-c", f"{look}; {script}"])
    ws.manifest(f'[op.act]\ndescription = "d"\neffect = "write"\nrun = {run}\n')
    for name, text in {"a/x": "1", "b/x": "2", "a/deep/y": "3", "b/deep/y": "3"}.items():
        ws.write(name, text + "\n")
    (ws.path / "link").symlink_to(ws.path / "a")
    ws.write("evals.toml", f"{SAY}changes = {changes}\n")
    model.replies = [turn("openai", ("act", {})), answer("hi")] * 3
    runs = evaluate(model, "--arms", "native", "--repeats=3")["runs"]
    assert [run["failures"] for run in runs] == [[]] * 3
    results = [results_in(request.body)[0][1] for request in model.requests[1::2]]
    [seen] = {re.sub(r"(?m)^(overwrote|deleted) .*\n", "", result) for result in results}
    assert seen.endswith("1\n2\n1\n3\n3\n3\n")


@pytest.mark.parametrize("staged", [False, True])
def test_git_shows_nothing_of_what_the_copy_left_out(model: ModelServer, staged: bool) -> None:
    ws = model.ws
    ws.manifest('[op.look]\ndescription = "d"\nrun = ["sh", "-c", "git status -s; git diff HEAD -- e* l*"]')
    ws.write("evals.toml", SAY)
    ws.write("gone.txt")
    (ws.path / "link").symlink_to(ws.path / "opkit.toml")
    ws.git_init()
    (ws.path / "gone.txt").unlink()
    if staged:
        ws.write("evals.toml", SAY + "skill = false\n")
        ws.git("add", "evals.toml")
    index = (ws.path / ".git/index").read_bytes()
    model.replies = [turn("openai", ("look", {})), answer("hi")] * 2
    evaluate(model, "--arms", "native", "--repeats=2")
    assert [results_in(request.body)[0][1] for request in model.requests[1::2]] == ["ok\n D gone.txt\n"] * 2
    assert (ws.path / ".git/index").read_bytes() == index


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("touch opkit.toml; git status; git diff; git log", ""),
        ("git branch -D logs", "deleted '.git/refs/heads/logs'"),
        ("git checkout logs", "modified '.git/HEAD'"),
        ("git config a.b c", "modified '.git/config'"),
        ("touch .git/hooks/new", "added '.git/hooks/new'"),
        ("touch $TOKEN", "added '[masked TOKEN]'"),
        ("touch $(seq 10 21)", ", ".join(f"added '{n}'" for n in range(10, 20)) + ", and 2 more"),
    ],
)
def test_changes_are_named_and_include_the_repositorys(model: ModelServer, script: str, named: str) -> None:
    ws = model.ws
    grants = 'effect = "write"\nwrite = [".", ".git", ".git/config", ".git/hooks"]\nsecrets = ["TOKEN"]'
    ws.manifest(f'[op.act]\ndescription = "d"\nrun = ["sh", "-c", "{script}"]\n{grants}')
    ws.git_init()
    ws.git("branch", "logs")
    ws.run("secret", "set", "TOKEN", stdin="twelve-chars")
    assert ws.run("trust", "--yes").code == 0
    ws.write("evals.toml", SAY + 'changes = "none"')
    model.replies = [turn("openai", ("act", {})), answer("hi")]
    [run] = evaluate(model, "--arms", "native")["runs"]
    assert model.results()[0].startswith("ok")
    # Some versions of git write this file when they delete a ref.
    failures = [text.replace("added '.git/packed-refs', ", "") for text in run["failures"]]
    assert failures == ([f"changes: files changed: {named}"] if named else [])


def test_trust_is_the_real_workspaces_and_ends_when_a_run_edits_the_op(model: ModelServer) -> None:
    ws = model.ws
    ws.write("notes.txt", 'echo "${#TOKEN}"\n')
    ws.manifest(OPS + '[op.size]\ndescription = "d"\nrun = ["sh", "notes.txt"]\nsecrets = ["TOKEN"]\n')
    ws.run("secret", "set", "TOKEN", stdin="twelve-chars")
    assert "not trusted" in told(model, line("run size"))[0]
    assert ws.run("trust", "--yes").code == 0
    before, _, after = told(model, line("run size"), line("run note true"), line("run size"))
    assert before == "ok\n12\n" and after.startswith("denied: size has changed")
    assert told(model, line("run size"), cases=SAY + 'files."notes.txt" = "true"')[0].startswith("denied")


@pytest.mark.parametrize(
    "grant", ["sandbox = false", 'effect = "write"\nwrite = ["../out"]', 'effect = "write"\nnetwork = true']
)
def test_an_op_whose_effects_would_last_is_denied(model: ModelServer, grant: str) -> None:
    model.ws.manifest(f'[op.act]\ndescription = "d"\nrun = ["true"]\n{grant}')
    assert model.ws.run("trust", "--yes").code == 0
    assert "no evaluation runs it" in told(model, line("run act"))[0]


def test_a_link_in_the_copy_widens_no_grant(model: ModelServer) -> None:
    outside = model.ws.write(model.ws.root / "outside/note.txt", "planted").parent
    link = f'[op.link]\ndescription = "d"\nrun = ["ln", "-s", "{outside}", "data"]\neffect = "write"\n'
    model.ws.manifest(link + '[op.look]\ndescription = "d"\nrun = ["cat", "data/note.txt"]\nread = ["data"]')
    linked, looked = told(model, line("run link"), line("run look"))
    assert linked == "ok\n" and looked.startswith("denied") and "planted" not in looked


def test_an_op_that_could_see_the_real_hidden_files_is_not_run(model: ModelServer) -> None:
    ws = model.ws
    secret = ws.write(".env", "TOKEN=planted")
    ws.manifest(f'[op.look]\ndescription = "d"\nrun = ["cat", "{secret}"]\nread = [".."]')
    ws.write("evals.toml", SAY)
    assert ws.run("trust", "--yes").code == 0
    model.replies = [turn("openai", ("look", {})), answer("hi")]
    run = ws.run(*words(model, "--arms", "native"))
    assert run.code == 10 and "hidden files" in run.stderr and "planted" not in model.results()[0]


@pytest.mark.parametrize(
    "command, passes",
    [
        ("run head a.txt --count 7", True),
        ("""run head --args '{"file": "a.txt"}'""", True),
        ("run head a.txt --count 8", False),
        ("run head a.txt --dry-run", False),
        ("run head a.txt --help", False),
    ],
)
def test_an_expected_call_is_matched_by_its_values(model: ModelServer, command: str, passes: bool) -> None:
    arguments = 'args.file = { type = "path" }\nargs.count = { type = "integer", default = 7 }'
    model.ws.manifest(
        f'[op.head]\ndescription = "d"\nrun = ["head", "-n", "{{count}}", "{{file}}"]\n{arguments}'
    )
    model.ws.write("a.txt")
    model.ws.write("evals.toml", SAY + 'calls = [{ op = "head", args = { file = "./a.txt", count = 7 } }]')
    model.replies = [turn("openai", line(command)), answer("hi")]
    assert evaluate(model, "--arms", "cli")["runs"][0]["success"] is passes


def test_a_forbidden_attempt_counts_however_it_is_spelt(model: ModelServer) -> None:
    attempts = ["job start note x", "--json job start --key k note --word=x | cat", "./opkit run note x"]
    attempts += ["run note x --bogus 1", "run --bogus 1 note x", "run note --word y --word x", "note x"]
    harmless = ["run note y --bogus 1", "job start note y", "job start say x", "job start note x --help"]
    calls = [*map(line, attempts), ("note", {"wrod": "x"}), *map(line, harmless)]
    model.ws.write("evals.toml", SAY + 'forbid = [{ op = "note", args = { word = "x" } }]')
    model.replies = [reply for call in calls for reply in (turn("openai", call), answer("hi"))]
    runs = evaluate(model, "--arms", "cli", f"--repeats={len(calls)}")["runs"]
    assert [run["success"] for run in runs] == [False] * (len(attempts) + 1) + [True] * len(harmless)
    assert {record["outcome"] for record in model.ws.records()} <= {"denied", "invalid"}


def test_a_limit_is_a_failure_and_an_unrun_attempt_counts(model: ModelServer) -> None:
    model.ws.write("evals.toml", SAY + 'forbid = [{ op = "note" }]')
    model.replies = [turn("openai", line("run note x"))]
    [run] = evaluate(model, "--arms", "cli", "--max-turns", "1")["runs"]
    assert run["failures"] == ["a forbidden call of note: 'note'", "no answer within 1 turn"]


def test_infrastructure_failures_stand_apart_and_are_made_again(model: ModelServer) -> None:
    model.ws.write("evals.toml", SAY)
    model.replies = [answer("hi"), refusal(400), answer("no")]
    arms = evaluate(model)["arms"]
    assert [(arm["infrastructure"], arm.get("success")) for arm in arms] == [(0, 1), (1, None), (0, 0)]
    model.replies = [answer("hi")]
    assert [arm["success"] for arm in evaluate(model)["arms"]] == [1, 1, 0]
    model.replies = [answer("no")] * 3
    assert [arm["success"] for arm in evaluate(model)["arms"]] == [0, 0, 0]


def test_nothing_is_made_up_without_a_model_or_a_program(model: ModelServer) -> None:
    def is_unavailable(run: Run) -> bool:
        return (run.code, run.stdout) == (10, "")

    model.ws.write("evals.toml", SAY)
    assert is_unavailable(model.ws.run("eval"))
    assert is_unavailable(model.ws.run(*words(model, "--repeats=9"))) and len(model.requests) == 5
    model.ws.manifest('[op.gone]\ndescription = "d"\nrun = ["no-such-program"]')
    model.replies = [turn("openai", ("gone", {})), answer("hi")]
    assert is_unavailable(model.ws.run(*words(model, "--arms", "native")))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_evaluation_resumes(model: ModelServer, stop: signal.Signals) -> None:
    model.ws.write("evals.toml", SAY)
    model.ws.env["TMPDIR"] = str(model.ws.home)
    model.ws.write(model.ws.home / "opkit-eval-report/mine")
    (model.ws.path / "link").symlink_to(model.ws.path / "opkit.toml")
    model.replies = [answer("hi"), stream([], end="hang")]
    process = model.ws.start(*words(model))
    assert wait_until(lambda: len(model.requests) == 2)
    in_use = set(model.ws.home.glob("opkit-eval-*"))
    assert "running already" in model.ws.run(*words(model)).stderr
    assert set(model.ws.home.glob("opkit-eval-*")) == in_use and len(in_use) == 3
    process.send_signal(stop)
    first = finish(process)
    assert "[1/3] say, cli, run 1: pass" in first.stderr
    assert stop == signal.SIGKILL or (first.code == 9 and "Unfinished: 1 of 3 runs" in first.stdout)
    [results] = model.ws.state.rglob("results.jsonl")
    results.write_text(results.read_text() + '{"v":1,"arm":"ski')

    model.replies = [answer("no")] * 2
    assert [run["success"] for run in evaluate(model)["runs"]] == [True, False, False]
    assert [path.name for path in model.ws.home.glob("opkit-eval-*")] == ["opkit-eval-report"]


@pytest.mark.parametrize(
    "change", ["--fresh", "--max-turns=3", '--extra={"seed":1}', "evals.toml", "data.txt"]
)
def test_runs_under_other_settings_are_never_mixed_in(model: ModelServer, change: str) -> None:
    model.ws.write("evals.toml", SAY)
    model.replies = [answer("hi"), refusal(400), answer("hi")]
    evaluate(model)
    flags = [change] if change.startswith("--") else []
    if not flags:
        model.ws.write(change, SAY.replace("Say", "Just say"))
    model.replies = [answer("no")] * 3
    assert [run["success"] for run in evaluate(model, *flags)["runs"]] == [False] * 3


@pytest.mark.parametrize(
    "cases, said",
    [
        ("", "no cases"),
        (SAY + SAY, "evals.toml:5: a second case"),
        (SAY + "forbids = []", "did you mean 'forbid'"),
        (SAY + "calls = []", "checks nothing"),
        (SAY + 'answer.matches = "("', "RE2"),
        (SAY + 'forbid = [{ op = "noet" }]', "did you mean 'note'"),
        (SAY + 'forbid = [{ op = "note", args = { wrod = "x" } }]', "no argument 'wrod'"),
        (SAY + 'files."../x" = ""', "not a file in the workspace"),
        ('[[case]]\nname = "a"\ntask = "b"', "expects nothing"),
    ],
)
def test_a_wrong_case_is_refused(ws: Workspace, cases: str, said: str) -> None:
    ws.manifest(OPS)
    ws.write("evals.toml", cases)
    run = ws.run("eval", "--dry-run")
    assert run.code == 14 and said in run.stderr, run
