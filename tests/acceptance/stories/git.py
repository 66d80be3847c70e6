"""Everyday git."""

from stories.projects import NOTES
from stories.story import Step, Story, heredoc

# Leaves `main` checked out, and `topic` with another change of the same line.
DIVERGE = Step(
    "git switch -qc topic && sed -i s/pear,12/pear,20/ stock.csv && git commit -qam 'More pears' && "
    "git switch -q main && sed -i s/pear,12/pear,2/ stock.csv && git commit -qam 'Fewer pears'"
)
THREE_COMMITS = Step('for n in 1 2 3; do echo $n > $n.txt; git add $n.txt; git commit -qm "Add $n"; done')
PUBLISH = Step(
    "git init -q --bare -b main /tmp/@ID@.git && git remote add origin /tmp/@ID@.git && "
    "git push -u origin main",
    "[new branch]",
)

STORIES = (
    Story(
        "git-commit",
        NOTES,
        Step("echo fig,1 >> stock.csv; echo new > new.txt; git status", "Untracked files"),
        Step("git add -A && git diff --cached", "+fig,1"),
        Step('git commit -m "$(' + heredoc("cat", "Add figs\n\nThey are ripe.") + '\n)"', "2 files changed"),
        Step("git commit -m again", "nothing to commit", code=1),
        Step("echo more >> new.txt && git commit -qa --amend --no-edit && git log --stat", "They are ripe."),
    ),
    Story(
        "git-history",
        NOTES,
        DIVERGE,
        Step("git log --graph --oneline --all --decorate", "(topic) More pears"),
        Step("git blame stock.csv; git show topic:stock.csv; git diff main...topic", "+pear,20"),
        Step("git status -s --ignored; git check-ignore -v .env; git shortlog -sn HEAD", "!! .env"),
    ),
    Story(
        "git-branches-and-tags",
        NOTES,
        Step("git checkout -b feature/figs && git commit -q --allow-empty -m Figs", "new branch"),
        Step("git branch -m feature/dates && git tag -a v1.0 -m One && git describe", "v1.0"),
        Step(
            "git checkout -q main && git merge feature/dates && git branch -d feature/dates", "Fast-forward"
        ),
        Step("git checkout HEAD~1", "detached HEAD"),
        Step("git switch - && git tag -d v1.0", "Deleted tag"),
    ),
    Story(
        "git-merge-conflict",
        NOTES,
        DIVERGE,
        Step("git merge topic", "CONFLICT", code=1),
        Step("git merge --abort && git merge topic > /dev/null; cat stock.csv", "<<<<<<<"),
        Step("git checkout --theirs stock.csv && git add -u && git commit --no-edit", "Merge branch 'topic'"),
    ),
    Story(
        "git-rebase-conflict",
        NOTES,
        DIVERGE,
        Step("git rebase main topic", "CONFLICT", code=1),
        Step("sed -i '/^[<=>]/d' stock.csv && git add stock.csv && git status", "all conflicts fixed"),
        Step("GIT_EDITOR=true git rebase --continue", "Successfully rebased"),
    ),
    Story(
        "git-squash",
        NOTES,
        THREE_COMMITS,
        Step("echo two > 2.txt && git commit -qa --fixup HEAD~1"),
        Step("GIT_SEQUENCE_EDITOR=: git rebase -qi --autosquash HEAD~4 && git show HEAD~1", "+two"),
        Step("git reset --soft HEAD~3 && git commit -m 'Add all'", "3 files changed"),
    ),
    Story(
        "git-stash",
        NOTES,
        Step("echo fig,1 >> stock.csv; echo draft > draft.txt; git stash -u", "Saved working directory"),
        Step("src/count.sh; git stash list", "27\nstash@{0}"),
        Step("git stash pop && src/count.sh", "\n28\n"),
    ),
    Story(
        "git-cherry-pick-and-revert",
        NOTES,
        THREE_COMMITS,
        Step("git switch -qc release HEAD~3 && git cherry-pick -x main~1", "Add 2"),
        Step("git revert --no-edit HEAD && ls", 'Revert "Add 2"'),
    ),
    Story(
        "git-reset-and-clean",
        NOTES,
        THREE_COMMITS,
        Step("mkdir out junk; touch out/a junk/b c.log; git reset --hard HEAD~2", "HEAD is now at"),
        Step("git clean -fd && git clean -fdx -e .env", "Removing out/"),
        Step("git reflog | head -2; git reset -q --hard 'HEAD@{1}'; cat 3.txt", "\n3\n"),
    ),
    Story(
        "git-move-and-remove",
        NOTES,
        Step("git mv README.md docs/index.md && git mv src tools && git rm clean.sh", "rm 'clean.sh'"),
        Step("git rm -q --cached settings.json && echo settings.json >> .git/info/exclude"),
        Step("git commit -qm Tidy && git log --follow --format=%s docs/index.md", "Tidy\nFirst"),
    ),
    Story(
        "git-push-and-pull",
        NOTES,
        PUBLISH,
        Step("cd /tmp && git clone -q @ID@.git && cd @ID@ && git rm -q clean.sh && git commit -qm Less"),
        Step(
            "git -C /tmp/@ID@ push -q && git commit -q --allow-empty -m Mine && git push", "rejected", code=1
        ),
        Step("git pull -q --rebase && git push -q && git status -sb", "## main...origin/main\n"),
        Step("git remote remove origin && git branch -avv", "Mine"),
    ),
    Story(
        "git-worktrees",
        NOTES,
        Step("git worktree add -b fix .worktrees/fix", "Preparing worktree"),
        Step("cd .worktrees/fix && echo fig,1 >> stock.csv && git commit -qam Figs"),
        Step("git worktree remove .worktrees/fix && git merge fix", "Fast-forward"),
    ),
    Story(
        "git-worktree-in-tmp",
        NOTES,
        THREE_COMMITS,
        Step("git worktree add -q --detach /tmp/@ID@ HEAD~2"),
        Step("cd /tmp/@ID@ && ls *.txt && git status -sb && git worktree list", "detached HEAD"),
        Step("git worktree remove /tmp/@ID@ && git worktree list | wc -l", "1"),
    ),
    Story(
        "git-bisect",
        NOTES,
        THREE_COMMITS,
        Step("git bisect start HEAD HEAD~3", "Bisecting"),
        Step("git bisect run test ! -e 2.txt", "is the first bad commit"),
        Step("git bisect reset", "Switched to branch 'main'"),
    ),
    Story(
        "git-patches-and-archives",
        NOTES,
        THREE_COMMITS,
        Step("git format-patch -2 -o /tmp/@ID@ && git reset -q --hard HEAD~2", "0002-Add-3.patch"),
        Step("git am /tmp/@ID@/*.patch", "Applying: Add 3"),
        Step(
            "git archive --prefix=out/ HEAD | tar x && git bundle create -q all.bundle main; ls out", "3.txt"
        ),
    ),
    Story(
        "git-housekeeping",
        NOTES,
        THREE_COMMITS,
        Step("git gc -q --prune=now && git count-objects && git fsck", "0 objects"),
        Step(
            "git config user.name Other && git commit -q --allow-empty -m Next && git log -1", "Author: Other"
        ),
    ),
    Story(
        "git-nested-repository",
        NOTES,
        Step("git init -q -b main out/new && cd out/new && touch a && git add a && git commit -qm New"),
        Step("git clone -q . out/copy && git -C out/copy log --oneline", "First"),
        Step("rm -rf out/new out/copy"),
    ),
    Story(
        "git-global-settings",
        NOTES,
        Step("git config --global alias.last 'log -1 --format=%s' && git config --global user.name Other"),
        Step("git last && git commit -q --allow-empty -m Next && git log -1 --format=%an", "First\nOther\n"),
    ),
)
