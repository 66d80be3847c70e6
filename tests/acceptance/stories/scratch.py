"""Files that one call leaves in /tmp or the home for the next."""

from stories.projects import NOTES
from stories.story import Step, Story, heredoc

STORIES = (
    Story(
        "backup-in-tmp",
        NOTES,
        Step("cp stock.csv /tmp/@ID@.bak && echo broken > stock.csv"),
        Step("diff /tmp/@ID@.bak stock.csv", "> broken", code=1),
        Step("mv /tmp/@ID@.bak stock.csv && git status -s && ls /tmp/@ID@.bak", "cannot access", code=2),
    ),
    Story(
        "folder-aside-in-tmp",
        NOTES,
        Step("mv src /tmp/@ID@ && git status -s", " D src/count.sh"),
        Step("/tmp/@ID@/count.sh && mv /tmp/@ID@ src && git status -s", "27\n"),
    ),
    Story(
        "log-in-tmp",
        NOTES,
        Step("{ seq 500; ls nothing; } > /tmp/@ID@.log 2>&1", code=2),
        Step("echo end | tee -a /tmp/@ID@.log", "end"),
        Step("grep -n nothing /tmp/@ID@.log; tail -1 /tmp/@ID@.log; rm /tmp/@ID@.log", "501:ls"),
    ),
    Story(
        "script-in-tmp",
        NOTES,
        Step(heredoc("cat > /tmp/@ID@.sh", '#!/bin/sh\necho "$0 in $PWD"\nwc -l "$1" > lines.txt')),
        Step("chmod +x /tmp/@ID@.sh && /tmp/@ID@.sh stock.csv", ".sh in /"),
        Step("sed -i s/-l/-c/ /tmp/@ID@.sh && bash /tmp/@ID@.sh stock.csv && cat lines.txt", "43 stock.csv"),
    ),
    Story(
        "work-in-tmp",
        NOTES,
        Step("mkdir -p /tmp/@ID@/deep && cp -a src stock.csv /tmp/@ID@/deep"),
        Step("cd /tmp/@ID@/deep && pwd && /bin/pwd && realpath ../deep/src && ./src/count.sh", "27"),
        Step("cd /tmp && mv @ID@/deep @ID@/moved && find @ID@ | sort", "moved/src/count.sh"),
        Step("rm -rf /tmp/@ID@ && test ! -e /tmp/@ID@"),
    ),
    Story(
        "mktemp",
        NOTES,
        Step('d=$(mktemp -d /tmp/@ID@.XXXXXX) && cp README.md "$d" && ln -s "$d" link'),
        Step("head -1 link/README.md && stat -Lc %a link", "# Orchard\n700\n"),
        Step('echo added > link/new && cat /tmp/@ID@.*/new && rm -r "$(readlink link)" link', "added"),
    ),
    Story(
        "link-from-tmp",
        NOTES,
        Step('ln -s "$PWD" /tmp/@ID@'),
        Step("echo fig,1 >> /tmp/@ID@/stock.csv && cd /tmp/@ID@ && git status -s", " M stock.csv"),
    ),
    Story(
        "notes-in-home",
        NOTES,
        Step(
            "echo first > ~/notes.txt && mkdir -p ~/scratch ~/.config/orchard && cp -r docs ~/scratch",
            strands="~/notes.txt, ~/scratch",
        ),
        Step("echo second >> ~/notes.txt && echo colour=no > ~/.config/orchard/settings"),
        Step(
            "cd && pwd && cat notes.txt .config/orchard/settings && ls scratch/docs", "first\nsecond\ncolour"
        ),
        Step("mv ~/notes.txt . && rm -r ~/scratch"),
    ),
    Story(
        "tool-in-home",
        NOTES,
        Step("install -D src/count.sh ~/.local/bin/count-fruit"),
        Step("echo 'export PATH=$HOME/.local/bin:$PATH' >> ~/.profile"),
        Step(". ~/.profile && command -v count-fruit && count-fruit", "count-fruit\n27\n"),
    ),
    Story(
        "cache-in-home",
        NOTES,
        Step("mkdir -p ~/.cache/orchard && src/count.sh > ~/.cache/orchard/count"),
        Step("cat ~/.cache/orchard/count && mv ~/.cache/orchard ~/kept", "27", strands="~/kept"),
        Step("cat ~/kept/count && rm -rf ~/.cache/*", "27"),
    ),
)
