"""What the tests of shortened and saved output share."""

import re

from harness import Json, Word, Workspace

GAP = re.compile(r"\[\.\.\. lines? (\d+)(?:-(\d+))? hidden\]")
REPEAT = re.compile(r"\[\.\.\. the line above (\d+) more times\]")


def shell(ws: Workspace, script: str, *flags: Word, **env: str) -> Json:
    return ws.run("exec", "--json", *flags, "--", "sh", "-c", script, env=env).json


def printed(ws: Workspace, content: str | bytes, *flags: Word, code: int = 0) -> Json:
    """The result of a command that prints `content` and exits with `code`."""
    ws.write("content", content)
    return shell(ws, f"cat content; exit {code}", *flags)


def size(result: Json) -> int:
    return len((result.get("stdout", "") + result.get("stderr", "")).encode())


def numbered(shown: str) -> dict[int, str]:
    """The kept lines by the numbers that the markers imply."""
    kept: dict[int, str] = {}
    number = 1
    for line in shown.splitlines():
        if gap := GAP.fullmatch(line):
            assert int(gap[1]) == number
            number = int(gap[2] or gap[1]) + 1
        elif repeat := REPEAT.fullmatch(line):
            kept[number + int(repeat[1]) - 1] = kept[number - 1]
            number += int(repeat[1])
        else:
            kept[number] = line
            number += 1
    return kept


def noise(lines: int, start: int = 0) -> str:
    """A build's chatter, with words that only look alarming."""
    forms = (
        "[{n}/99999] Building CXX object src/part{n}/error_handler.cpp.o",
        "copying lib/failure_modes/case{n}.txt out of the cache",
        "cc -Werror=format -fno-exceptions -c unit{n}.c",
        "checked module {n}: 0 errors, 0 failed",
        "test_recovers_from_error_{n} ... ok",
        "fetched package-{n} from the company's mirror",
    )
    return "".join(forms[n % len(forms)].format(n=n) + "\n" for n in range(start, start + lines))
