"""sysctl.present against settings files that were edited by hand."""

import re
import shlex

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import returned
from oracle.differential.choices import some

COUNT = 20
# Each machine has its own value of these.
SETTINGS = {
    "kernel.msgmax": [9000, "9000", 9001],
    "kernel.sem": ["250 32000 32 128", "250\t32000  32 128", "251 32000 32 128"],
    "kernel.domainname": ["shop", "a=b"],
}
FORMS = ["{} = {}", "{}={}", "  {}\t=  {} ", "#{} = {}", "; {} = {}", "-{} = {}", "{}x = {}"]

CALLS = [
    "sysctl.assign('kernel.msgmax', 9002)",
    "sysctl.get('kernel.sem')",
    f"sysctl.persist('kernel.msgmax', 9003, '{FOLDER}/a.conf')",
    f"sysctl.persist('kernel.msgmax', 9003, '{FOLDER}/a.conf')",
    f"sysctl.show('{FOLDER}/a.conf')",
    f"sysctl.show('{FOLDER}/none')",
    "sysctl.show()['kernel.msgmax']",
    "sysctl.default_config()",
]


def case(random):
    name = random.choice(list(SETTINGS))
    values, live = SETTINGS[name], f"/proc/sys/{name.replace('.', '/')}"
    arguments = {"value": random.choice(values)}
    arguments |= some(random, 0.8, config=[f"{FOLDER}/a.conf"] * 5 + [f"{FOLDER}/new/a.conf"])
    path = f"{FOLDER}/a.conf" if "config" in arguments else "/etc/sysctl.conf"
    lines = [random.choice(FORMS).format(name, random.choice(values)) for _ in range(2)]
    lines = random.sample([*lines, "", "# A note", "vm.other = 1"], random.randint(0, 4))
    text = shlex.quote("\n".join(lines) + random.choice(5 * ["\n"] + ["\r\n", ""]))
    before = [f"echo '{random.choice(values)}' > {live}"]
    if lines:
        before.append(f"printf %s {text} > {path}")
        before.append(random.choice(["", f"chmod 600 {path}", f"mv {path} b; ln -s $PWD/b {path}"]))
    if random.random() < 0.08:
        return Case(returned(*CALLS), runs=("first",))
    # A snapshot does not hold the kernel's value, so a second state copies that to a file.
    copy = state("cmd.run", f"cat {live} > {FOLDER}/live")
    return Case(state("sysctl.present", name, **arguments) | copy, "\n".join(before))


def _lines(difference):
    """The lines for the setting that the file has at first."""
    if isinstance(difference.case.states, str):
        return []
    declared = difference.case.states["sysctl-present"]["sysctl.present"]
    return re.findall(rf"(?m)(?:^|')\s*{declared[0]['name']}\s*=", difference.case.before)


def _is_file_overlooked(difference):
    is_unchanged = "is already set" in str(difference.salt.returned)
    return (
        difference.run == "dry"
        and is_unchanged
        and "in config file" in str(difference.skosh.returned)
    )


def _is_joined(difference):
    has_no_newline = re.search(r"[^\n']' > /(case/a|etc/sysctl)\.conf", difference.case.before)
    return bool(has_no_newline) and not _lines(difference) and difference.run == "first"


KNOWN = {
    "A sysctl file has another value than the kernel": _is_file_overlooked,
    "A sysctl file has the right value, and a later line": lambda it: len(_lines(it)) > 1,
    "A sysctl file has no final newline": _is_joined,
}
