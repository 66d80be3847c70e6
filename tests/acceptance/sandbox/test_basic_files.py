"""Files at the basic level, where the broker stands in for the mounts: it hides, and it names /tmp."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import pytest

from harness import REPO, new_marker, succeed
from sandboxes import ABI_1, ABI_2, ABI_4, BASICS, NO_NAMESPACES, SECRET, WITHOUT_LISTENER, Box, Setting, at

BASIC_NO_LISTENER = Setting("basic-no-listener", "basic", WITHOUT_LISTENER, abi=4)
BUILD = (
    "cp /bin/echo made && ./made top && for n in $(seq 10); do mkdir d$n; cp made d$n; done; d10/made deep"
)


@at(*BASICS)
def test_a_program_made_beside_a_hidden_file_runs(box: Box) -> None:
    box.project()
    box.write(".envrc", f"#!/usr/bin/env bash\nexport KEY={SECRET}\n", 0o755)
    assert box.output(f"{BUILD}; [ -r .env ] || cat .env .envrc 2>&1 | grep -c denied") == "top\ndeep\n2\n"


READER = """
import ctypes, os
def attempt(read):
    try: print(read())
    except OSError as error: print(error.errno)
def reopen(link, flags): return os.read(os.open(link % os.open('.env', os.O_PATH), flags), 99)
attempt(lambda: reopen('/proc/self/fd/%d', os.O_RDONLY))
attempt(lambda: reopen(f'/proc/{os.getpid()}/fd/%d', os.O_RDWR))
attempt(lambda: os.getxattr('.env', 'user.note'))
attempt(lambda: os.listdir('private'))
attempt(lambda: os.read(os.open('key', os.O_RDONLY, dir_fd=os.open('private', os.O_PATH)), 99))
for path in ('src/../.env', '/proc/self/cwd/.env', 'alias', 'second-name'): attempt(lambda: open(path).read())
ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
attempt(lambda: open('.env').read())
print(open('top.txt').read(), end='')
"""


@at(NO_NAMESPACES, ABI_2)
def test_no_other_way_leads_to_a_hidden_file(box: Box) -> None:
    box.project()
    box.manifest('hide = ["private/"]\n')
    box.write("private/key", SECRET)
    box.write(f"private/{SECRET}")
    box.write("read.py", READER)
    (box.path / "alias").symlink_to(".env")
    os.link(box.path / ".env", box.path / "second-name")
    os.setxattr(box.path / ".env", "user.note", SECRET.encode())
    output = box.output("python3 read.py")
    assert SECRET not in output and output.endswith("13\ntop\n")
    assert box.control("python3 read.py")["stdout"].count(SECRET) == 10


@at(ABI_2)
def test_a_hidden_folder_keeps_its_names_where_landlock_hides(box: Box) -> None:
    box.manifest('hide = ["private/"]\n')
    box.write(f"private/{SECRET}")
    box.assert_hidden("ls . private", "--read-only")
    assert box.output("ls", "--read-only") == "opkit.toml\nprivate\n"


@at(NO_NAMESPACES, ABI_2)
@pytest.mark.parametrize("flags", [(), ("--read-only",)], ids=["broker-hides", "landlock-hides"])
def test_a_thread_that_swaps_its_path_reads_no_hidden_file(box: Box, flags: tuple[str, ...]) -> None:
    box.project()
    succeed(box, "cc", "-pthread", "-o", "swap", REPO / "tests/fixtures/swap_paths.c")
    outside = box.write(box.root / "outside", SECRET)
    decoys = ["top.txt", "/dev/null", "/usr/bin/missing", "/proc/self/fd/0"]
    paths = " ".join(f"{decoy} {hidden}" for decoy in decoys for hidden in (".env", outside))
    script = f"SWAP_READS=1 ./swap 3000 {paths} | sort -u"
    output = box.output(script, *flags)
    assert "top" in output and SECRET not in output
    assert SECRET in box.control("SWAP_READS=1 ./swap 300 .env")["stdout"]


@at(ABI_2)
def test_a_hidden_program_cannot_be_started_and_the_hint_says_what_that_costs(box: Box) -> None:
    box.manifest('hide = ["private/"]\n')
    box.write("private/echo", Path("/bin/echo").read_bytes(), 0o755)
    box.write("private/script", f"#!/bin/echo {SECRET}\n", 0o755)
    box.write("through", "#!private/script\n", 0o755)
    # The kernel finds an interpreter by itself, so only Landlock can refuse that.
    box.assert_hidden("./through")
    box.assert_hidden("private/script")
    result = box.confined("cp /bin/true made && ./made")
    assert result["exit_code"] == 126 and "private is hidden and may hold a program" in result["hint"]
    assert box.output("./made") == ""


@at(NO_NAMESPACES, ABI_4)
def test_the_broker_opens_nothing_of_a_process_outside(box: Box) -> None:
    box.project()
    box.env["API_TOKEN"] = SECRET
    script = (
        "cat /proc/$PPID/environ /proc/$PPID/task/*/environ /proc/$PPID/cwd/.env; cd /proc/$PPID; cat environ"
    )
    box.write("peek", script)
    assert SECRET not in str(box.confined(script))
    assert SECRET in box.control("sh peek; true")["stdout"]
    own = "export WORD=own; sh -c 'grep -ac WORD=own /proc/$$/environ; echo piped | cat /dev/stdin; true'"
    assert box.output(own) == "1\npiped\n"


@at(ABI_2)
def test_a_file_on_standard_input_can_be_opened_again(box: Box) -> None:
    box.project()
    box.write(box.root / "given", "given\n")
    assert box.control(f"{box.opkit} exec -- cat /dev/stdin < ../given")["stdout"] == "given\n"


@at(NO_NAMESPACES, ABI_2, ABI_4)
def test_opening_up_everything_leaves_a_hidden_file_alone(box: Box) -> None:
    box.project()
    for name in (".env", "top.txt"):
        (box.path / name).chmod(0o600)
    box.confined("chmod -R a+r .")
    assert [(box.path / name).stat().st_mode & 0o777 for name in (".env", "top.txt")] == [0o600, 0o644]


TEMP_WORK = r"""
set -e; top=$PWD; mkdir -p /tmp/$ID/sub; cd /tmp/$ID
printf '#!/bin/sh\necho "$0" "$@"; /bin/pwd\n' > run.sh; chmod +x run.sh; ./run.sh a; /tmp/$ID/run.sh b c
cp /bin/echo sub; /tmp/$ID/sub/echo binary; ln -s /bin/sh shell; ln -s /tmp/$ID/sub way; cd way; pwd -P
cd "$top"; printf "#!/tmp/$ID/shell -e\n"'echo "$0" "$@"\n' > script; chmod +x script; ./script d
cp -r src /tmp/$ID; mv /tmp/$ID/src moved; mv moved /tmp/$ID/back; ln -s /tmp/$ID/back link; cat link/a.txt
find /tmp/$ID | sort; readlink /tmp/$ID/way; realpath link; stat -c %s /tmp/$ID/run.sh
test -x /tmp/$ID/run.sh; (cd; /bin/pwd; cp /tmp/$ID/run.sh .; ~/run.sh e; rm run.sh)
git init -q /tmp/$ID/repo; git -C /tmp/$ID/repo rev-parse --show-toplevel; dirname "$(mktemp -u)"
cd /tmp; cat "..$top/top.txt"; cd ..; ls -d tmp/$ID; cd "$top"
python3 -c "
import ctypes, os, sys
libc, folder = ctypes.CDLL(None), sys.argv[1]
watch = libc.inotify_init(); libc.inotify_add_watch(watch, folder.encode(), 0x100)
open(folder + '/seen', 'w').close(); print(b'seen' in os.read(watch, 99))
print(os.readlink('/proc/self/fd/%d' % os.open(folder + '/seen', os.O_PATH)))" /tmp/$ID
rm -r script link /tmp/$ID
"""


@at(*BASICS)
def test_work_in_tmp_goes_as_in_a_plain_shell(box: Box) -> None:
    box.project()
    script = f"ID=opkit-test-{new_marker()}{TEMP_WORK}"
    plain = box.control(script)
    assert plain["exit_code"] == 0, plain
    assert box.output(script) == box.output(script, "--fresh") == plain["stdout"]


@at(NO_NAMESPACES, ABI_2)
@pytest.mark.parametrize("folder", ["/tmp", "/var/tmp", "/dev/shm"])
def test_the_temporary_folders_are_private_and_last(box: Box, folder: str) -> None:
    hosts, own = (Path(folder, f"opkit-test-{new_marker()}-{name}") for name in ("hosts", "own"))
    hosts.write_text(SECRET)
    try:
        box.assert_hidden(f"cat {hosts}; cd {folder} && cat {hosts.name} ../{hosts.parent.name}/{hosts.name}")
        assert box.output(f"echo kept > {own}; [ -e {hosts} ] || ls {folder} | grep -c opkit-test") == "1\n"
        assert box.output(f"cat {own}") == "kept\n" and not own.exists()
        assert box.confined(f"cat {own}", "--fresh")["exit_code"] == 1
    finally:
        hosts.unlink()


@at(ABI_2)
def test_the_command_itself_may_have_its_interpreter_in_tmp(box: Box) -> None:
    box.output("cp /bin/sh /tmp/private-shell")
    box.write("script", '#!/tmp/private-shell\necho "$1"\n', 0o755)
    assert box.run("exec", "--", "./script", "word").stdout == "word\n"


@at(ABI_2)
@pytest.mark.skipif(shutil.which("strace") is None, reason="needs strace")
def test_a_traced_process_is_told_why_it_cannot_enter_tmp(box: Box) -> None:
    result = box.confined("mkdir /tmp/own && strace -o /dev/null env -C /tmp/own true")
    assert result["exit_code"] != 0 and "could not enter, run or watch /tmp/own" in str(result["notes"])


@at(ABI_1)
def test_abi_1_moves_files_between_folders(box: Box) -> None:
    box.project()
    assert box.output('python3 -c \'import os; os.rename("src/a.txt", "a.txt")\'; cat a.txt') == "one\n"


@at(BASIC_NO_LISTENER)
@pytest.mark.parametrize("script", ["touch /tmp/opkit-test-refused", "mkdir beside"])
def test_without_a_listener_a_refusal_says_why(box: Box, script: str) -> None:
    box.project()
    result = box.confined(script)
    assert result["exit_code"] == 1 and "has no broker here" in result["hint"], result
