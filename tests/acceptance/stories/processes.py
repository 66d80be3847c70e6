"""Servers, sockets, terminals and processes that work together."""

from stories.projects import NODE, NOTES, PYTHON
from stories.story import Step, Story, background, heredoc, until

URL = "http://127.0.0.1:@PORT@"

# The brackets keep the pattern from matching the shell that holds it.
SERVER = "'[s]erver-@ID@'"
SERVER_GONE = until(f"! pgrep -f {SERVER}")

ECHO_SERVER = """
    import socket, sys
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(sys.argv[1])
        listener.listen()
        open("listening", "w").close()
        visitor = listener.accept()[0]
        visitor.sendall(visitor.recv(99).upper())
"""
ECHO_CLIENT = """
    import socket, sys
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(sys.argv[1])
        server.sendall(b"hello")
        print(server.recv(99).decode())
"""


def socket_within_one_call(name: str, path: str) -> Story:
    return Story(
        name,
        PYTHON,
        Step(heredoc("cat > server.py", ECHO_SERVER)),
        Step(heredoc("cat > client.py", ECHO_CLIENT)),
        Step(
            f"python3 server.py {path} @ID@ &\n"
            f"{until('test -e listening').script}; python3 client.py {path} && wait && rm {path}",
            "HELLO",
        ),
    )


def named_socket(name: str, path: str) -> Story:
    return Story(
        name,
        PYTHON,
        background(heredoc(f"python3 - {path} @ID@", ECHO_SERVER)),
        until("test -e listening"),
        Step(heredoc(f"python3 - {path}", ECHO_CLIENT), "HELLO"),
        Step(f"stat -c %F {path} && rm {path}", "socket"),
    )


