"""One op of a large manifest follows every edit, and keeps its trust."""

from harness import Workspace

FILLERS = "".join(f'[op.filler{n}]\ndescription = "Fill"\nrun = ["true"]\n' for n in range(30))


def saying(word: str, name: str = "say") -> str:
    return f'[op.{name}]\ndescription = "Say it"\nrun = ["echo", "{word}"]\n'


def test_an_edit_shows_at_once(ws: Workspace) -> None:
    ws.manifest(FILLERS + saying("one"))
    assert ws.run("run", "say").stdout == "one\n"
    ws.manifest(FILLERS + saying("two"))
    assert ws.run("run", "say").stdout == "two\n"
    ws.manifest(FILLERS + saying("two") + "[op.broken]\n")
    assert ws.run("run", "say", "--json").json["outcome"] == "bad_config"
    (ws.path / "opkit.toml").unlink()
    assert ws.run("run", "say", "--json").json["outcome"] == "invalid"


def test_an_edit_of_a_pack_shows_at_once(ws: Workspace) -> None:
    ws.manifest('use = ["team.toml"]\n' + FILLERS)
    ws.write("team.toml", saying("one"))
    assert ws.run("run", "say").stdout == "one\n"
    ws.write("team.toml", saying("two"))
    assert ws.run("run", "say").stdout == "two\n"
    ws.write("team.toml", saying("two", "filler0"))
    assert ws.run("run", "filler0", "--json").json["outcome"] == "bad_config"


def test_one_of_many_ops_needs_trust_and_keeps_it(ws: Workspace) -> None:
    ws.manifest(FILLERS + saying("one") + 'read = ["/var"]\ntimeout = 1.5\nexit = { 3 = "empty" }\n')
    assert ws.run("run", "say", "--json").json["outcome"] == "denied"
    ws.run("trust", "--yes")
    assert ws.run("run", "say").stdout == "one\n"
