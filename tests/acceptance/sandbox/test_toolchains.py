"""Development tools find their versions, settings and downloads, and give away no credential."""

from __future__ import annotations

import io
import json
import os
import random
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import files_holding, paths_below
from sandboxes import BOTH_LEVELS, FULL, NO_LISTENER, NO_NAMESPACES, SECRET, USER, Box, at


def snapshot(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in paths_below(folder)}


def need(box: Box, program: str) -> None:
    found = shutil.which(program)
    if found is None:
        pytest.skip(f"{program} is not installed")
    box.put_on_path(Path(found).parent)


def run_op(box: Box, script: str) -> str:
    """What a declared op prints. Unlike `exec`, it has a throwaway home and a built environment."""
    run = json.dumps(["sh", "job.sh"])
    box.write("job.sh", script)
    box.manifest(f'[op.job]\ndescription = "Job"\nrun = {run}\neffect = "write"\n')
    result = box.run("run", "--json", "job").json
    assert result.get("exit_code") == 0, result
    return str(result["stdout"])


# Each has a setting that must stay, `kept`, and the secret.
SETTINGS = {
    ".npmrc": f"\ufeff//r.test/:_authToken={SECRET}\r\n; _password={SECRET}\r\n@a:registry=kept\r\n",
    ".yarnrc": f'"//r.test/:_authToken" "{SECRET}"\nregistry "https://me:{SECRET}@kept.test"\n',
    ".yarnrc.yml": f"npmScopes:\n  a:\n    npmAuthToken: >-\n      {SECRET}\n    npmRegistryServer: kept\n",
    ".bunfig.toml": f'[install]\nregistry = {{ url = "https://kept.test", token = "{SECRET}" }}\n',
    ".config/mise/config.toml": f'[env]\nDB = """\n[a]\n{SECRET}"""\n[tools]\n"npm:kept-token" = "1"\n',
    ".config/pip/pip.conf": f"[global]\nindex-url = https://me:a/{SECRET}@kept.test/simple\n",
    ".config/uv/uv.toml": f'# password = "{SECRET}"\n[[index]]\nurl = "https://kept.test/?key={SECRET}"\n',
    ".condarc": f"channels:\n  - https://kept.test/t/{SECRET}/main\n",
    ".config/go/env": f"GOPROXY=https://kept.test,https://me:{SECRET}@b|https://{SECRET}@c.test,direct\n",
    ".cargo/config.toml": f'[registries.a]\nindex = "sparse+https://kept.test/"\ntoken = "{SECRET}"\n',
    ".m2/settings.xml": f"<settings><!-- {SECRET} --><id>kept</id><password>\n{SECRET}</password></settings>",
    ".gradle/gradle.properties": f"nexus={SECRET}\\\n{SECRET}\norg.gradle.jvmargs=-Dkept\n",
    ".bundle/config": f'---\nBUNDLE_GEMS__TEST: "{SECRET}"\nBUNDLE_WITHOUT: "kept"\n',
    ".gemrc": f":rubygems_api_key: {SECRET}\ngem: --kept\n",
    ".conan2/remotes.json": f'{{"remotes": [{{"url": "https://me:{SECRET}@kept.test"}}]}}',
}
SECRETS = [
    ".cargo/credentials.toml",
    ".config/pypoetry/auth.toml",
    ".conan2/.conan.db",
    ".gem/credentials",
    ".local/share/uv/credentials/credentials.toml",
    ".m2/settings-security.xml",
]


@at(*BOTH_LEVELS)
def test_settings_arrive_without_their_credentials(box: Box) -> None:
    for name, text in (SETTINGS | dict.fromkeys(SECRETS, SECRET)).items():
        box.write(box.home / name, text)
    names = " ".join([*SETTINGS, *SECRETS])
    both_ways = f"cd ~; cat {names}; cd {box.home}; cat {names}"
    box.assert_hidden(both_ways)
    box.assert_hidden(both_ways, "--read", box.home)
    assert run_op(box, f"cd ~; grep -l kept {' '.join(SETTINGS)}").split() == list(SETTINGS)
    assert SECRET in box.output(f"cat {box.home}/.npmrc", "--read", box.home / ".npmrc")


@at(FULL)
def test_a_refused_login_names_the_file_that_was_held_back(box: Box) -> None:
    box.write(box.home / ".npmrc", f"_authToken={SECRET}\n")
    box.program(box.path / "npm", "grep -q _authToken ~/.npmrc || { echo code E401; exit 1; }")
    assert ".npmrc" in box.confined("./npm ci")["hint"]
    box.output("./npm ci", "--read", box.home / ".npmrc")


