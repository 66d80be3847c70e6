"""`opkit lint` refuses exactly the skills that their real host does not load. See scripts/test-hosts."""

from __future__ import annotations

import json
from pathlib import Path

import pytest

from real_hosts import HOSTS, converse, host_workspace

# Front matter, in which @ is the folder's name.
FORMS = {
    "plain": "name: @\ndescription: About @",
    "nofront": None,
    "noname": "description: About @",
    "nodescription": "name: @",
    "othername": "name: other-@\ndescription: About @",
    "oddname": "name: Odd_@\ndescription: About @",
    "longname": f"name: @{'a' * 70}\ndescription: About @",
    "longfield": f"name: @\ndescription: About @ {'a' * 1100}",
    "twice": "name: @\nname: @\ndescription: About @",
    "colon": "name: @\ndescription: About @ when: always",
    "brackets": "name: @\ndescription: About @\nargument-hint: [commit] [branch]",
}


@pytest.mark.parametrize("host", HOSTS)
def test_lint_agrees_with_the_host(tmp_path: Path, host: str) -> None:
    ws = host_workspace(tmp_path)
    for name, form in FORMS.items():
        front = "" if form is None else f"---\n{form}\n---\n"
        ws.write(f".{host}/skills/{name}-skill/SKILL.md", f"{front}About @\n".replace("@", f"{name}-skill"))
    ws.git_init()
    prompt = json.dumps(converse(ws, host, []).requests[0])
    # Codex may leave descriptions out, and Gemini CLI also shows the workspace's folders.
    sign = "{}-skill" if host == "codex" else "About {}-skill"
    missing = [name for name in FORMS if sign.format(name) not in prompt]
    errors = ws.run("lint").stderr
    assert [name for name in FORMS if f"/{name}-skill/" in errors] == missing
