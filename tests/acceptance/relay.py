"""A loopback relay that adds the bearer token, for a client that cannot send one."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from http_client import Server


def requests_in(stream: BinaryIO, token: str, renamed: Mapping[bytes, bytes]) -> Iterator[bytes]:
    while first := stream.readline():
        lines, body = [], b""
        while (line := stream.readline()).strip():
            lines.append(line)
        for length in [line for line in lines if line.lower().startswith(b"content-length:")]:
            lines.remove(length)
            body = stream.read(int(length.split(b":")[1]))
        head = b"".join([first, *lines])
        for old, new in renamed.items():
            head, body = head.replace(old, new), body.replace(old, new)
        yield head + f"Authorization: Bearer {token}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def copy_answers(upstream: socket.socket, client: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := upstream.recv(65536):
            client.sendall(data)
        client.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def relay_to(server: Server, renamed: Mapping[bytes, bytes]) -> Iterator[str]:
    """Gives the URL to use. Answers pass untouched; in requests, `renamed` replaces the names of tools."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            upstream = server.connect()
            threading.Thread(target=copy_answers, args=(upstream, self.connection), daemon=True).start()
            with contextlib.suppress(OSError):
                for request in requests_in(self.rfile, server.token, renamed):
                    upstream.sendall(request)
                upstream.shutdown(socket.SHUT_WR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}/mcp"
        finally:
            relay.shutdown()
