"""What scripts/test-kernels found in real containers and on real kernels, simulated."""

from harness import OPKIT, REPO, Workspace
from sandboxes import BWRAP, NO_NAMESPACES, Box, Setting, at

DOCKER = Setting(
    "docker",
    "basic",
    (*NO_NAMESPACES.wrapper, "/usr/bin/python3", "-S", str(REPO / "tests/fixtures/as_in_docker.py")),
)


@at(DOCKER)
def test_the_broker_reads_a_calls_arguments_without_process_vm_readv(box: Box) -> None:
    box.write("src/a", "one\n")
    box.output("mv src/a src/b && touch -d @7 src/b")
    assert (box.path / "src/b").stat().st_mtime == 7
    assert box.run("undo").code == 0
    assert (box.path / "src/a").read_text() == "one\n"


@at(DOCKER)
def test_a_bad_address_gets_its_own_error_there(box: Box) -> None:
    box.write(
        "bad.py",
        "import ctypes\nlibc = ctypes.CDLL(None, use_errno=True)\n"
        "for address in (8, 2**64 - 8): print(libc.mkdir(ctypes.c_void_p(address), 0), ctypes.get_errno())",
    )
    assert box.output("python3 bad.py") == box.control("python3 bad.py")["stdout"] == "-1 14\n" * 2


def test_the_keeper_makes_no_namespaces_that_cannot_have_a_proc(ws: Workspace) -> None:
    """Podman covers parts of /proc, and the kernel then allows no new one."""
    script = "$0 exec --json -- true; pgrep -cf '^opkit keep-sandbox'; $0 sandbox stop"
    container = (*BWRAP, "--unshare-pid", "--proc", "/proc")
    ws.env["OPKIT_SANDBOX_IDLE"] = "60s"
    lines = ws.command(*container, "--tmpfs", "/proc/fs", "sh", "-c", script, OPKIT).stdout.splitlines()
    assert '"sandbox":"basic"' in lines[0] and lines[1] == "1"
