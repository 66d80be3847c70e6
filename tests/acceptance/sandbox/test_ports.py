"""Forwarded and published ports, and refused connections, against servers that each test starts."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import socket
import subprocess
import threading
from collections.abc import Iterator
from typing import Any

import pytest

from harness import AWAIT_GO, PATIENCE, Json, Workspace, finish, wait_until
from sandboxes import ABI_4, FULL, NO_LISTENER, NO_NAMESPACES, USER, Box, at, serving

PYTHON = "/usr/bin/python3"
EITHER_LEVEL = pytest.mark.usefixtures("either_level")

SERVE_ONCE = """
import socket, sys
host, port = sys.argv[1], int(sys.argv[2])
server = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
print("up", flush=True)
client = server.accept()[0]
client.sendall(client.recv(100).upper() * 100_000)
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def has_ipv6() -> bool:
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


IPV6 = pytest.mark.skipif(not has_ipv6(), reason="no IPv6 loopback")


def accepts(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def read_all(connection: socket.socket) -> bytes:
    connection.settimeout(PATIENCE)
    with connection.makefile("rb") as stream:
        return stream.read()


def python(ws: Workspace, script: str, *flags: str) -> Json:
    return ws.run("exec", "--json", *flags, "--", PYTHON, "-Sc", "import socket\n" + script).json


def first_line(process: subprocess.Popen[bytes]) -> str:
    assert process.stdout is not None
    return process.stdout.readline().decode().strip()


@contextlib.contextmanager
def listening(host: str = "127.0.0.1", **options: Any) -> Iterator[tuple[socket.socket, int]]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family, **options) as listener:
        listener.settimeout(PATIENCE)
        yield listener, listener.getsockname()[1]


@at(FULL, USER, NO_NAMESPACES, ABI_4)
def test_a_database_client_follows_the_hint(box: Box) -> None:
    port = free_port()
    words = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(words, cwd=box.root, stdout=subprocess.DEVNULL) as server:
        try:
            assert wait_until(lambda: accepts(port))
            refused = box.confined(f"redis-cli -p {port} incr visits")
            assert (refused["outcome"], refused["refused_hosts"]) == ("failed", [f"127.0.0.1:{port}"])
            assert refused["hint"] == f"allow it with --allow-host 127.0.0.1:{port}"
            assert box.output(f"redis-cli -p {port} incr visits", *refused["hint"].split()[-2:]) == "1\n"
            assert box.control(f"redis-cli -p {port} incr visits")["stdout"] == "2\n"
        finally:
            server.kill()
    assert box.records()[1]["refused_hosts"] == [f"127.0.0.1:{port}"]


@pytest.mark.parametrize(
    ("server", "listed", "dialled"),
    [
        ("127.0.0.1", "localhost:{}", "localhost"),
        ("127.0.0.1", "127.0.0.1", "0.0.0.0"),
        ("127.0.0.7", "127.0.0.7:{}", "127.0.0.7"),
        pytest.param("127.0.0.1", "127.0.0.1:{}", "::ffff:127.0.0.1", marks=IPV6),
        pytest.param("::1", "[::1]:{}", "::1", marks=IPV6),
        pytest.param("::1", "localhost:{}", "::1", marks=IPV6),
    ],
)
@EITHER_LEVEL
def test_each_spelling_is_forwarded(ws: Workspace, server: str, listed: str, dialled: str) -> None:
    with listening(server) as (listener, port):
        script = f"socket.create_connection(('{dialled}', {port})).sendall(b'hello')"
        result = python(ws, script, "--allow-host", listed.format(port))
        assert result["outcome"] == "ok" and "refused_hosts" not in result, result
        with listener.accept()[0] as visitor:
            assert read_all(visitor) == b"hello"


@EITHER_LEVEL
def test_what_a_command_sent_before_it_exited_arrives_whole(ws: Workspace) -> None:
    with listening() as (listener, port):
        script = f"import socket; socket.create_connection(('127.0.0.1', {port})).sendall(b'ab' * 10**7)"
        call = ws.start("exec", "--allow-host", f"127.0.0.1:{port}", "--", PYTHON, "-Sc", script)
        with listener.accept()[0] as visitor:
            assert hashlib.sha256(read_all(visitor)).digest() == hashlib.sha256(b"ab" * 10**7).digest()
        assert finish(call).code == 0


