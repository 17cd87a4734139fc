"""cron.present against crontabs that were edited by hand."""

import shlex

from oracle.differential import Case, state
from oracle.differential.choices import arguments_of, some

COUNT = 40
TAG = "# Lines below here are managed by Salt, do not edit"
COMMANDS = ["backup", "backup", " backup ", "date +\\%F % input", "A=1 run  it"]
OTHER_LINES = [
    "",
    "# A note",
    "##A tight note",
    "MAILTO=root",
    'EMPTY=""',
    "1 2 * * * other",
    "1  2   * * *   aligned",
    "@daily   special",
    "#DISABLED#3 * * * * resting",
    "# SALT_CRON_IDENTIFIER:other\n4 * * * * backup",
    "# Why SALT_CRON_IDENTIFIER:nightly\n@reboot backup",
]
HEADINGS = ["", "# SALT_CRON_IDENTIFIER:{}\n", "# Old\n# note SALT_CRON_IDENTIFIER:{}\n", "# Old\n"]
TIMES = ["* * * * *", "5 * * * *", "5 3 * * mon", "#DISABLED#5 * * * *", "@daily", "5  * * * *"]


def case(random):
    command = random.choice(COMMANDS)
    arguments = some(random, 0.5, identifier=["job", "job", " pad ", "a b:c"])
    if random.random() < 0.25:
        arguments["special"] = random.choice(["@daily", "@reboot"])
    else:
        arguments |= some(random, 0.6, minute=[5, 5, "5", "*/10", "1,2"])
        arguments |= some(
            random, 0.2, hour=[3], dayweek=["MON", "1-5"], month=["Jan"], daymonth=[1]
        )
    arguments |= some(
        random, 0.2, comment=["Old", "Two\nlines", ""], commented=[True], user=["bin"]
    )

    managed = random.sample(OTHER_LINES, random.randint(0, 4))
    for _ in range(random.choice([0, 1, 1, 1, 1, 2])):
        heading = random.choice(HEADINGS).format(arguments.get("identifier", command.strip()))
        job = f"{heading}{random.choice(TIMES)} {random.choice([command.strip()] * 3 + ['older'])}"
        managed.insert(random.randint(0, len(managed)), job)
    if random.random() < 0.05:
        managed.append("5\t*\t*\t*\t*\ttabbed")
    # Only a time that was chosen before is the same on both machines.
    if "minute" in arguments and random.random() < 0.1:
        arguments |= {"minute": "random", "identifier": "chosen"}
        managed.insert(0, f"# SALT_CRON_IDENTIFIER:chosen\n7 * * * * {command.strip()}")
    elif random.random() < 0.15:
        managed = []
    lines = random.sample(OTHER_LINES, random.randint(0, 2)) + [TAG] * bool(managed) + managed
    text = shlex.quote("".join(f"{line}\n" for line in lines))
    user = arguments.get("user", "root")
    before = f"printf %s {text} | crontab -u {user} -" if lines else ""
    if lines and random.random() < 0.15:
        before += f"\ntruncate -s -1 /var/spool/cron/crontabs/{user}"
    return Case(state("cron.present", command, **arguments), before)


def _is_tabbed_job_kept(difference):
    [salts, ours] = (str(run.after) for run in [difference.salt, difference.skosh])
    return not difference.states and ours.count("tabbed") == salts.count("tabbed") + 1


def _has_spaced_special(difference):
    arguments = arguments_of(difference)
    is_asked = "special" in arguments and "  " in arguments["name"]
    return is_asked or "@daily A=1 run  it" in difference.case.before


def _is_duplicate_removed_in_silence(difference):
    is_silent = difference.run == "first" and "already present" in str(difference.salt.returned)
    return is_silent and not difference.paths


KNOWN = {
    "A crontab's managed part has a job with tabs": _is_tabbed_job_kept,
    "has several spaces in its command": _has_spaced_special,
    "A cron job is there twice": _is_duplicate_removed_in_silence,
}
