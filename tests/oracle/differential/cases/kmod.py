"""The states and functions of kmod. Modules are the real machine's even inside a namespace, so
both products call stand-ins for `lsmod`, `modprobe` and `rmmod`."""

import shlex
from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import returned
from oracle.differential.choices import some
from oracle.differential.compare import Difference

COUNT = 14
LOADED = f"{FOLDER}/loaded"
TOOLS = {
    "lsmod": f"echo Module Size Used by; ls {LOADED} | sed 's/$/ 4096 2 a,b/'",
    "modprobe": f"""[ $1 = broken ] && echo refused >&2 && exit 1
        [ $1 = needy ] && touch {LOADED}/library; touch {LOADED}/$1""",
    "rmmod": f"rm {LOADED}/$1",
}
MODULES = ["i2c_dev", "needy", "library", "broken"]
LIST = "/etc/modules-load.d/salt_managed.conf"
CALLS = [
    "kmod.available()",
    "kmod.check_available('none')",
    "kmod.load('needy', True)",
    "kmod.is_loaded('library')",
    "kmod.lsmod()",
    "kmod.mod_list(True)",
    "kmod.remove('library')",
    "kmod.mod_list()",
]


def case(random: Random) -> Case:
    before = [f"mkdir -p {LOADED} /etc/modules-load.d /lib/modules/$(uname -r)/kernel"]
    before += [
        f"touch /lib/modules/$(uname -r)/kernel/{it.replace('_', '-')}.ko.xz" for it in MODULES
    ]
    for tool, script in TOOLS.items():
        path = f"/usr/local/sbin/{tool}"
        before.append(
            f"printf '#!/bin/sh\\n%s\\n' {shlex.quote(script)} > {path}; chmod 755 {path}"
        )
    before += [f"touch {LOADED}/{it}" for it in random.sample(MODULES[:3], random.randint(0, 3))]
    if random.random() < 0.12:
        return Case(returned(*CALLS), "\n".join(before), runs=("first",))
    lines = random.sample(["i2c_dev", "# needy", "library", "# A note"], random.randint(0, 3))
    before += [f"echo '{line}' >> {LIST}" for line in lines]
    function = random.choice(["present", "present", "absent"])
    arguments = some(random, 0.6, persist=[True])
    arguments |= some(random, 0.3, mods=[["i2c_dev", "library"], ["i2c_dev", "none"]])
    arguments |= some(random, 0.3 * (function == "absent"), comment=[False])
    # Salt's edits leave a backup, blank lines and indents.
    tidy = state("cmd.run", f"rm -f {LIST}.bak; touch {LIST}; sed -i 's/^ *//; /^$/d' {LIST}")
    name = random.choice([*MODULES, "i2c_dev", "none"])
    return Case(state(f"kmod.{function}", name, **arguments) | tidy, "\n".join(before))


def _is_listed_but_not_loaded(difference: Difference) -> bool:
    return "Error removing module" in str(difference.salt.returned)


KNOWN = {"`kmod.absent` with `persist`, for a module that is not loaded": _is_listed_but_not_loaded}
