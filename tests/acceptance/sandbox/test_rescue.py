"""Files that a command moves into its throwaway home or temporary folder are not lost with them."""

import os
from pathlib import Path

import pytest

from sandboxes import BOTH_LEVELS, NO_NAMESPACES, SECRET, Box, at


def write_old_file(box: Box) -> None:
    os.utime(box.write("notes/only.txt", "the only copy"), (1e9, 1e9))


@at(*BOTH_LEVELS)
@pytest.mark.parametrize(
    ("script", "saved"),
    [
        ("mv notes/only.txt ~/Downloads", "Downloads"),
        ("mv notes/only.txt ~/.only", ".only"),
        ("mkdir ~/backup && cp notes/only.txt ~/backup && rm notes/only.txt", "backup/only.txt"),
        ("mv notes/only.txt ~/.config/", ".config/only.txt"),
        ("mv notes/only.txt $TMPDIR", "only.txt"),
        ("mkdir ~/d && mkfifo ~/d/a ~/d/z && mv notes/only.txt ~/d && mkfifo ~/d/b", "d/only.txt"),
        ("mkdir $TMPDIR/aside && mv notes/only.txt $TMPDIR/aside && false", "aside/only.txt"),
    ],
)
def test_a_moved_file_is_saved(box: Box, script: str, saved: str) -> None:
    write_old_file(box)
    box.write(box.home / ".config/git/ignore", "*.log\n")
    [note] = box.confined(script)["notes"]
    assert not (box.path / "notes/only.txt").exists()
    assert (Path(note.split("saved in ")[1]) / saved).read_text() == "the only copy"


@at(*BOTH_LEVELS)
def test_what_tools_leave_is_thrown_away_in_silence(box: Box) -> None:
    box.write(box.home / ".gitconfig", "[user]\nname = Tester\n")
    result = box.confined("mktemp && mkdir -p ~/.npm/logs ~/go/pkg && cp -p /etc/passwd ~/.npm/logs")
    assert result["exit_code"] == 0 and "notes" not in result


def test_what_a_command_with_secrets_leaves_is_not_stored(box: Box) -> None:
    box.env["API_TOKEN"] = SECRET
    assert box.confined("echo $API_TOKEN > ~/token", "--secret", "API_TOKEN")["exit_code"] == 0
    assert not [
        file for file in box.state.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ]


@at(*BOTH_LEVELS)
def test_no_more_is_saved_than_the_temporary_space_allows(box: Box) -> None:
    [note] = box.confined("truncate -s 50M ~/disk.img; echo > ~/small", "--max-temp", "1MiB")["notes"]
    assert "not all of that could be saved" in note
    assert [file.name for file in box.state.glob("*/*/rescued/*/home/*")] == ["small"]


@at(NO_NAMESPACES)
def test_a_link_in_place_of_the_temporary_folder_is_not_followed(box: Box) -> None:
    os.utime(box.write(box.root / "outside/private.txt", SECRET), (1e9, 1e9))
    result = box.confined(f"rmdir $TMPDIR && ln -s {box.root}/outside $TMPDIR")
    assert result["exit_code"] == 0 and "notes" not in result
