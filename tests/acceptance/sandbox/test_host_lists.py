"""Host lists, against servers that each test starts on loopback."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import ssl
import tarfile
import threading
from collections.abc import Callable, Iterator
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest

from harness import Json, Workspace

# A listed address needs no proxy, and is in `no_proxy`.
BY_PROXY = ["--noproxy", ""]
WITH_PROXY = ["env", "-u", "no_proxy", "-u", "NO_PROXY"]
BOTH_WAYS = pytest.mark.parametrize("route", [[], BY_PROXY], ids=["forwarded", "proxy"])


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        digest = hashlib.sha256(self.rfile.read(int(self.headers["Content-Length"]))).hexdigest()
        self.send_response(200)
        self.send_header("Content-Length", str(len(digest)))
        self.end_headers()
        self.wfile.write(digest.encode())

    def log_message(self, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    """Serves a folder, and counts connections."""

    request_queue_size = 512

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=str(folder)))
        self.folder = folder
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.connections = 0

    def verify_request(self, *args: Any) -> bool:
        self.connections += 1
        return True


Serve = Callable[..., Server]


pytestmark = pytest.mark.usefixtures("either_level")


@pytest.fixture
def serve(ws: Workspace) -> Iterator[Serve]:
    servers: list[Server] = []

    def start(tls: ssl.SSLContext | None = None) -> Server:
        server = Server(ws.write(ws.root / f"site{len(servers)}/page", f"page {len(servers)}").parent)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def call(ws: Workspace, host: str, *argv: str) -> Json:
    return ws.run("exec", "--json", "--allow-host", host, "--", *argv).json


@pytest.mark.smoke
@BOTH_WAYS
@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_curl_reaches_a_listed_host(ws: Workspace, serve: Serve, name: str, route: list[str]) -> None:
    host = f"{name}:{serve().server_port}"
    result = call(ws, host, "curl", "-fsS", *route, f"http://{host}/page")
    assert (result["outcome"], result["stdout"]) == ("ok", "page 0"), result
    assert "refused_hosts" not in result


def test_curl_tunnels_https(ws: Workspace, serve: Serve) -> None:
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout ../key.pem -out cert.pem"
    assert ws.command(*request.split(), "-addext", "subjectAltName=IP:127.0.0.1").code == 0
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(ws.path / "cert.pem", ws.root / "key.pem")
    server = serve(tls)
    result = call(
        ws, server.host, "curl", "-fsS", *BY_PROXY, "--cacert", "cert.pem", f"https://{server.host}/page"
    )
    assert result["stdout"] == "page 0", result


def test_git_clones(ws: Workspace, serve: Serve) -> None:
    server = serve()
    ws.write("readme", "cloned")
    ws.git_init()
    ws.git("clone", "-q", "--bare", ".", server.folder / "repo.git")
    ws.git("-C", server.folder / "repo.git", "update-server-info")
    result = call(ws, server.host, *WITH_PROXY, "git", "clone", f"{server.url}/repo.git", "copy")
    assert result["outcome"] == "ok", result
    assert (ws.path / "copy/readme").read_text() == "cloned"


def test_npm_installs(ws: Workspace, serve: Serve) -> None:
    server = serve()
    package = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(server.folder / "tiny.tgz", "w:gz") as archive:
        archive.add(ws.write(ws.root / "package.json", json.dumps(package)), "package/package.json")
    versions = {"1.0.0": package | {"dist": {"tarball": f"{server.url}/tiny.tgz"}}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    ws.write(server.folder / "tiny", json.dumps(listing))
    ws.write("package.json", "{}")
    result = call(
        ws, server.host, *WITH_PROXY, "npm", "install", "--no-audit", "--registry", server.url, "tiny"
    )
    assert result["outcome"] == "ok", result
    assert json.loads((ws.path / "node_modules/tiny/package.json").read_text()) == package


@pytest.mark.parametrize(
    "route", [[], BY_PROXY, [*BY_PROXY, "--proxytunnel"]], ids=["direct", "plain", "tunnel"]
)
def test_an_unlisted_port_is_refused_and_named(ws: Workspace, serve: Serve, route: list[str]) -> None:
    listed, other = serve(), serve()
    result = call(ws, listed.host, "curl", "-fsS", *route, f"{listed.url}/page", f"{other.url}/page")
    assert (result["outcome"], result["stdout"]) == ("failed", "page 0"), result
    assert result["refused_hosts"] == [other.host]
    assert f"--allow-host {other.host}" in result["hint"]
    assert other.connections == 0
    assert ws.command("curl", "-fsS", f"{other.url}/page").stdout == "page 1"


def test_an_unlisted_name_is_named_in_every_mode(ws: Workspace, serve: Serve) -> None:
    words = ["--allow-host", serve().host, "--", "curl", "-fsS", "https://unlisted.invalid/"]
    assert ws.run("exec", "--json", *words).json["refused_hosts"] == ["unlisted.invalid"]
    assert "--allow-host unlisted.invalid" in ws.run("exec", *words).stderr
    assert "--allow-host unlisted.invalid" in ws.run("exec", "--brief", *words).stdout


def test_an_empty_list_means_no_host(ws: Workspace, serve: Serve) -> None:
    server = serve()
    ws.manifest(f'[op.get]\ndescription = "Get"\nrun = ["curl", "-fsS", "{server.url}/page"]\nnetwork = []')
    assert (ws.run("run", "get", "--json").json["outcome"], server.connections) == ("failed", 0)


def test_large_bodies_arrive_whole_both_ways(ws: Workspace, serve: Serve) -> None:
    server = serve()
    body = os.urandom(24 << 20)
    ws.write(server.folder / "big", body)
    script = 'curl -fsS -o big "$0/big" && curl -fsS -H Expect: --data-binary @big "$0"'
    assert (
        call(ws, server.host, *WITH_PROXY, "sh", "-c", script, server.url)["stdout"]
        == hashlib.sha256(body).hexdigest()
    )


@BOTH_WAYS
def test_many_connections_at_once_are_all_served(ws: Workspace, serve: Serve, route: list[str]) -> None:
    server = serve()
    flags = ["-fsS", *route, "--parallel", "--parallel-immediate", "--parallel-max", "300"]
    result = call(ws, server.host, "curl", *flags, f"{server.url}/page?[1-400]")
    assert result["stdout"] == "page 0" * 400, result
