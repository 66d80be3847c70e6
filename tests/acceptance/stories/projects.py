"""The trees that stories start from. A file that starts with `#!` is executable."""

from stories.story import Project

NOTES = Project(
    {
        "README.md": "# Orchard\n\nCounts the fruit.\nTODO: count pears\n",
        "stock.csv": "fruit,count\napple,3\npear,12\nplum,7\napple,5\n",
        "settings.json": '{"trees": [{"kind": "apple", "age": 4}, {"kind": "pear", "age": 9}]}\n',
        "docs/picking.md": "Pick in autumn.\nTODO: ladders\n",
        "docs/winter care.md": "Prune in winter.\n",
        "src/count.sh": "#!/bin/sh\nawk -F, 'NR > 1 { sum += $2 } END { print sum }' stock.csv\n",
        "clean.sh": '#!/bin/sh\nif [ -n "$DRY_RUN" ]; then echo would remove docs; else rm -r docs; fi\n',
        ".env.example": "KEY=change-me\n",
    },
    ignored="*.log out/",
)

C = Project(
    {
        "main.c": '#include <stdio.h>\n#include "sum.h"\nint main() { printf("sum %d\\n", sum(2, 3)); }\n',
        "sum.h": "int sum(int a, int b);\n",
        "sum.c": "int sum(int a, int b) { return a + b; }\n",
        "Makefile": "CFLAGS ?= -O0\napp: main.o sum.o\n\t$(CC) -o $@ $^\nclean:\n\trm -f app *.o\n",
        "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.16)
project(app C)
add_library(sum SHARED sum.c)
set_target_properties(sum PROPERTIES VERSION 1.2 SOVERSION 1)
add_executable(app main.c)
target_link_libraries(app sum)
set_target_properties(app PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS app sum)
enable_testing()
add_test(NAME adds COMMAND app)
set_tests_properties(adds PROPERTIES PASS_REGULAR_EXPRESSION "sum 5")
""",
    },
    ignored="build/ *.o app a.out",
    needs="cc",
    varying="build/CMakeFiles/CMake*.log build/CMakeFiles/*.yaml build/Testing/* build/.ninja_*",
)

PYTHON = Project(
    {
        "pyproject.toml": """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "basket"
version = "1.0"
scripts = { basket = "basket:main" }

[tool.setuptools]
packages = ["basket"]
""",
        "basket/__init__.py": """\
def total(prices):
    return sum(prices)


def main():
    print("total", total([1, 2, 3]))
""",
        "conftest.py": "",
        "test_top.py": "import basket\n\n\ndef test_empty():\n    assert basket.total([]) == 0\n",
        "tests/test_basket.py": """\
import basket


def test_total(tmp_path):
    (tmp_path / "prices").write_text("4 5")
    assert basket.total(map(int, (tmp_path / "prices").read_text().split())) == 9
""",
    },
    ignored="__pycache__/ .venv/ build/ dist/ *.egg-info/",
    needs="python3",
    varying="*.pyc",
)

NODE = Project(
    {
        "package.json": """\
{
  "name": "shop",
  "version": "1.0.0",
  "scripts": {
    "prebuild": "rm -rf dist && mkdir dist",
    "build": "node build.js",
    "test": "node test.js"
  }
}
""",
        ".npmrc": "audit=false\nfund=false\nupdate-notifier=false\noffline=true\n",
        "price.js": "exports.withTax = (net) => net * 1.25;\n",
        "build.js": """\
const fs = require("fs");
fs.copyFileSync("price.js", "dist/price.js");
fs.writeFileSync("dist/mode.txt", `${process.env.NODE_ENV ?? "development"}\\n`);
""",
        "test.js": """\
const got = require("./price").withTax(8);
console.log(got === 10 ? "1 passing" : `1 failing: got ${got}`);
process.exitCode = got === 10 ? 0 : 1;
""",
        "server.js": """\
let visits = 0;
const server = require("http").createServer((request, response) => {
  if (request.url === "/ready") return response.end();
  response.write(`visit ${++visits} ${request.method} `);
  request.pipe(response);
});
server.listen(process.env.PORT, "127.0.0.1");
process.on("SIGTERM", () => server.close(() => console.log(`closed after ${visits}`)));
""",
        "vendor/shout/package.json": """\
{"name": "shout", "version": "2.0.0", "bin": "cli.js", "scripts": {"postinstall": "echo yes > built.txt"}}
""",
        "vendor/shout/index.js": "module.exports = (text) => text.toUpperCase();\n",
        "vendor/shout/cli.js": '#!/usr/bin/env node\nconsole.log(require(".")(process.argv[2]));\n',
    },
    ignored="node_modules/ dist/ *.log",
    needs="node",
)

GO = Project(
    {
        "go.mod": "module example.test/tally\n\ngo 1.19\n",
        "main.go": """\
package main

import "example.test/tally/sum"

func main() { println("sum", sum.Of(2, 3)) }
""",
        "sum/sum.go": "package sum\n\nfunc Of(a, b int) int { return a + b }\n",
        "sum/sum_test.go": """\
package sum

import "testing"

func TestOf(t *testing.T) {
\tif got := Of(2, 3); got != 5 {
\t\tt.Fatal("got", got)
\t}
}
""",
    },
    ignored="/tally",
    needs="go",
)