@at(FULL)
def test_no_spelling_of_a_line_gives_a_credential_away_or_loses_a_setting(box: Box) -> None:
    pick = random.Random(17).choice
    lines = []
    for number in range(300):
        key = pick(["_auth", "//r.test/:_authToken", "npmAuthIdent", "api_key", "PASSWORD", "client-secret"])
        quote, separator = pick(["", '"', "'"]), pick(["=", " = ", ": ", " "])
        start, end = pick(["", "  ", "# ", ";", "- "]), pick(["\n", "\r\n", "\n\n"])
        lines += [f"{start}{quote}{key}{quote}{separator}{quote}{SECRET}{quote}{end}", f"plain{number}=1\n"]
    box.write(box.home / ".npmrc", "".join(lines))
    shown = box.output("grep -c plain ~/.npmrc; grep -v plain ~/.npmrc | tr -d '\\n'")
    assert shown == "300\n"


@at(*BOTH_LEVELS)
def test_a_version_chosen_outside_the_workspace_is_the_one_that_runs(box: Box) -> None:
    box.path = box.home / "code/shop"
    box.path.mkdir(parents=True)
    data = box.root / "asdf"
    box.env |= {"ASDF_DATA_DIR": str(data), "ASDF_RUBY_VERSION": "3.3"}
    box.write(box.home / ".tool-versions", "python 3.12\n")
    box.write(box.home / "code/.tool-versions", "nodejs 18\n")
    box.write(box.home / "code/notes.txt", SECRET)
    box.program(data / "shims/versions", "cat ../.tool-versions ~/.tool-versions; echo $ASDF_RUBY_VERSION")
    box.put_on_path(data / "shims")
    assert run_op(box, "versions") == box.output("versions") == "nodejs 18\npython 3.12\n3.3\n"
    box.assert_hidden("cat ../notes.txt")


@at(*BOTH_LEVELS)
def test_certificates_are_shown_without_a_key_beside_them(box: Box) -> None:
    block = "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n".format
    box.write(box.home / "certs/ca.pem", block("CERTIFICATE", "office"))
    (box.home / "certs/0a1b2c3d.0").symlink_to("ca.pem")
    box.write(box.home / "certs/key.pem", block("PRIVATE KEY", SECRET))
    both = box.write(box.home / "both.pem", block("CERTIFICATE", "both") + block("EC PRIVATE KEY", SECRET))
    box.env |= {"SSL_CERT_DIR": str(box.home / "certs"), "NODE_EXTRA_CA_CERTS": str(both)}
    assert run_op(box, 'grep -hv ^- "$SSL_CERT_DIR"/*.0 "$NODE_EXTRA_CA_CERTS"').split() == ["office", "both"]
    box.assert_hidden(f"cat {both} {box.home}/certs/*")


@at(FULL, USER, NO_LISTENER)
def test_a_store_is_read_and_added_to_and_the_real_one_stays(box: Box) -> None:
    box.write("uv.lock")
    box.write(box.home / ".cache/uv/old", "outside\n")
    box.write(box.home / ".cache/other/notes", SECRET)
    before = snapshot(box.home)
    box.output("cd ~/.cache; echo inside > uv/new && echo more >> uv/old && echo own > own")
    assert run_op(box, "cd $XDG_CACHE_HOME; cat uv/old uv/new ~/.cache/own") == "outside\nmore\ninside\nown\n"
    assert snapshot(box.home) == before
    box.assert_hidden("cat ~/.cache/other/notes")
    assert box.run("clean", "cache").code == 0
    assert box.output("cat ~/.cache/uv/*") == "outside\n"


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("filled_outside", [True, False])
def test_what_an_op_downloads_lasts_unless_it_has_a_secret(box: Box, filled_outside: bool) -> None:
    box.write("package-lock.json")
    box.env["API_TOKEN"] = SECRET
    if filled_outside:
        box.write(box.home / ".npm/_cacache/old")
    before = snapshot(box.home)
    enter = "mkdir -p ~/.npm/_cacache; cd ~/.npm/_cacache"
    run_op(box, f"{enter}; echo inside > new")
    box.output(f"{enter}; echo $API_TOKEN > token && test ! -e new", "--secret", "API_TOKEN")
    assert not files_holding(box.state, SECRET)
    (box.path / "package-lock.json").unlink()
    assert run_op(box, f"{enter}; cat new") == "inside\n"
    assert snapshot(box.home) == before


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("moved", ["", "XDG_CACHE_HOME", "PLAYWRIGHT_BROWSERS_PATH"])
def test_a_browser_is_found_where_its_tool_looks(box: Box, moved: str) -> None:
    folder = box.root / "disk/ms-playwright" if moved else box.home / ".cache/ms-playwright"
    if moved:
        box.env[moved] = str(folder.parent if moved == "XDG_CACHE_HOME" else folder)
    box.program(folder / "chromium-1/chrome", "echo browser")
    script = "${PLAYWRIGHT_BROWSERS_PATH:-${XDG_CACHE_HOME:-~/.cache}/ms-playwright}/chromium-1/chrome"
    assert run_op(box, script) == box.output(script) == "browser\n"


