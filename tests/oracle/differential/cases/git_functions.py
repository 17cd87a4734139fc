"""The functions of git, a few in a row, on a clone that is behind and has been edited."""

from random import Random

from oracle.differential import FOLDER, Case
from oracle.differential.calls import once, written
from oracle.repositories import COMMIT, OLD, SHOP, prepare

__all__ = ["prepare"]

COUNT = 6
APP = f"{FOLDER}/app"
BEFORE = f"""{COMMIT}git clone {OLD} app; cd app; git remote set-url origin {SHOP}
git config --add a.many x; git config --add a.many 'y z'
echo new > 'new file'; echo edited >> .gitmodules"""
CALLS = [
    written("git.add", APP, "new file"),
    written("git.branch", APP, "own", opts="--force"),
    written("git.checkout", APP, "develop"),
    written("git.checkout", APP, opts="-B other"),
    written("git.clone", f"{FOLDER}/deep", SHOP, name="copy", opts="--depth 1"),
    written("git.config_get", "a.many", cwd=APP),
    written("git.config_get", "a.many", cwd=APP, all=True),
    written("git.config_get", "a.none", cwd=APP),
    written("git.config_get_regexp", "^a", cwd=APP),
    written("git.config_set", "a.many", "w", cwd=APP, add=True),
    written("git.config_set", "b.list", multivar="1,2", cwd=APP),
    written("git.config_unset", "core.filemode", cwd=APP),
    written("git.current_branch", APP),
    written("git.describe", APP),
    written("git.diff", APP),
    written("git.diff", APP, "v1", "v2", paths="till"),
    written("git.fetch", APP, "origin", force=True),
    written("git.init", f"{FOLDER}/new.git", bare=True, shared="group"),
    written("git.is_worktree", APP),
    written("git.list_branches", APP),
    written("git.list_tags", APP),
    written("git.ls_remote", APP, opts="--tags"),
    written("git.merge", APP, "origin/develop", opts="--ff-only"),
    written("git.remote_get", APP),
    written("git.remote_refs", SHOP, heads=True),
    written("git.remote_set", APP, OLD, remote="other", push_url=SHOP),
    written("git.remotes", APP),
    written("git.reset", APP, opts="--hard"),
    written("git.rev_parse", APP, "HEAD", opts="--abbrev-ref"),
    written("git.revision", APP, short=True),
    written("git.rm", APP, "till", opts="--force"),
    written("git.status", APP),
    written("git.submodule", APP, "status"),
    written("git.tag", APP, "own", "v1"),
    written("git.version"),
    written("git.version", versioninfo=True),
]


def case(random: Random) -> Case:
    return once(random.sample(CALLS, 12), BEFORE)
