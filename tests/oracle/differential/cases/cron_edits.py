"""The states of cron other than cron.present, and the functions."""

import shlex
from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import returned
from oracle.differential.cases.cron import OTHER_LINES, TAG
from oracle.differential.choices import arguments_of, some
from oracle.differential.compare import Difference

COUNT = 20
CALLS = [
    "cron.get_entry('root', 'other')",
    "cron.get_entry('root', cmd='special')",
    "cron.set_job('root', 5, '*', '*', 'Jan', '*', 'backup', identifier='other')",
    "cron.set_job('root', 1, 2, '*', '*', '*', 'other', True, 'Why')",
    "cron.set_special('root', '@weekly', 'special')",
    "cron.rm_job('root', 'other', minute=1)",
    "cron.rm('root', 'other', hour=9)",
    "cron.rm_special('root', 'backup', '@reboot', 'nightly')",
    "cron.set_env('root', 'MAILTO', 'ann')",
    "cron.rm_env('root', 'EMPTY')",
    f"cron.write_cron_file('bin', '{FOLDER}/tab')",
]
SOURCES = ["@daily a\n", f"{TAG}\n5 * * * * {{{{ command }}}}\n", "bad line\n"]


def case(random: Random) -> Case:
    lines = [*random.sample(OTHER_LINES, 1), TAG, *random.sample(OTHER_LINES, 6)]
    text = "".join(f"{line}\n" for line in lines)
    before = f"echo '@daily a' > tab; printf %s {shlex.quote(text)} | crontab -"
    kind = random.choice(["absent", "absent", "env_present", "env_absent", "file", "calls"])
    if kind == "calls":
        calls = ["cron.list_tab('root')", *random.sample(CALLS, 6), "cron.raw_cron('bin')"]
        return Case(returned(*calls), before, runs=("first",))
    if kind == "file":
        arguments = some(random, 0.4, user=["bin"], replace=[False])
        arguments |= {"template": "jinja", "context": {"command": "run"}}
        files = {"tab": random.choice([*SOURCES, text])}
        return Case(state("cron.file", "salt://tab", **arguments), before, files=files)
    if kind == "absent":
        name = random.choice(["other", "backup", "special", "resting"])
        arguments = some(random, 0.3, identifier=["other", "nightly"], minute=[9])
        arguments |= some(random, 0.3, special=["@daily", "@reboot"])
    else:
        name = random.choice(["MAILTO", "EMPTY", "NEW"])
        arguments = {"value": random.choice(["root", "a b=c", '""'])} if "pre" in kind else {}
    return Case(state(f"cron.{kind}", name, **arguments), before)


def _is_special_in_dry_run(difference: Difference) -> bool:
    return difference.run == "dry" and "special" in arguments_of(difference)


def _is_rewritten_for_nothing(difference: Difference) -> bool:
    return not difference.states and "already absent" in str(difference.salt.returned)


def _is_empty_and_kept(difference: Difference) -> bool:
    arguments = arguments_of(difference)
    return arguments.get("replace") is False and "user" in arguments


KNOWN = {
    "A dry run of `cron.absent` with `special`": _is_special_in_dry_run,
    "A variable or a job such as `@daily` is already absent": _is_rewritten_for_nothing,
    "`cron.file` with `replace: False`, for a user with no crontab": _is_empty_and_kept,
}
