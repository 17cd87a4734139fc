"""cmd.run, cmd.script and their waiting forms. Each command writes down what it was given."""

import sys
from pathlib import Path

from oracle.differential import FOLDER, Case, state

COUNT = 70

PYTHONS_FOLDERS = sorted({it for top in [sys.prefix, sys.base_prefix] for it in Path(top).parents})
OUT = f"{FOLDER}/out/seen"
# Salt reads a user's environment with its own Python, which that user must be able to reach.
BEFORE = f"""
for folder in {" ".join(map(str, PYTHONS_FOLDERS))}; do chmod o+rx $folder; done
mkdir -m 777 out 'work here'; mkdir bin
useradd -m -G games -s /usr/sbin/nologin ann
echo 'echo Welcome; export A=profile FROM_PROFILE=1 PATH=$HOME/bin:$PATH' > /home/ann/.profile
"""
REPORT = (
    'printf "%s|" "$@" "${A-unset}" "${B-unset}" "$FROM_PROFILE" "$LC_TIME" "$PWD" "$(umask)" '
    '"$(id)" "${BASH_VERSION:+bash}" "$(cat)"'
)
# These two are compared only for another user, since each product has its own.
LOGIN = ' "$HOME" "$USER" "$LOGNAME" "$SHELL" "$PATH" "$MAIL"'

ARGUMENTS = [
    {"env": {"A": 1, "B": True}},
    {"env": [{"A": "x y $B"}, {"B": None}, {"A": 1.5}]},
    {"env": ["A", {"LC_TIME": "POSIX"}, {"HOME": "/case"}]},
    {"env": [{"A": ["x", 1]}]},
    {"env": "A=1"},
    {"env": ["A=1"]},
    {"cwd": f"{FOLDER}/work here"},
    {"cwd": f"{FOLDER}/absent"},
    {"runas": "ann"},
    {"runas": "ann", "password": "unused", "prepend_path": f"{FOLDER}/bin"},
    {"runas": "daemon"},
    {"runas": "absent"},
    {"umask": 27},
    {"umask": "0077"},
    {"shell": "/bin/bash"},
    {"shell": "/bin/absent"},
    {"stdin": "one\\ntwo\n"},
    {"stdin": "one\\ntwo", "stdin_raw_newlines": True},
    {"stdin": 5},
    {"timeout": 60},
    {"hide_output": True},
    {"output_loglevel": "quiet"},
    {"clean_env": True, "env": {"PATH": "/usr/bin:/bin"}},
    {"reset_system_locale": False, "env": {"LC_TIME": "POSIX"}},
    {"creates": OUT},
]
SCRIPT_ARGUMENTS = [
    "one 'two three' $HOME",
    'a\\ b "c \\"d\\" \\e" * ~ ; | > `id` #x',
    "''",
    "it's",
    ["$(id)", "a b", ""],
    None,
]
# The end of a command, with the arguments that judge it.
ENDINGS = [
    ("exit 3", {}),
    ("exit 3", {"success_retcodes": [2, 3]}),
    ("exit 3", {"success_retcodes": "2, 3"}),
    ("exit 0", {"success_retcodes": 3}),
    ("exit 3", {"ignore_retcode": True}),
    ("echo all fine; exit 3", {"success_stdout": "no, fine"}),
    ("echo odd >&2; exit 3", {"success_stderr": ["odd"]}),
    ("echo odd >&2; exit 3", {"success_stdout": ["odd"]}),
    ("true", {"stateful": True}),
    ("echo before; echo \"changed=YES comment='it is'\"", {"stateful": True}),
    ("echo changed=no; exit 1", {"stateful": True}),
    ("echo changed=maybe", {"stateful": True}),
    ("echo not pairs", {"stateful": True}),
    ("echo '{\"changed\": true}'", {"stateful": True}),
    ("echo '{\"changed\": 0}'", {"stateful": True}),
    ("echo 5", {"stateful": True}),
    ("echo changed=1", {"stateful": [{"test_name": "echo changed=1"}]}),
    ("echo changed=1", {"stateful": [{"test_name": "echo changed=0"}]}),
    ("echo changed=1", {"stateful": {"test_name": f"touch {FOLDER}/tested"}}),
]


def case(random):
    function = random.choice(["run", "run", "script", "script", "wait", "wait_script"])
    ending, arguments = random.choice(ENDINGS) if random.random() < 0.5 else ("true", {})
    arguments = dict(arguments)
    for chosen in random.sample(ARGUMENTS, random.randrange(4)):
        arguments |= chosen
    # Salt leaves the script of a watch to root, so that no other user can run it.
    if function == "wait_script":
        arguments.pop("runas", None)
    command = f"{REPORT}{LOGIN * ('runas' in arguments)} >> {OUT}; {ending}"
    name, files = command, {}
    if function.endswith("script"):
        name = random.choice(["script", "script from the name", "salt://run.sh"])
        files = {"run.sh": f'#!/bin/sh\ndirname "$0" >> {OUT}\n{command}\n'}
        arguments |= {"source": "salt://run.sh", "args": random.choice(SCRIPT_ARGUMENTS)}
    states = {}
    if function.startswith("wait"):
        watched = random.choice(["with", "with", "without"])
        states = state(f"test.succeed_{watched}_changes", "watched", "watched")
        arguments |= {"watch": [{"test": "watched"}]}
    before = BEFORE if arguments.get("runas") == "ann" else BEFORE.split("useradd")[0]
    return Case(states | state(f"cmd.{function}", name, **arguments), before=before, files=files)
