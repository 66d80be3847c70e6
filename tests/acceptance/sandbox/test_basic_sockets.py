"""The broker in place of a network namespace: a sandbox's own sockets work, and the host's stay apart."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator
from typing import Any

import pytest

from harness import AWAIT_GO, PATIENCE, REPO, finish, wait_until
from sandboxes import ABI_2, ABI_4, BASIC_NO_LISTENER, NO_NAMESPACES, Box, Setting, at, serving

PYTHON = "/usr/bin/python3 -S"
FIXTURES = REPO / "tests/fixtures"

AS_IN_DOCKER = Setting("docker", "basic", (*PYTHON.split(), str(FIXTURES / "as_in_docker.py")), abi=4)
WITHOUT_NETLINK = (*PYTHON.split(), str(FIXTURES / "without_netlink.py"))
NO_SOCKET_LIST = Setting("no-netlink", "basic", (*WITHOUT_NETLINK, *AS_IN_DOCKER.wrapper), abi=2)

SERVER = """
import select, socket, sys
servers = [socket.create_server(("0.0.0.0", int(sys.argv[1])))]
for name in sys.argv[2:]:
    servers.append(socket.socket(socket.AF_UNIX))
    servers[-1].bind(name.replace("@", "\\0"))
    servers[-1].listen()
