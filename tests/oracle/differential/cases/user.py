"""user.present against an account with other ids, groups, home, comment, password and ageing."""

from oracle.differential import FOLDER, Case, state
from oracle.differential.choices import arguments_of, some

COUNT = 40
SHADOW = "/etc/shadow"
HASH, OTHER_HASH = "$6$salt$first", "$6$salt$second"
GROUPS = "for it in tills:4001 office:4002 stock:4003; do groupadd -g ${it#*:} ${it%:*}; done"
ADDITIONS = [
    "-m -u 4100",
    "-m -u 4100 -G tills,office -s /bin/bash",
    "-m -u 4100 -N -g tills -G stock",
    "-m -u 4101 -g tills -G tills,office -c 'Ann Lee,12,,,a,b'",
    f"-M -u 4100 -d {FOLDER}/gone/home -c Ann",
    f"-m -u 4100 -p '{HASH}'",
    f"-m -u 4101 -p '!{HASH}'",
    "-m -u 4100 -p '*' -e 20000 -f 5",
]
AFTERWARDS = 3 * [""] + [
    "rm -rf /home/ann",
    "gpasswd -a ann ann || true",
    "passwd -d ann",
    "chage -d 100 -m 1 -M 90 ann",
    f"mkdir -p {FOLDER}/new/home",
]


def case(random):
    before = [GROUPS]
    if random.random() < 0.7:
        before += [f"useradd {random.choice(ADDITIONS)} ann", random.choice(AFTERWARDS)]
    elif random.random() < 0.3:
        before.append("groupadd -g 4100 ann")
    lists = [[], ["tills"], ["office", "tills"], ["stock"]]
    arguments = some(random, 0.4, groups=[*lists, ["ann"], ["ann", "stock"], ["none", "tills"]])
    arguments |= some(random, 0.7, allow_uid_change=[True], allow_gid_change=[True])
    arguments |= some(
        random,
        0.22,
        uid=[4100, 4200],
        gid=[4001, "tills", "office"],
        optional_groups=[["none"], ["none", "stock"]],
        remove_groups=[False],
        home=["/home/ann", f"{FOLDER}/new/home"],
        shell=["/bin/bash", "/bin/sh", ""],
        password=[HASH, OTHER_HASH, ""],
        fullname=["Ann Lee", "", "Ånn", 7],
    )
    arguments |= some(
        random,
        0.09,
        usergroup=[True, False],
        createhome=[False],
        persist_home=[True],
        system=[True],
        nologinit=[True],
        enforce_password=[False],
        empty_password=[True],
        password_lock=[True, False],
        roomnumber=[12, ""],
        homephone=["555"],
        other=["x,y", ""],
        date=[0, 100],
        mindays=[0, 2],
        maxdays=[90, -1],
        warndays=[7, 14],
        inactdays=[5, -1],
        expire=[0, -1, 30000],
    )
    return Case(state("user.present", "ann", **arguments), "\n".join(before))


def _waits_for_second_run(difference):
    arguments = arguments_of(difference)
    is_late = (
        arguments.get("password_lock")
        or arguments.get("mindays") == 0
        or (arguments.get("empty_password") and arguments.get("password"))
    )
    return is_late and "useradd" not in difference.case.before and difference.paths == [SHADOW]


def _has_password_and_lock(difference):
    arguments = arguments_of(difference)
    has_password = arguments.get("password") or arguments.get("empty_password")
    return has_password and "password_lock" in arguments and set(difference.paths) <= {SHADOW}


def _is_ageing_unreported(difference):
    if "password" not in arguments_of(difference):
        return False
    [salts], [ours] = difference.salt.results.values(), difference.skosh.results.values()
    is_ageing = ours["changes"].keys() <= {"lstchg", "min", "max", "warn", "inact", "expire"}
    is_unreported = salts["result"] and not salts["changes"] and not difference.paths
    return is_ageing and is_unreported


KNOWN = {
    "They wait for the second run": _waits_for_second_run,
    "`password` together with `password_lock`": _has_password_and_lock,
    "Ageing changes while `password` is already right": _is_ageing_unreported,
}