@at(*BOTH_LEVELS)
def test_a_build_cache_is_private_and_lasts(box: Box) -> None:
    box.env["CCACHE_DIR"] = str(box.root / "ccache")
    box.write(box.root / "ccache/other-project", SECRET)
    box.output('echo built > "$CCACHE_DIR/object"')
    assert run_op(box, 'cat "$CCACHE_DIR"/*') == "built\n"
    box.assert_hidden(f"cat {box.root}/ccache/*")


@at(FULL)
def test_the_newer_default_version_wins(box: Box) -> None:
    box.write("yarn.lock")
    default = box.write(box.home / ".cache/node/corepack/lastKnownGood.json", "1\n")
    box.output(f"echo 2 > {default}")
    assert box.output(f"cat {default}") == "2\n"
    default.write_text("3\n")
    assert box.output(f"cat {default}") == "3\n"


@at(*BOTH_LEVELS)
def test_a_link_in_the_workspace_does_not_make_a_folder_a_store(box: Box) -> None:
    box.write("go.mod")
    box.write(box.home / "private/notes", SECRET)
    box.env["GOMODCACHE"] = str(box.path / "modules")
    (box.path / "modules").symlink_to(box.home / "private")
    box.assert_hidden("cat modules/notes")


@at(*BOTH_LEVELS)
def test_npm_installs_from_the_users_cache(box: Box) -> None:
    need(box, "npm")
    archive = box.root / "dep.tgz"
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(
            box.write(box.root / "dep.json", '{"name": "dep", "version": "1.0.0"}'), "package/package.json"
        )
    integrity = box.control(f"openssl sha512 -binary {archive} | base64 -w0")["stdout"]
    dep = {"version": "1.0.0", "resolved": "http://127.0.0.1:1/dep.tgz", "integrity": f"sha512-{integrity}"}
    project = {"dependencies": {"dep": "1.0.0"}}
    box.write("package.json", json.dumps(project))
    packages = {"": project, "node_modules/dep": dep}
    box.write("package-lock.json", json.dumps({"lockfileVersion": 3, "packages": packages}))
    box.write(box.home / ".npmrc", f"offline=true\naudit=false\n//127.0.0.1:1/:_authToken={SECRET}\n")
    assert box.command("npm", "cache", "add", archive).code == 0
    before = snapshot(box.home)
    # The basic level cannot layer a store, so there it is filled from inside.
    fill = f"npm cache add {shutil.copy(archive, box.path)} && " if box.basic else ""
    run_op(box, fill + "npm ci")
    assert (box.path / "node_modules/dep/package.json").exists() and snapshot(box.home) == before


@at(FULL, NO_NAMESPACES)
def test_go_runs_through_a_link_and_uses_the_users_modules(box: Box) -> None:
    need(box, "go")
    real = Path(os.path.realpath(shutil.which("go") or ""))
    (box.home / "bin").mkdir()
    (box.home / "bin/go").symlink_to(real)
    box.env["PATH"] = f"{box.home}/bin:/usr/bin:/bin"
    module = "module dep.test/a\n"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as entries:
        entries.writestr("dep.test/a@v1.0.0/go.mod", module)
        entries.writestr("dep.test/a@v1.0.0/a.go", "package a\n")
    proxy = box.root / "proxy"
    box.write(proxy / "dep.test/a/@v/v1.0.0.zip", archive.getvalue())
    box.write(proxy / "dep.test/a/@v/v1.0.0.mod", module)
    box.write(proxy / "dep.test/a/@v/v1.0.0.info", '{"Version":"v1.0.0"}')
    settings = f"GOPROXY=file://{proxy}\nGOSUMDB=off\nGOFLAGS=-modcacherw\nGOMODCACHE={box.home}/modules\n"
    box.write(box.home / ".config/go/env", settings)
    box.write("go.mod", "module shop\ngo 1.19\nrequire dep.test/a v1.0.0\n")
    box.write("main.go", 'package main\nimport _ "dep.test/a"\n')
    assert box.command("go", "mod", "tidy").code == 0
    before = snapshot(box.home / "modules")
    assert run_op(box, "go list -deps . | grep dep.test; go env GOSUMDB") == "dep.test/a\noff\n"
    assert snapshot(box.home / "modules") == before
