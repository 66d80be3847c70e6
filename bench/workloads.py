"""Files for the comparisons that compile, unpack or search."""

from setting import Setting

ARCHIVED_FILES = 25_000
SOURCE_FILES = 40


def write_sources(setting: Setting) -> None:
    (setting.workspace / ".gitignore").write_text("*.o\n/program\nnode_modules\n")
    for number in range(SOURCE_FILES):
        body = "".join(
            f'void f{number}_{n}(int x) {{ while (x--) printf("%d", x * {n}); }}\n' for n in range(60)
        )
        main = "int main(void) { return 0; }\n" if number == 0 else ""
        (setting.workspace / f"unit{number}.c").write_text(f"#include <stdio.h>\n{body}{main}")
    objects = " ".join(f"unit{number}.o" for number in range(SOURCE_FILES))
    (setting.workspace / "Makefile").write_text(f"CFLAGS = -O2 -g\nprogram: {objects}\n\t$(CC) -o $@ $^\n")


def write_tree(setting: Setting, files: int = ARCHIVED_FILES) -> None:
    for number in range(files):
        file = setting.workspace / f"tree/part{number // 500}/folder{number // 20}/file{number}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"line {number}\n" * 500)
