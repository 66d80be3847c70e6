"""What a real host shows its model of a long output of `opkit shell`. See scripts/test-hosts."""

from __future__ import annotations

import re
from pathlib import Path

import pytest

from real_hosts import HOSTS, Shell, converse, host_workspace

# Lines of ten bytes that the host shows whole: of a success, and of a failure.
WHOLE = {"claude": (3000, 998), "codex": (1000, 1000), "gemini": (3980, 3980), "opencode": (1999, 1999)}
HOSTS_OWN_CUT = "truncated|Output too large"
ERROR = "error: the widget is upside down"


@pytest.mark.parametrize("host", HOSTS)
def test_output_is_whole_or_keeps_its_error(tmp_path: Path, host: str) -> None:
    ws = host_workspace(tmp_path)
    ws.write("count.sh", "seq -f %09.0f $1; exit $2\n")
    ws.write("flood.sh", f"seq 40000; echo '{ERROR}' >&2; sleep $2; seq 40001 80000; exit $1\n")
    ws.git_init()
    assert ws.run("install", host, "--shell").code == 0

    def read_on(shown: list[str]) -> Shell:
        return Shell(f"{re.findall('opkit output [0-9a-z]+', shown[-1])[0]} --grep '^30000$'")

    counts = [Shell(f"sh count.sh {lines} {code}") for code, lines in enumerate(WHOLE[host])]
    # The pause makes opkit stream, which it does after two seconds.
    floods = [Shell(f"sh flood.sh {code} {pause}") for pause in (0, 3) for code in (0, 1)]
    shown = converse(ws, host, [*counts, *floods, read_on]).shown
    ws.run("sandbox", "stop")

    assert tuple(len(re.findall(r"\b0\d{8}\b", text)) for text in shown[:2]) == WHOLE[host]
    assert [ERROR in text for text in shown[2:6]] == [True] * 4
    assert [text for text in shown[:4] if re.search(HOSTS_OWN_CUT, text)] == []
    assert "30000" in shown[6]