@pytest.mark.parametrize("is_listed", [True, False])
@at(FULL, ABI_4)
def test_a_dead_server_fails_as_it_does_outside(box: Box, is_listed: bool) -> None:
    host = f"127.0.0.1:{free_port()}"
    result = box.confined(f"curl -s http://{host}/", *(["--allow-host", host] if is_listed else []))
    assert result["exit_code"] == box.control(f"curl -s http://{host}/")["exit_code"] == 7
    assert not any(result.get(key) for key in ("stdout", "hint", "notes", "refused_hosts")), result


def test_the_proxy_does_not_answer_for_a_dead_server(box: Box) -> None:
    host = f"localhost:{free_port()}"
    result = box.confined(f"curl -s --noproxy '' http://{host}/", "--allow-host", host)
    assert (result["outcome"], result["stdout"]) == ("failed", ""), result


@EITHER_LEVEL
def test_a_socket_keeps_its_options_and_its_place_in_an_epoll(ws: Workspace) -> None:
    with serving() as server:
        script = f"""import select
client, watch = socket.socket(), select.epoll()
client.setblocking(False)
client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
watch.register(client, select.EPOLLOUT)
print(client.connect_ex({server.address}), watch.poll(30)[0][1])
client.send(b"ping")
watch.modify(client, select.EPOLLIN)
watch.poll(30)
print(client.recv(100)[-4:], client.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))"""
        result = python(ws, script, "--allow-host", "127.0.0.1:%d" % server.address[1])
        assert result["stdout"] == ws.command(PYTHON, "-Sc", "import socket\n" + script).stdout
        assert result["stdout"].endswith("b'pong' 1\n"), result


@pytest.mark.parametrize("recovers", [True, False])
@EITHER_LEVEL
def test_a_slow_server_holds_up_nothing_else(ws: Workspace, recovers: bool) -> None:
    # A listener whose queue is full answers no one.
    with listening(backlog=0) as (listener, port), socket.create_connection(("127.0.0.1", port)):
        script = f"""import select, socket
client = socket.socket()
client.setblocking(False)
client.connect_ex(("127.0.0.1", {port}))
open("written", "w").close()
print(select.select([], [client], [], 0)[1], flush=True)
select.select([], [client], [])
print(client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))"""
        call = ws.start("exec", "--allow-host", f"127.0.0.1:{port}", "--", PYTHON, "-Sc", script)
        assert first_line(call) == "[]"
        failure = errno.ECONNRESET if "OPKIT_SANDBOX" in ws.env else errno.ECONNREFUSED
        (listener.accept()[0] if recovers else listener).close()
        assert finish(call).stdout == f"{0 if recovers else failure}\n"


@EITHER_LEVEL
def test_a_reset_stays_a_reset(ws: Workspace) -> None:
    with listening() as (listener, port):

        def hang_up_on_unread_bytes() -> None:
            with listener.accept()[0] as visitor:
                visitor.recv(1)

        threading.Thread(target=hang_up_on_unread_bytes).start()
        script = f"c = socket.create_connection(('127.0.0.1', {port})); c.send(b'ab'); c.recv(1)"
        assert "ConnectionResetError" in python(ws, script, "--allow-host", f"127.0.0.1:{port}")["stderr"]


@pytest.mark.parametrize("flags", [[], ["--allow-host", "localhost"]])
@EITHER_LEVEL
def test_a_server_in_the_sandbox_comes_first(ws: Workspace, flags: list[str]) -> None:
    with serving() as server:
        script = f"own = socket.create_server({server.address}); socket.create_connection({server.address})"
        result = python(ws, script + "; own.accept()", *flags)
        assert (result["outcome"], server.visits) == ("ok", 0) and "refused_hosts" not in result, result


