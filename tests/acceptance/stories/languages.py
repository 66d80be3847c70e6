"""Building, testing and installing with the real tools of C, Python, Node and Go."""

from stories.projects import GO, NODE, PYTHON, C
from stories.story import Step, Story, heredoc

PIP_INSTALL = "install -q --no-index --no-build-isolation --disable-pip-version-check"

C_STORIES = (
    Story(
        "compile-and-run-at-the-top",
        C,
        Step("cc main.c sum.c && ./a.out", "sum 5"),
        Step("sed -i 's/a + b/a * b/' sum.c && cc main.c sum.c && ./a.out", "sum 6"),
        Step(
            "cc main.c 2>&1 | grep -o 'undefined reference.*'; ls a.out",
            "undefined reference",
            code=2,
            hides=1,
        ),
    ),
    Story(
        "compile-in-tmp",
        C,
        Step(
            heredoc(
                "cc -x c -o /tmp/@ID@ sum.c -", "int sum(int, int);\nint main(void) { return sum(3, 4); }"
            )
        ),
        Step("/tmp/@ID@", code=7),
        Step("cp /tmp/@ID@ app && ./app", code=7),
    ),
    Story(
        "make",
        C,
        Step("make -j2 | sort && ./app", "cc -O1", env={"CFLAGS": "-O1"}),
        Step("make", "is up to date"),
        Step("echo broken >> sum.c && make", "error", code=2),
        Step("git checkout -q sum.c && make && ./app && make clean", "sum 5"),
        needs="make",
    ),
    Story(
        "cmake-build-test-install",
        C,
        Step("cmake -S . -B build -G Ninja", "Build files have been written"),
        Step("cmake --build build -j1 && build/app", "sum 5"),
        Step("ctest --test-dir build --output-on-failure", "100% tests passed"),
        Step("cmake --install build --prefix /tmp/@ID@", "Installing"),
        Step("sed -i 's/a + b/a - b/' sum.c && cmake --build build && /tmp/@ID@/bin/app", "sum 5"),
        Step("cd build && ctest --output-on-failure", "sum -1", code=8),
        needs="cmake ninja",
    ),
    Story(
        "cmake-in-tmp-with-make",
        C,
        Step("cmake -S . -B /tmp/@ID@ | tail -1", "Build files have been written", env={"CFLAGS": "-DEXTRA"}),
        Step("make -sC /tmp/@ID@ && grep CMAKE_C_FLAGS: /tmp/@ID@/CMakeCache.txt", "=-DEXTRA"),
        Step("cd /tmp/@ID@ && ./app", "sum 5"),
        needs="cmake make",
    ),
)

PYTHON_STORIES = (
    Story(
        "pytest-from-the-top",
        PYTHON,
        Step("python3 -m pytest -q --basetemp /tmp/@ID@", "2 passed"),
        Step("sed -i 's/sum(prices)/sum(prices) * 2/' basket/__init__.py"),
        Step("pytest -qx --tb=line --basetemp /tmp/@ID@ 2>&1 | tail -5", "1 failed, 1 passed", hides=1),
        needs="pytest",
    ),
    Story(
        "python-scripts",
        PYTHON,
        Step(heredoc("cat > /tmp/@ID@.py", "import basket\nbasket.main()\nbasket.total(None)")),
        Step("python3 /tmp/@ID@.py", "TypeError", code=1, env={"PYTHONPATH": "."}),
        Step(
            heredoc(
                "python3 -",
                """
                import os, shutil, tempfile
                with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as draft:
                    draft.write(open("pyproject.toml").read().replace("1.0", "1.1"))
                os.replace(draft.name, "pyproject.toml")
                shutil.copytree("tests", "more")
                """,
            )
        ),
        Step("git status -s", " M pyproject.toml\n?? more/"),
    ),
    Story(
        "sqlite",
        PYTHON,
        Step(
            heredoc(
                "cat > visit.py",
                """
                import sqlite3
                with sqlite3.connect("app.db") as db:
                    db.executescript("pragma journal_mode = wal; create table if not exists visits (n)")
                    print("visit", db.execute("insert into visits values (1)").lastrowid)
                db.close()
                """,
            )
        ),
        Step("python3 visit.py", "visit 1"),
        Step("python3 visit.py", "visit 2"),
    ),
    Story(
        "venv-and-wheel",
        PYTHON,
        Step("python3 -c 'from setuptools import build_meta as b; b.build_wheel(\"dist\")' > /dev/null 2>&1"),
        Step("python3 -m venv --without-pip --system-site-packages .venv"),
        Step(f". .venv/bin/activate && python -m pip {PIP_INSTALL} dist/*.whl"),
        Step(". .venv/bin/activate && cd / && command -v basket && basket", ".venv/bin/basket\ntotal 6"),
        needs="python:pip python:setuptools python:wheel",
        varying="dist/*.whl */RECORD */direct_url.json",
    ),
    Story(
        "venv-in-tmp",
        PYTHON,
        Step("python3 -m venv --without-pip /tmp/@ID@"),
        Step("pwd > $(echo /tmp/@ID@/lib/*/site-packages)/basket.pth"),
        Step(
            "cd /tmp/@ID@ && bin/python -c 'import basket, sys; print(sys.prefix); basket.main()'", "total 6"
        ),
    ),
)

