"""Gives a machine some git repositories."""

from pathlib import Path

from oracle.differential.case import shell

FOLDER = Path("/srv/git")
# `OLD` is what `SHOP` was before it gained commits and tags, lost a tag, and had a branch rewritten.
OLD, SHOP, EMPTY = (f"file://{FOLDER}/{name}.git" for name in ["old", "shop", "empty"])
# A commit's hash is then the same on every machine.
COMMIT = """export GIT_AUTHOR_DATE='2024-01-01 00:00Z' GIT_COMMITTER_DATE='2024-01-01 00:00Z'
commit() { echo "$2" > $1; git add .; git commit -qm "$2"; }
"""


def prepare() -> None:
    if FOLDER.exists():
        return
    FOLDER.mkdir(parents=True)
    shell(
        f"""{COMMIT}
        for it in user.name=Till user.email=till@localhost init.defaultBranch=master \\
            protocol.file.allow=always 'safe.directory=*'
        do git config --system "${{it%=*}}" "${{it#*=}}"; done
        git init --bare empty.git
        git init part; (cd part; commit part 1)
        git init work; cd work
        commit till 1; git tag v1; git tag gone; git tag moved
        git submodule add file://{FOLDER}/part; commit till 2; git tag -am Second v2
        git checkout -b rewritten; commit rewritten 1
        git checkout -b develop master; commit develop 1
        git checkout master; git clone --bare . ../old.git
        commit till 3; git tag v3; git tag -d gone
        git checkout -B rewritten v2; commit rewritten 2
        git checkout develop; commit develop 2
        git checkout master; git clone --bare . ../shop.git""",
        FOLDER,
    )