@EITHER_LEVEL
def test_one_calls_grants_are_no_way_out_for_another(ws: Workspace) -> None:
    with serving() as server:
        host = f"127.0.0.1:{server.address[1]}"
        fetch = f"curl -s http://{host}/; curl -s --noproxy '' -x 127.0.0.1:48080 http://{host}/; echo"
        granted = ws.start("exec", "--allow-host", host, "--", "sh", "-c", f"{fetch}; {AWAIT_GO}")
        assert first_line(granted) == "pongpong"
        other = ws.run("exec", "--json", "--", "sh", "-c", f"{fetch}; ss -Hltn sport = 48080").json
        assert (other["stdout"], other["refused_hosts"], server.visits) == ("\n", [host], 2), other
        ws.write("go")
        assert finish(granted).code == 0


@at(FULL, USER, ABI_4)
@pytest.mark.parametrize(
    "script",
    [
        "curl -sS https://name.invalid/",
        "git ls-remote git://name.invalid/a",
        "node -e 'fetch(\"https://name.invalid/\")'",
    ],
    ids=["curl", "git", "node"],
)
def test_a_name_is_refused_and_named_without_any_network(box: Box, script: str) -> None:
    result = box.confined(script)
    assert (result["outcome"], result["refused_hosts"]) == ("failed", ["name.invalid"]), result
    assert result["hint"] == "allow it with --allow-host name.invalid"


def test_a_refusal_is_named_whatever_the_exit_code(box: Box) -> None:
    result = box.confined("curl -s https://name.invalid/; true")
    assert result["outcome"] == "ok" and "--allow-host name.invalid" in result["notes"][0], result


@at(FULL, ABI_4)
def test_a_program_that_ignores_the_proxy_is_told_so(box: Box) -> None:
    result = box.confined("git ls-remote git://name.invalid/a", "--allow-host", "name.invalid")
    assert "refused_hosts" not in result and "name.invalid" in result["notes"][0], result
    assert "--network" in result["hint"]


@pytest.mark.parametrize(
    "script",
    ["npm view --registry {} tiny", f"{PYTHON} -m pip download --index-url {{}} tiny"],
    ids=["npm", "pip"],
)
def test_package_managers_do_not_retry(box: Box, script: str) -> None:
    with serving() as server:
        host = f"127.0.0.1:{server.address[1]}"
        result = box.confined(script.format(f"http://{host}/"), "--timeout", "50s")
        assert (result["outcome"], server.visits) == ("failed", 0) and "Retrying" not in result["stderr"]
        assert host in result["refused_hosts"]


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ("127.0.0.1", "127.0.0.1"),
        pytest.param("0.0.0.0", "::1", marks=IPV6),
        pytest.param("::1", "127.0.0.1", marks=IPV6),
    ],
)
@EITHER_LEVEL
def test_a_published_server_is_on_the_loopback_alone(ws: Workspace, inside: str, outside: str) -> None:
    port = free_port()
    call = ws.start("exec", "--publish", str(port), "--", PYTHON, "-Sc", SERVE_ONCE, inside, str(port))
    assert first_line(call) == "up"
    offered = {row.split()[3] for row in ws.command("ss", "-Hltn", f"sport = {port}").stdout.splitlines()}
    others = offered - {f"[::1]:{port}", f"127.0.0.1:{port}"}
    assert len(others) == ("OPKIT_SANDBOX" in ws.env) and all("127." in each for each in others)
    with socket.create_connection((outside, port)) as client:
        client.sendall(b"hello")
        assert read_all(client) == b"HELLO" * 100_000
    assert finish(call).code == 0 and not accepts(port)
    assert ws.records()[0]["grants"]["publish"] == [port]
    assert ws.run("exec", "--publish", str(port), "--", "true").code == 0


@EITHER_LEVEL
def test_a_server_is_not_published_unasked(ws: Workspace) -> None:
    port = free_port()
    words = ["--publish", str(free_port()), "--", PYTHON, "-Sc", SERVE_ONCE, "0.0.0.0", str(port)]
    assert first_line(ws.start("exec", *words)) == "up" and not accepts(port)


@EITHER_LEVEL
def test_a_port_is_kept_but_refuses_until_its_server_listens(ws: Workspace) -> None:
    port = free_port()
    assert (
        first_line(ws.start("exec", "--publish", str(port), "--", "sh", "-c", f"echo up; {AWAIT_GO}")) == "up"
    )
    assert not accepts(port)
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("127.0.0.1", port))