NODE_STORIES = (
    Story(
        "npm-scripts",
        NODE,
        Step("npm run build && cat dist/mode.txt", "production", env={"NODE_ENV": "production"}),
        Step("sed -i s/1.25/1.5/ price.js && npm test 2>&1 | tail -5", "1 failing: got 12", hides=1),
        Step("git checkout -q price.js && node test.js", "1 passing"),
        needs="npm",
    ),
    Story(
        "npm-install-a-tarball",
        NODE,
        Step("npm pack -s ./vendor/shout", "shout-2.0.0.tgz"),
        Step("npm install ./shout-2.0.0.tgz", "added 1 package"),
        Step("node_modules/.bin/shout hello && git status -s", "HELLO"),
        Step('rm -rf node_modules && npm ci && node -p \'require("shout")("again")\'', "AGAIN"),
        needs="npm",
    ),
    Story(
        "npm-install-into-the-home",
        NODE,
        Step("tar czf /tmp/@ID@.tgz -C vendor shout"),
        Step("npm install --offline --no-audit -g --prefix ~/.local /tmp/@ID@.tgz", "added 1 package"),
        Step("~/.local/bin/shout hello", "HELLO"),
        needs="npm",
    ),
    Story(
        "node-workers-and-children",
        NODE,
        Step(
            heredoc(
                "cat > work.js",
                """
                const { Worker, isMainThread, parentPort } = require("worker_threads");
                if (!isMainThread) parentPort.postMessage(require("./price").withTax(4));
                else if (process.send) new Worker(__filename).on("message", (price) => process.send(price));
                else require("child_process").fork(__filename).on("message", async (price) => {
                  await require("fs/promises").writeFile("price.txt", `price ${price}`);
                });
                """,
            )
        ),
        Step("node work.js && cat price.txt", "price 5"),
    ),
)

GO_STORIES = (
    Story(
        "go-build-and-run",
        GO,
        Step("go build && ./tally", "sum 5"),
        Step("sed -i 's/a + b/a*b/' sum/sum.go && gofmt -l -w . && go run .", "sum/sum.go\nsum 6"),
        Step("echo 'var unused int = \"\"' >> main.go; go build ./... 2>&1 | head", "cannot use", hides=2),
    ),
    Story(
        "go-test",
        GO,
        Step("go test -vet=off ./... 2>&1 | tail -5", "ok  \texample.test/tally/sum"),
        Step("go test -vet=off ./sum", "(cached)"),
        Step("sed -i 's/a + b/a - b/' sum/sum.go && go test -vet=off -run Of ./sum", "got -1", code=1),
    ),
    Story(
        "go-modules-and-install",
        GO,
        Step("mkdir -p third/dep && cd third/dep && go mod init example.test/dep", "creating new go.mod"),
        Step("echo 'package dep' > third/dep/dep.go && sed -i '2a import _ \"example.test/dep\"' main.go"),
        Step("go mod edit -replace example.test/dep=./third/dep && go mod tidy && go mod vendor", "found"),
        Step("go install . && go env GOPATH", "/go\n"),
        Step("~/go/bin/tally", "sum 5"),
    ),
)

STORIES = (*C_STORIES, *PYTHON_STORIES, *NODE_STORIES, *GO_STORIES)
