"""The .deb and the tarball, unpacked outside the checkout. Nothing is installed on this machine."""

from __future__ import annotations

import os
import re
from pathlib import Path

import pytest
from harness import OPKIT, REPO, Workspace, succeed
from sandboxes import USER, Box, at

# Their code is not in the programs: one is a shared library, one makes tables at build time, one is unused.
NOT_LINKED_IN = {"libcurl4-openssl-dev", "libseccomp-dev"}


def make_package(box: Box, generator: str, pattern: str) -> Path:
    config = OPKIT.parents[1] / "CPackConfig.cmake"
    succeed(box, "cpack", "--config", config, "-G", generator, "-B", box.root / "made")
    [package] = (box.root / "made").glob(pattern)
    return package


def check_programs(box: Box, prefix: Path) -> None:
    box.env["PATH"] = f"{prefix}/bin:{box.env['PATH']}"
    box.copy_example("venues")
    assert box.command("id", "-u").stdout != "0\n"
    result = box.command("opkit", "run", "search", "vegan", "--json").json
    assert (result["outcome"], result["sandbox"]) == ("ok", "full") and "Albanach" in result["stdout"]
    assert box.command("opkit", "test").code == 0
    assert box.command("opkit-agent", "--version").stdout == box.run("--version").stdout

    man = box.command("man", "--warnings=w", "opkit")
    assert (man.code, man.stderr) == (0, "") and "opkit run [FLAGS]" in man.stdout
    data = {"XDG_DATA_DIRS": f"{prefix}/share"}
    bash = "source /usr/share/bash-completion/bash_completion; __load_completion opkit; complete -p opkit"
    assert "_opkit" in box.command("bash", "-c", bash, env=data).stdout
    assert box.command("fish", "-c", "complete -C 'opkit run se'", env=data).stdout.startswith("search\t")


def check_zsh_finds_it(box: Box, folder: Path) -> None:
    script = "fpath+=$0; autoload compinit; compinit -u -D; print $_comps[opkit]"
    assert box.command("zsh", "-fc", script, folder).stdout == "_opkit\n"


def check_notices(notices: str) -> None:
    built_with = re.findall(r"^build +(\S+-dev)\b", (REPO / "scripts/packages.txt").read_text(), re.MULTILINE)
    for package in {*built_with, "libc6-dev"} - NOT_LINKED_IN:
        assert f"\n{package} (source: " in notices, "add its library to cmake/Packaging.cmake"
        assert Path(f"/usr/share/doc/{package}/copyright").read_text() in notices
    assert "GCC RUNTIME LIBRARY EXCEPTION" in notices
    assert Path("/usr/share/common-licenses/LGPL-2.1").read_text() in notices


@pytest.mark.release
@at(USER)
def test_the_deb(box: Box) -> None:
    package = make_package(box, "DEB", "opkit_*.deb")
    depends = succeed(box, "dpkg-deb", "--field", package, "Depends")
    assert "libcurl4" in depends and "libc6" in depends
    for entry in succeed(box, "dpkg-deb", "--contents", package).splitlines():
        assert re.match(r"[d-]rw[x-]r-[x-]r-[x-] root/root .* \./usr/", entry), entry
    succeed(box, "dpkg-deb", "--control", package, "control")
    assert all(os.access(box.path / "control" / name, os.X_OK) for name in ("postinst", "prerm"))
    succeed(box, "dpkg-deb", "-x", package, box.root / "unpacked")
    prefix = box.root / "unpacked/usr"
    check_programs(box, prefix)
    check_zsh_finds_it(box, prefix / "share/zsh/vendor-completions")
    check_notices((prefix / "share/doc/opkit/copyright").read_text())
    assert '"stands_for"' in (prefix / "share/opkit/manifest.schema.json").read_text()
    assert "userns," in (prefix / "share/opkit/apparmor-profile").read_text()


@pytest.mark.release
@at(USER)
def test_the_tarball_and_its_relinking_command(box: Box) -> None:
    succeed(box, "tar", "-xf", make_package(box, "TGZ", "opkit-*.tar.gz"), "-C", box.root)
    [prefix] = box.root.glob("opkit-*")
    check_programs(box, prefix)
    check_zsh_finds_it(box, prefix / "share/zsh/site-functions")
    notices = (prefix / "share/doc/opkit/NOTICES.txt").read_text()
    check_notices(notices)

    [relink] = re.findall(r"^  (g\+\+ -static-pie .*)", notices, re.MULTILINE)
    succeed(box, *relink.split(), cwd=prefix / "lib")
    assert "Albanach" in box.command(prefix / "lib/opkit-relinked", "run", "search", "vegan").stdout


def test_notices_fail_for_a_library_of_no_package(ws: Workspace) -> None:
    run = ws.command(REPO / "packaging/notices", "g++", ws.write("libown.a"))
    assert run.code != 0 and "libown.a" in run.stderr


def test_the_profile_is_linked_only_where_apparmor_knows_its_abi(ws: Workspace) -> None:
    def script(name: str, action: str) -> None:
        run = ws.command(REPO / "packaging/debian" / name, action, env={"DPKG_ROOT": str(ws.path)})
        assert (run.code, run.stderr) == (0, "")

    link = ws.path / "etc/apparmor.d/opkit-package"
    ws.write("etc/apparmor.d/abi/3.0")
    script("postinst", "configure")
    assert not link.is_symlink()
    script("prerm", "remove")

    ws.write("etc/apparmor.d/abi/4.0")
    for _ in range(2):
        script("postinst", "configure")
        script("prerm", "upgrade")
        assert link.readlink() == Path("/usr/share/opkit/apparmor-profile")
    script("prerm", "remove")
    assert not link.is_symlink()

    link.write_text("the administrator's own")
    script("postinst", "configure")
    script("prerm", "remove")
    assert link.read_text() == "the administrator's own"
