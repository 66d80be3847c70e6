"""Checks that includes below the current folder point only toward earlier layers, and that only the
sandbox knows Linux."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "opkit"
FOLDERS = {
    "core": "base op manifest output store",
    "sandbox": "os process linux proxy policy keeper journal broker",
    "call": "",
    "features": "recall doctor jobs trace evidence changes builtins"
    " init contract audit export skill install shell eval",
    "surfaces": "agent curl mcp web cli",
}
LAYERS = [
    PUBLIC,
    *(f"{top}/{part}".rstrip("/") for top, parts in FOLDERS.items() for part in parts.split() or [""]),
]
GENERATED = {
    "builtin_packs.hpp": "core/manifest/builtin_packs.hpp",
    "page_files.hpp": "surfaces/web/page_files.hpp",
    "seccomp_filters.hpp": "sandbox/linux/seccomp_filters.hpp",
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<](?P<header>[^">]+)(?P<close>[">])')

# Of headers that end in .h, those of POSIX.1-2024, <sys/file.h> for flock, and those of the libraries.
PORTABLE_HEADER = re.compile(
    r"""(dirent|fcntl|fnmatch|glob|grp|netdb|poll|pthread|pwd|sched|signal|spawn|strings|termios|unistd
    |arpa/inet|net/if|netinet/(in|tcp)
    |sys/(file|mman|resource|select|socket|stat|statvfs|time|types|uio|un|utsname|wait)
    |sodium|utf8|(curl|fmt|rapidjson|re2|sodium|toml\+\+|yaml-cpp)/.+)\.h""",
    re.VERBOSE,
)
# What Linux and glibc add to those headers. All else of theirs needs a header that is refused.
LINUX_NAME = re.compile(
    r"""(?<![\w.>])(
    (memfd_create|prctl|prlimit|syscall|unshare|setns|clone3?|gettid|close_range|execveat|renameat2|statx
    |fallocate|splice|vmsplice|copy_file_range|sync_file_range|syncfs|mremap|getdents64|name_to_handle_at
    |sched_[gs]etaffinity|sched_getcpu|(inotify|eventfd|epoll|signalfd|timerfd|pidfd)\w*|\w+_np)(?=\s*\()
    |(O_(PATH|TMPFILE|NOATIME|DIRECT)|F_([GS]ET(SIG|LEASE|PIPE_SZ|OWN_EX)|NOTIFY|(ADD|GET)_SEALS)
    |AT_EMPTY_PATH|CLOCK_(\w+_COARSE|BOOTTIME|MONOTONIC_RAW)|POLLRDHUP|SO_(PEER|PASS)CRED|MSG_MORE|TCP_CORK
    |MAP_(POPULATE|NORESERVE|STACK)|RUSAGE_THREAD|SIGPWR|(CLONE|MFD|RENAME|STATX)_[A-Z_]+|SYS_\w+|__linux__)\b
    )""",
    re.VERBOSE,
)
LINUX_PATH = re.compile(r'"(/proc|/sys|/dev/shm)[/"]')
TEXT_OR_COMMENT = re.compile(
    r"""R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'|//[^\n]*|/\*.*?\*/""", re.DOTALL
)
NOT_PORTABLE = "only the sandbox knows Linux; declare what you need in src/sandbox/os"


def layer_of(path: str) -> str | None:
    return next((layer for layer in LAYERS if path.startswith(layer + "/")), None)


def flaw(layer: str, header: str) -> str | None:
    target = layer_of(header)
    if target is None or ".." in header:
        return "name the header by its path below src/ or include/"
    if LAYERS.index(target) > LAYERS.index(layer):
        return f"{target} is a later layer than {layer}"
    if layer.startswith(("features", "surfaces")) and target in ("sandbox/process", "sandbox/proxy"):
        return "features and surfaces start processes only through the pipeline"
    if not layer.startswith("sandbox") and target == "sandbox/linux":
        return "only sandbox/ knows the platform"
    return None


def linux_in(source: str) -> Iterator[tuple[int, str]]:
    """The line number and spelling of each header, call, constant and path that only Linux has."""

    def reduce_to_path(text: re.Match[str]) -> str:
        path = LINUX_PATH.match(text[0])
        return (path[0] if path else "") + "\n" * text[0].count("\n")

    for number, line in enumerate(TEXT_OR_COMMENT.sub(reduce_to_path, source).split("\n"), start=1):
        found = INCLUDE.match(line)
        if found and found["header"].endswith(".h") and not PORTABLE_HEADER.fullmatch(found["header"]):
            yield number, found["header"]
        for pattern in (LINUX_NAME, LINUX_PATH):
            yield from ((number, name[1]) for name in pattern.finditer(line))


def flaws_in(file: Path) -> Iterator[str]:
    layer = layer_of(Path(*file.parts[1:]).as_posix())
    if layer is None:
        yield f"{file}: give its folder a place in scripts/lib/check_includes.py"
        return
    source = file.read_text()
    if layer == "sandbox/os" or not layer.startswith("sandbox"):
        yield from (f"{file}:{number}: {name}: {NOT_PORTABLE}" for number, name in linux_in(source))
    for number, line in enumerate(source.splitlines(), start=1):
        found = INCLUDE.match(line)
        if not found or (found["close"] == ">" and layer_of(found["header"]) is None):
            continue
        if reason := flaw(layer, GENERATED.get(found["header"], found["header"])):
            yield f"{file}:{number}: {found['header']}: {reason}"


def main() -> int:
    files = sorted(file for root in ("include", "src") for file in Path(root).rglob("*.[ch]pp"))
    flaws = [text for file in files for text in flaws_in(file)] if files else ["no sources found"]
    for text in flaws:
        print(text)
    return 1 if flaws else 0


if __name__ == "__main__":
    sys.exit(main())
