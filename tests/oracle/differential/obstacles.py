"""What may already be at a path, and other pieces that the generators for files share."""

from oracle.differential.case import FOLDER

OTHER = "daemon:daemon"
# A Latin-1 name, a backslash and a space, as words of a script.
ODD_NAMES = ["\"$(printf 'caf\\351')\"", "'back\\slash'", "'two words'"]

# Links lead here, so that a change made through one shows.
OUTSIDE = "mkdir -p outside/sub; echo kept > outside/file; echo deep > outside/sub/deep"

OBSTACLES = {
    "nothing": "",
    "file": "echo old > {path}",
    "other's file": f"echo old > {{path}}; chown {OTHER} {{path}}; chmod 640 {{path}}",
    "empty folder": "mkdir {path}",
    "folder": "mkdir -p {path}/inner; echo old > {path}/inner/file",
    "link to a file": f"ln -s {FOLDER}/outside/file {{path}}",
    "link to a folder": f"ln -s {FOLDER}/outside {{path}}",
    "dangling link": "ln -s nowhere {path}",
    "pipe": "mkfifo {path}",
    "mounted file": "echo old > mounted; touch {path}; mount --bind mounted {path}",
    "mounted folder": "mkdir {path}; mount -t tmpfs -o mode=755 none {path}; echo old > {path}/old",
}


def obstacle(kind, path):
    return OBSTACLES[kind].format(path=path)


def tree(random, path):
    """A script that makes a folder with a random choice of awkward things in it."""
    pieces = [
        "echo a > a.conf",
        "echo b > b.log; touch -d 2001-02-03 b.log",
        f"echo c > theirs; chown {OTHER} theirs; chmod 600 theirs",
        "echo d > program; chmod 6755 program",
        "mkdir empty; chmod 700 empty",
        "mkdir -p sub/deeper; echo e > sub/e.conf; echo f > sub/deeper/f",
        f"ln -s {FOLDER}/outside/file to-file",
        f"ln -s {FOLDER}/outside to-folder",
        "ln -s nowhere dangling",
        f"echo g > {random.choice(ODD_NAMES)}",
    ]
    return f"mkdir -p {path}; (cd {path}; {script(*some_of(random, pieces), 'true')})"


def script(*lines):
    return "; ".join(line for line in lines if line)


def some_of(random, items, chance=0.5):
    return [item for item in items if random.random() < chance]


def arguments(random, chance=0.35, **choices):
    """Some of the named arguments, each with one of its values."""
    return {name: random.choice(choices[name]) for name in some_of(random, choices, chance)}


def given(difference):
    """The arguments of the case's last state."""
    [listed] = list(difference.case.states.values())[-1].values()
    return {name: value for item in listed for name, value in item.items()}


def verdicts(difference):
    """Salt's result and Skosh's, for the state that ran last."""
    runs = [difference.salt, difference.skosh]
    return tuple(list(run.results.values())[-1]["result"] for run in runs)


def comment(run):
    return str(list(run.results.values())[-1]["comment"])