@at(FULL, USER, NO_NAMESPACES, ABI_4)
def test_a_job_publishes(box: Box) -> None:
    port = free_port()
    box.write("page", "from the job")
    job = box.run(
        "job", "start", "--json", "--publish", str(port), "--", PYTHON, "-m", "http.server", str(port)
    )
    try:
        assert wait_until(lambda: accepts(port)), job
        assert box.control(f"curl -s http://localhost:{port}/page")["stdout"] == "from the job"
    finally:
        box.run("job", "cancel", job.json["data"]["id"])


@pytest.mark.parametrize("flags", [[], ["--network"]])
def test_a_taken_port_stops_the_call_before_it_runs(box: Box, flags: list[str]) -> None:
    with listening() as (_, port):
        result = box.call("touch ran", "--publish", str(port), *flags)
    assert result["outcome"] == "unavailable" and f"127.0.0.1:{port} is in use" in str(result), result
    assert not (box.path / "ran").exists()


@pytest.mark.parametrize("port", ["0", "65536", "80:8080", "http"])
def test_what_is_no_port(box: Box, port: str) -> None:
    result = box.call("true", "--publish", port)
    assert result["outcome"] == "invalid" and "65535" in result["hint"]


def test_an_op_publishes_once_it_is_trusted(ws: Workspace) -> None:
    port = free_port()
    ws.write("serve.py", SERVE_ONCE)
    run = f'["{PYTHON}", "serve.py", "127.0.0.1", "{port}"]'
    ws.manifest(f'[op.serve]\ndescription = "Serve"\nrun = {run}\npublish = [{port}]')
    denied = ws.run("run", "serve", "--json").json
    assert denied["outcome"] == "denied" and f"offer its port {port}" in str(denied)
    assert ws.run("trust", "--yes").code == 0
    assert first_line(ws.start("run", "serve")) == "up" and accepts(port)


@EITHER_LEVEL
def test_a_published_port_never_leads_to_another_calls_server(ws: Workspace) -> None:
    port = free_port()
    listen_briefly = f"import socket; socket.create_server(('127.0.0.1', {port}))"
    script = f'{PYTHON} -Sc "$0"; echo up; {AWAIT_GO}'
    assert (
        first_line(ws.start("exec", "--publish", str(port), "--", "sh", "-c", script, listen_briefly)) == "up"
    )
    assert first_line(ws.start("exec", "--", PYTHON, "-Sc", SERVE_ONCE, "127.0.0.1", str(port))) == "up"
    with pytest.raises(ConnectionError), socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"outside")
        read_all(client)
    ask = f"c = socket.create_connection(('127.0.0.1', {port})); c.send(b'in'); print(c.recv(2))"
    assert python(ws, ask)["stdout"] == "b'IN'\n"


@EITHER_LEVEL
def test_a_standing_port_goes_to_the_call_that_listens(ws: Workspace) -> None:
    port = free_port()
    assert ws.run("allow", "--publish", str(port)).code == 0
    assert first_line(ws.start("exec", "--", "sh", "-c", f"echo up; {AWAIT_GO}")) == "up"
    assert first_line(ws.start("exec", "--", PYTHON, "-Sc", SERVE_ONCE, "127.0.0.1", str(port))) == "up"
    assert not ws.run("exec", "--json", "--", "true").json.get("notes")
    assert accepts(port)


@at(NO_LISTENER)
def test_a_port_that_cannot_be_published_stops_the_call(box: Box) -> None:
    result = box.call("touch ran", "--publish", str(free_port()))
    assert result["outcome"] == "unavailable" and "published port" in str(result), result
    assert not (box.path / "ran").exists()


@at(NO_LISTENER)
def test_a_host_list_works_without_the_broker(box: Box) -> None:
    with serving() as listed, serving() as other:
        hosts = [f"127.0.0.1:{server.address[1]}" for server in (listed, other)]
        result = box.confined(f"curl -fs http://{hosts[0]}/ http://{hosts[1]}/", "--allow-host", hosts[0])
        assert (result["stdout"], result["refused_hosts"], other.visits) == ("pong", hosts[1:], 0), result