print("up", flush=True)
while True:
    for server in select.select(servers, [], [])[0]:
        with server.accept()[0] as client:
            client.recv(999)
            client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nown ")
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(box: Box, script: str, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
    """A call that has printed `up`."""
    argv = [*box.setting.wrapper, str(box.opkit), "exec", *flags, "--", "sh", "-c", script]
    # With a buffer, reading one line could swallow the next, which `finish` would then miss.
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(argv, cwd=box.path, env=box.env, start_new_session=True, **streams) as call:
        try:
            assert call.stdout is not None and call.stdout.readline() == b"up\n"
            yield call
        finally:
            if call.poll() is None:
                os.killpg(call.pid, signal.SIGTERM)  # A wrapper passes no signal on.


def listeners_at(box: Box, port: int) -> list[str]:
    rows = box.control(f"ss -Hltn 'sport = {port}'")["stdout"].splitlines()
    return [row.split()[3].rpartition(":")[0] for row in rows]


@at(NO_NAMESPACES, ABI_2, ABI_4, AS_IN_DOCKER, NO_SOCKET_LIST)
def test_its_own_sockets_behave_as_in_a_plain_shell(box: Box) -> None:
    shutil.copy(FIXTURES / "own_sockets.py", box.path)
    plain = box.control(f"{PYTHON} own_sockets.py")
    assert plain["exit_code"] == 0 and "bad_arguments" in plain["stdout"], plain
    result = box.confined(f"{PYTHON} own_sockets.py", "--timeout", f"{PATIENCE / 2:.0f}s")
    assert result["stdout"].splitlines() == plain["stdout"].splitlines(), result["stderr"]
    assert not result.get("notes"), result


@contextlib.contextmanager
def hosts_servers(box: Box) -> Iterator[tuple[str, list[socket.socket]]]:
    """Gives the arguments that name them. Those at the wildcard address take only the loopback's packets."""
    with contextlib.ExitStack() as stack:
        kinds = [(family, kind) for family in (socket.AF_INET, socket.AF_UNIX) for kind in (1, 2)]
        tcp, udp, stream, datagrams = servers = [stack.enter_context(socket.socket(*kind)) for kind in kinds]
        for server in (tcp, udp):
            server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
            server.bind(("0.0.0.0", tcp.getsockname()[1]))
        for server, name in ((stream, "stream.sock"), (datagrams, "datagrams.sock")):
            server.bind(str(box.write("node_modules/a/keep").with_name(name)))
        for server in (tcp, stream):
            server.listen(4096)
        yield f"{tcp.getsockname()[1]} {stream.getsockname()} {datagrams.getsockname()}", servers


def were_reached(servers: list[socket.socket]) -> bool:
    return bool(select.select(servers, [], [], 0)[0])


BY_FILE = ["datagram_file", "datagram_pair", "linked_file", "swapped_file"]
BY_PORT = ["tcp", "fast_open", "reconnect", "udp", "swapped_port"]


@at(NO_NAMESPACES, AS_IN_DOCKER)
@pytest.mark.parametrize("flags", [[], ["--network"]], ids=["no-network", "network"])
def test_no_way_leads_to_a_server_of_the_host(box: Box, flags: list[str]) -> None:
    shutil.copy(FIXTURES / "reach_servers.py", box.path)
    with hosts_servers(box) as (arguments, servers):
        for way in BY_FILE + ([] if flags else BY_PORT):
            assert box.output(f"{PYTHON} reach_servers.py {way} {arguments}", *flags) == "tried\n"
            assert not were_reached(servers), way


@pytest.mark.parametrize("way", BY_FILE + BY_PORT)
def test_each_of_those_ways_works_unconfined(box: Box, way: str) -> None:
    with hosts_servers(box) as (arguments, servers):
        script = f"{PYTHON} {FIXTURES}/reach_servers.py {way} {arguments}"
        assert wait_until(lambda: box.control(script)["exit_code"] == 0 and were_reached(servers), timeout=10)


@at(ABI_2)
@pytest.mark.parametrize(
    "option",
    [
        "socket().setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b'lo')",
        "socket().setsockopt(IPPROTO_IP, IP_OPTIONS, bytes([1] * 4))",
        "socket(type=2).setsockopt(IPPROTO_IP, IP_ADD_MEMBERSHIP, bytes([239, 1, 2, 3, 127, 0, 0, 1]))",
    ],
    ids=["interface", "route", "group"],
)
def test_an_option_that_could_lead_packets_out_is_refused(box: Box, option: str) -> None:
    script = f'{PYTHON} -c "from socket import *; {option}"'
    assert "Errno" in box.confined(script)["stderr"] and box.control(script)["exit_code"] == 0


@at(ABI_2, AS_IN_DOCKER)
def test_the_hosts_network_works(box: Box) -> None:
    shutil.copy(FIXTURES / "reach_servers.py", box.path)
    with hosts_servers(box) as (arguments, servers):
        for way, server in zip(("tcp", "udp"), servers):
            box.output(f"{PYTHON} reach_servers.py {way} {arguments}", "--network")
            assert were_reached([server])
    shutil.copy(FIXTURES / "own_sockets.py", box.path)
    script = f"{PYTHON} own_sockets.py 'freed_ports|closing_is_seen|a_full_queue|named_sockets'"
    assert box.output(script, "--network") == box.control(script)["stdout"]


@at(ABI_2, AS_IN_DOCKER)
def test_a_waiting_client_does_not_reach_the_hosts_next_server(box: Box) -> None:
    box.write(
        "main.py",
        """import select, socket, sys
address = ("127.0.0.1", int(sys.argv[1]))
with socket.create_server(address, backlog=0, reuse_port=True), socket.create_connection(address):
    client = socket.socket()
    client.setblocking(False)
    client.connect_ex(address)
print("up", flush=True)
select.select([], [client], [])
print(client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0)
""",
    )
    with socket.socket() as host:
        host.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        host.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        host.bind(("0.0.0.0", 0))
        script = f"{PYTHON} main.py {host.getsockname()[1]}"
        with running(box, script) as call:
            host.listen()
            assert finish(call).stdout == "True\n" and not were_reached([host])


@at(NO_NAMESPACES, ABI_2, AS_IN_DOCKER)
def test_the_shared_sandbox_has_its_servers_and_a_fresh_one_has_others(box: Box) -> None:
    box.write("serve.py", SERVER)
    port = free_port()
    routes = (f"localhost:{port}", "--unix-socket app.sock x", "--abstract-unix-socket app x")
    fetch = "".join(f"curl -s {route}; " for route in routes)
    with running(box, f"exec {PYTHON} serve.py {port} app.sock @app"):
        assert box.output(fetch) == "own own own "
        assert str(port) in box.run("sandbox", "status").stdout
        assert box.confined(fetch, "--fresh")["stdout"] == ""
        assert box.control(f"curl -s localhost:{port}")["exit_code"] == 7
        with running(box, f"exec {PYTHON} serve.py {port}", "--fresh"):
            addresses = listeners_at(box, port)
            assert len(set(addresses)) == 2 and all(each.startswith("127.") for each in addresses)
    assert wait_until(lambda: not listeners_at(box, port))


@at(AS_IN_DOCKER)
def test_a_port_that_was_only_bound_is_free_for_the_next_call(box: Box) -> None:
    bind = f"{PYTHON} -c 'import socket; socket.socket().bind((\"127.0.0.1\", {free_port()}))'"
    with running(box, f"{bind}; echo up; {AWAIT_GO}"):
        assert wait_until(lambda: box.confined(bind)["exit_code"] == 0, timeout=PATIENCE / 6)


@at(ABI_2, AS_IN_DOCKER)
def test_grants_lead_out_and_in(box: Box) -> None:
    box.write("serve.py", SERVER)
    with serving() as server, serving(box.root / "a.sock"):
        host = f"127.0.0.1:{server.address[1]}"
        fetch = f"curl -s {host}; curl -s --noproxy '' {host}; curl -s --unix-socket ../a.sock x"
        assert box.output(fetch, "--allow-host", host, "--socket", "../a.sock") == "pong" * 3
    port = free_port()
    with running(box, f"exec {PYTHON} serve.py {port}", "--publish", str(port)):
        assert box.control(f"curl -s localhost:{port}")["stdout"] == "own "


@at(ABI_4, AS_IN_DOCKER)
def test_node_serves_and_sends_datagrams(box: Box) -> None:
    box.write(
        "main.js",
        """const udp = require("dgram").createSocket("udp4");
udp.on("message", (text) => { console.log(`${text}`); process.exit(); });
require("os").networkInterfaces();
const server = require("http").createServer((ask, answer) => answer.end(ask.socket.remoteAddress));
server.listen(0, "localhost", () => udp.bind(0, async () => {
  const text = await (await fetch(`http://localhost:${server.address().port}`)).text();
  udp.connect(udp.address().port, "localhost", () => udp.send(/127.0.0.1|::1/.test(text).toString()));
}));
""",
    )
    assert box.output("node main.js", "--timeout", "30s") == "true\n"


@at(BASIC_NO_LISTENER)
@pytest.mark.parametrize(
    "use", ["multiprocessing.Manager()", "socket.create_server(('127.0.0.1', 0))"], ids=["named", "loopback"]
)
def test_without_the_broker_a_refusal_says_why(box: Box, use: str) -> None:
    result = box.confined(f'{PYTHON} -c "import multiprocessing, socket; {use}"')
    assert result["outcome"] == "failed" and "without the broker" in result["hint"], result


@at(BASIC_NO_LISTENER)
def test_without_the_broker_a_grant_that_cannot_be_kept_stops_the_call(box: Box) -> None:
    with serving(box.root / "a.sock"):
        for flags in (["--socket", "../a.sock"], ["--allow-host", "127.0.0.1:9"]):
            result = box.call("touch ran", *flags)
            assert result["outcome"] == "unavailable" and "broker" in result["message"], result
    assert not (box.path / "ran").exists()