STORIES = (
    Story(
        "file-server-and-pkill",
        PYTHON,
        Step("mkdir /tmp/server-@ID@ && echo one > /tmp/server-@ID@/page"),
        background("python3 -m http.server @PORT@ --bind 127.0.0.1 --directory /tmp/server-@ID@"),
        until(f"curl -s {URL}"),
        Step(
            f"echo two >> /tmp/server-@ID@/page; curl -s {URL}/page -o got.txt && cat got.txt", "one\ntwo\n"
        ),
        Step("curl -fsS http://localhost:@PORT@/missing", "404", code=22),
        Step(f"pgrep -fc {SERVER} && pkill -f {SERVER}", "1\n"),
        SERVER_GONE,
        Step(f"curl -s {URL}", code=7),
        needs="curl pgrep pkill",
    ),
    Story(
        "node-server-and-kill",
        NODE,
        background("echo $$ > /tmp/@ID@.pid; PORT=@PORT@ exec node server.js server-@ID@ > server.log"),
        until(f"curl -s {URL}/ready"),
        Step(f"curl -s {URL}; curl -s -d '{{\"id\": 1}}' {URL}", 'visit 2 POST {"id": 1}'),
        Step(
            f"pgrep -f {SERVER} | cmp - /tmp/@ID@.pid && ps -o args= -p $(cat /tmp/@ID@.pid)",
            "node server.js",
        ),
        Step("kill $(cat /tmp/@ID@.pid)"),
        SERVER_GONE,
        Step("cat server.log", "closed after 2"),
        needs="curl pgrep ps",
    ),
    Story(
        "port-in-use-and-restart",
        NODE,
        background("PORT=@PORT@ node server.js server-@ID@"),
        until(f"curl -s {URL}/ready"),
        Step("PORT=@PORT@ node server.js @ID@ 2>&1 | grep -m1 -o EADDRINUSE", "EADDRINUSE", hides=1),
        Step(f"ss -Hltn 'sport = @PORT@' | grep -o ' 127[.]'; pkill -9 -f {SERVER}", "127."),
        until("ss -Hltn 'sport = @PORT@' | wc -l | grep -x 0"),
        background("sed -i 's/`visit/`call/' server.js && PORT=@PORT@ node server.js server-@ID@"),
        until(f"curl -s {URL}/ready"),
        Step(f"curl -s {URL} && kill $(pgrep -f {SERVER})", "call 1 GET"),
        SERVER_GONE,
        needs="curl pgrep pkill ss",
    ),
    Story(
        "server-within-one-call",
        NODE,
        Step(
            "PORT=@PORT@ node server.js @ID@ > server.log &\n"
            f"{until(f'curl -s {URL}/ready').script}; curl -s {URL}; kill $!; wait $!",
            "visit 1 GET",
        ),
        Step("cat server.log", "closed after 1"),
        needs="curl",
    ),
    Story(
        "watcher",
        NOTES,
        background("exec -a server-@ID@ tail -v -n 0 -f stock.csv > seen.log"),
        until("grep stock.csv seen.log"),
        Step("echo fig,1 >> stock.csv"),
        until("grep fig seen.log"),
        Step(f"pkill -f {SERVER}"),
        needs="pkill",
    ),
    Story(
        "reload-by-signal",
        NOTES,
        background("trap 'src/count.sh > sum.txt' HUP; echo $$ > /tmp/@ID@; while sleep 0.02; do :; done"),
        until("test -s /tmp/@ID@"),
        Step("echo fig,1 >> stock.csv && kill -0 $(< /tmp/@ID@) && kill -HUP $(< /tmp/@ID@)"),
        until("test -s sum.txt"),
        Step("cat sum.txt && kill $(< /tmp/@ID@)", "28"),
    ),
    Story(
        "fifo-and-lock",
        NOTES,
        Step("mkfifo queue"),
        background("exec 9> /tmp/@ID@.lock; flock 9; touch locked; tr a-z A-Z < queue > got.txt"),
        until("test -e locked"),
        Step("flock -n /tmp/@ID@.lock true", code=1),
        Step("echo hello > queue; flock /tmp/@ID@.lock cat got.txt", "HELLO"),
        needs="flock",
    ),
    Story(
        "parallel-commands",
        NOTES,
        Step("mkdir out && seq 24 | xargs -P 8 -I{} sh -c 'mkdir -p out/a/b && echo {} > out/a/b/{}'"),
        Step("for n in 1 2 3 4; do echo $n >> all.txt & done; wait; sort -o all.txt all.txt"),
        Step("cat all.txt out/a/b/* | wc -l", "28"),
    ),
    socket_within_one_call("own-socket-in-the-workspace", "app.sock"),
    socket_within_one_call("own-socket-in-tmp", "/tmp/@ID@.sock"),
    named_socket("socket-in-the-workspace", "app.sock"),
    named_socket("socket-in-tmp", "/tmp/@ID@.sock"),
    Story(
        "multiprocessing",
        PYTHON,
        Step(
            heredoc(
                "cat > work.py",
                """
                import multiprocessing, sys
                import basket
                if __name__ == "__main__":
                    context = multiprocessing.get_context(sys.argv[1])
                    with context.Manager() as manager, context.Pool(2) as pool:
                        totals = manager.list(pool.map(basket.total, [[1, 2], [3, 4]]))
                        print(list(totals), context.Value("i", 5).value)
                """,
            )
        ),
        Step("python3 work.py fork", "[3, 7] 5"),
        Step("python3 work.py forkserver", "[3, 7] 5"),
    ),
    Story(
        "terminal-by-script",
        NOTES,
        Step("test -t 0 || test -t 1 || tty", "not a tty", code=1),
        Step("script -qec 'test -t 1 && stty cols 50 rows 9 && stty size; exit 3' /dev/null", "9 50", code=3),
        Step("script -qec 'echo asked > /dev/tty; ls docs' /dev/null", "asked\r\n"),
        needs="script",
    ),
    Story(
        "terminal-by-python",
        PYTHON,
        Step(heredoc("cat > ask.sh", 'read -r -p "Name? " name < /dev/tty; echo "$name" > answer.txt')),
        Step(
            heredoc(
                "python3 -",
                """
                import os, pty
                child, terminal = pty.fork()
                if child == 0:
                    os.execlp("bash", "bash", "ask.sh")
                print(os.read(terminal, 99))
                os.write(terminal, b"Ada\\n")
                print(os.waitpid(child, 0)[1])
                """,
            ),
            "Name? ",
        ),
        Step("cat answer.txt", "Ada"),
    ),
)
