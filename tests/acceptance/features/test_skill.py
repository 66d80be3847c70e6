"""`opkit skill`, and `opkit lint` on skills."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import OPKIT, REPO, Run, Workspace
from outside import PACKS, node

SKILL = ".agents/skills/venues/SKILL.md"
MANIFESTS = {path.parent.name: path.read_text() for path in REPO.glob("examples/*/opkit.toml")}
MANIFESTS |= {pack: f"use = ['{pack}']" for pack in PACKS}


def validator(ws: Workspace, command: str, folder: Path) -> Run:
    return node(ws, "node_modules/.bin/skills-ref", command, folder)


def generate(ws: Workspace) -> Path:
    run = ws.run("skill", "--json")
    assert run.code == 0, run
    return ws.path / str(run.json["data"]["path"])


def many_ops(count: int) -> str:
    return "".join(
        f'[op.op{i}]\ndescription = "Job {i}, {"and so on " * 9}"\nrun = ["true"]\n' for i in range(count)
    )


@pytest.mark.parametrize("name", sorted(MANIFESTS))
def test_the_validator_accepts_every_example_and_pack(ws: Workspace, name: str) -> None:
    ws.manifest(MANIFESTS[name])
    assert (run := validator(ws, "validate", generate(ws).parent)).code == 0, run
    assert ws.run("lint", "--json").json["data"]["skills"] == 1


def test_any_description_survives_as_yaml(ws: Workspace) -> None:
    description = 'a: b #c "d" \\ --- [e] é 😀 \u2028 \ufffe end.'
    quoted = json.dumps(description, ensure_ascii=False)
    ws.manifest(f'name = "My_Tools. 2-"\ndescription = {quoted}\n{many_ops(1)}')
    folder = generate(ws).parent
    read = json.loads(validator(ws, "read-properties", folder).stdout)
    assert read["name"] == folder.name == "my-tools-2"
    assert read["description"].startswith(description)
    assert ws.run("lint").code == 0


def test_the_skill_s_examples_run(ws: Workspace) -> None:
    ws.copy_example("venues")
    text = generate(ws).read_text()
    assert "authorises nothing" in text and "Report a failure as it is" in text
    assert "`opkit undo ID`" in text and "`opkit output ID" in text
    script = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)[0]
    run = ws.command("sh", "-ec", script, env={"PATH": f"{OPKIT.parent}:{ws.env['PATH']}"})
    assert run.code == 0 and "Albanach" in run.stdout, run


def test_check_and_dry_run_write_nothing_and_a_second_run_changes_nothing(ws: Workspace) -> None:
    ws.copy_example("venues")
    assert ws.run("skill", "--check").code == 1
    assert ws.run("skill", "--dry-run", "--json").json["data"]["changes"] == [
        {"path": SKILL, "change": "added"}
    ]
    assert not (ws.path / ".agents").exists()
    file = generate(ws)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert ws.run("skill", "--json").json["data"]["changes"] == []
    assert ws.run("skill", "--check").code == ws.run("lint").code == 0
    ws.manifest(MANIFESTS["venues"] + many_ops(1))
    assert ws.run("skill", "--check").code == 1
    assert "differs from the manifest" in ws.run("lint").stdout


def test_a_skill_written_by_hand_is_never_overwritten(ws: Workspace) -> None:
    ws.copy_example("venues")
    file = ws.write(SKILL, "mine")
    run = ws.run("skill")
    assert (run.code, file.read_text()) == (6, "mine") and SKILL in run.stderr


def test_nothing_is_written_through_a_link_out_of_the_workspace(ws: Workspace) -> None:
    ws.copy_example("venues")
    (ws.path / ".agents").symlink_to(ws.home)
    assert (ws.run("skill").code, list(ws.home.iterdir())) == (6, [])


@pytest.mark.parametrize("count", [120, 500, 5000])
def test_a_large_manifest_moves_detail_into_references(ws: Workspace, count: int) -> None:
    ws.manifest(many_ops(count))
    file = generate(ws)
    text = file.read_text()
    assert len(text) <= 20000 and text.count("\n") < 500
    detail = "".join((file.parent / link).read_text() for link in re.findall(r"\]\((.*?)\)", text))
    assert re.findall(r"^### (.*)", detail, re.MULTILINE) == [f"op{i}" for i in range(count)]
    assert validator(ws, "validate", file.parent).code == 0


def test_stale_generated_files_go_and_others_stay(ws: Workspace) -> None:
    ws.manifest(many_ops(120))
    folder = generate(ws).parent
    shutil.copytree(folder, ws.path / ".claude/skills/opkit")
    ws.write(folder / "references/notes.md", "mine")
    ws.manifest('name = "renamed"\n' + many_ops(1))
    generate(ws)
    assert sorted(str(path.relative_to(ws.path)) for path in ws.path.rglob("*.md")) == [
        ".agents/skills/opkit/references/notes.md",
        ".agents/skills/renamed/SKILL.md",
        ".claude/skills/renamed/SKILL.md",
    ]
    assert not (ws.path / ".claude/skills/opkit").exists()


@pytest.mark.parametrize(
    ("front", "code", "words"),
    [
        ("name: mine\ndescription: >\n  Folded\n  text\nmetadata: {a: b}", 0, "0 warnings"),
        ("name: mine\ndescription: " + "é" * 1024, 0, "0 warnings"),
        ("name: mine\ndescription: " + "é" * 1025, 14, "SKILL.md:3: description must be"),
        ("name: mine\ndescription: Use when: always", 14, "SKILL.md:3: the front matter is not YAML"),
        ("name: My_Skill\ndescription: A", 14, "SKILL.md:2: the name"),
        ("name: other\ndescription: A", 14, "that of its folder"),
        ("name: mine", 14, "needs a description"),
        ("name: mine\nname: mine\ndescription: A", 14, "twice"),
        ("name: mine\ndescription: [a]", 14, "description must be"),
        ("a: " + "[" * 5000, 14, "not YAML"),
        ("", 14, "needs a name"),
        ("name: mine\ndescription: A\nversion: 1", 0, "SKILL.md:4: 'version' is not in the format"),
        ("name: mine\ndescription: A\n---\n[more](references/gone.md)", 0, "SKILL.md:5: the link"),
        ("name: mine\ndescription: A\n---" + "\nline" * 600, 0, "over 500 lines"),
    ],
    ids=lambda value: ascii(value)[-24:],
)
def test_lint_checks_skills_written_by_hand(ws: Workspace, front: str, code: int, words: str) -> None:
    ws.write(".agents/skills/mine/SKILL.md", f"---\n{front}\n---\nBody\n")
    run = ws.run("lint")
    assert run.code == code and words in run.stdout + run.stderr, run


@pytest.mark.parametrize(
    ("host", "line", "code", "words"),
    [
        ("claude", "argument-hint: [commit] [branch]", 0, "SKILL.md:4: Claude Code loads it, but"),
        ("opencode", "argument-hint: [commit] [branch]", 14, "SKILL.md:4: the front matter is not YAML"),
        ("claude", "argument-hint: [a] it's [b]\nmodel: [", 14, "not YAML"),
        ("claude", "disable-model-invocation: true\nallowed-tools: [Read]\nversion: 1", 0, "0 warnings"),
        ("claude", "allowed_tools: Read", 0, "did you mean 'allowed-tools'?"),
        ("codex", "disable-model-invocation: true", 0, "another host's key, not Codex's"),
        ("agents", "disable-model-invocation: true", 0, "only some hosts obey it"),
        ("gemini", "name: mine", 0, "Gemini CLI loads it"),
        ("codex", "name: mine", 14, "twice"),
    ],
)
def test_a_skill_is_judged_by_its_own_host(
    ws: Workspace, host: str, line: str, code: int, words: str
) -> None:
    ws.write(f".{host}/skills/mine/SKILL.md", f"---\nname: mine\ndescription: A\n{line}\n---\nBody\n")
    run = ws.run("lint")
    assert run.code == code and words in run.stdout + run.stderr and "move it" not in run.stdout, run


def test_a_linked_skill_must_suit_each_of_its_hosts(ws: Workspace) -> None:
    ws.write(".claude/skills/mine/SKILL.md", "Only a body\n")
    assert ws.run("lint").code == 0
    (ws.path / ".codex").symlink_to(".claude")
    run = ws.run("lint")
    assert run.code == 14 and ".codex/skills/mine/SKILL.md:1" in run.stderr


@pytest.mark.parametrize("count", [1, 400])
def test_the_ops_come_first_and_the_guide_survives(ws: Workspace, count: int) -> None:
    procedure = "1. Run `op0` first.\n2. Keep {braces} and --- as they are."
    guide = f'[guide]\ntriggers = ["release notes", "ship: it"]\ntext = """\n{procedure}\n"""\n'
    ws.manifest(guide + many_ops(count))
    generate(ws)
    ws.manifest(guide + many_ops(count + 1))
    text = (file := generate(ws)).read_text()
    body = text.partition("\n---\n")[2]
    assert body.index("op0") < 300 < body.index(procedure) < body.index("## Calling")
    read = json.loads(validator(ws, "read-properties", file.parent).stdout)
    assert "mentions: release notes, ship: it." in read["description"]
    assert ws.run("skill", "--check").code == 0
