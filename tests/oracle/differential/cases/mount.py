"""The states and functions of mount, with real mounts. Swap is the real machine's even inside a
namespace, so both products are given stand-ins for `swapon`, `swapoff` and `/proc/swaps`."""

import shlex
from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import returned
from oracle.differential.choices import arguments_of, some
from oracle.differential.compare import Difference

COUNT = 30
POINT, SOURCE, SWAP = f"{FOLDER}/point", f"{FOLDER}/source", f"{FOLDER}/swap"
BEFORE = """mkdir source; echo 'Filename Type Size Used Priority' > swaps
mount --bind swaps /proc/swaps
echo '#!/bin/sh\necho $1 file 1024 0 -2 >> /proc/swaps' > /usr/local/sbin/swapon
echo '#!/bin/sh\necho Filename > /proc/swaps' > /usr/local/sbin/swapoff
chmod 755 /usr/local/sbin/swapo*"""
ENTRIES = [
    "# A note",
    "",
    "/dev/none / ext4 errors=remount-ro 0 1",
    f"tmpfs {POINT} tmpfs defaults",
    f"tmpfs {POINT} tmpfs nosuid,noexec 0 0",
    f"{SOURCE} {POINT} none bind 0 0",
    f"{SWAP} none swap defaults 0 0",
]
MOUNTS = ["-t tmpfs tmpfs", "-t tmpfs -o noexec,nosuid tmpfs", "-t tmpfs other", "-t ramfs ramfs"]
OPTIONS = ["defaults", "noexec,nosuid", ["nosuid", "noexec", "nofail"], "ro", "size=1m"]
CALLS = [
    f"mount.mount('{POINT}', 'tmpfs', True, 'tmpfs', 'noexec')",
    f"mount.remount('{POINT}', 'tmpfs', opts='ro')",
    f"mount.active()['{POINT}']",
    f"mount.active(True)['{POINT}'].superopts",
    f"mount.is_mounted('{POINT}')",
    f"mount.get_mount_from_path('{POINT}/a/b')",
    f"mount.get_device_from_path('{POINT}/a')",
    f"mount.umount('{POINT}', lazy=True)",
    f"mount.umount('{SOURCE}')",
    "mount.set_fstab('/a', '/dev/none', 'ext4', ['ro'], 0, 2, test=True)",
    "mount.set_fstab('/a', '/dev/none', 'ext4', match_on=['name', 'device'])",
    f"mount.rm_fstab('{POINT}', 'tmpfs')",
    "mount.fstab()",
    f"mount.swapon('{SWAP}')",
    "mount.swaps()",
    f"mount.swapoff('{SWAP}')",
    f"mount.swapoff('{SWAP}')",
]


def _mounted(random: Random) -> dict:
    arguments = {"device": "tmpfs", "fstype": "tmpfs", "opts": random.choice(OPTIONS)}
    if random.random() < 0.2:
        arguments = {"device": SOURCE, "fstype": "none", "opts": "bind"}
        arguments["bind_mount_copy_active_opts"] = False
    arguments |= some(random, 0.6, mkmnt=[True])
    arguments |= some(random, 0.15, persist=[False], mount=[False], pass_num=[2], user=["root"])
    return arguments | some(
        random, 0.1, match_on=["device"], hidden_opts=["noexec"], device_name_regex=[["oth"]]
    )


def case(random: Random) -> Case:
    text = "".join(f"{line}\n" for line in random.sample(ENTRIES, random.randint(1, 3)))
    before = [BEFORE, f"printf %s {shlex.quote(text)} > /etc/fstab"]
    before.append(
        random.choice(["", "mkdir point", f"mkdir point; mount {random.choice(MOUNTS)} point"])
    )
    kind = random.choice(
        5 * ["mounted"] + ["unmounted", "swap", "fstab_present", "fstab_absent", ""]
    )
    name, arguments = POINT, {}
    if not kind:
        return Case(returned(*CALLS), "\n".join(before), runs=("first",))
    if kind == "mounted":
        name, arguments = random.choice([POINT, f"{POINT}/"]), _mounted(random)
    elif kind == "unmounted":
        arguments = some(random, 0.6, persist=[True])
    elif kind == "swap":
        name, arguments = SWAP, some(random, 0.3, persist=[False])
        before.append(random.choice(["", f"swapon {SWAP}"]))
    else:
        name, arguments = "tmpfs", {"fs_file": POINT}
    if kind == "fstab_present":
        arguments |= {"fs_vfstype": "tmpfs", "fs_mntops": random.choice(OPTIONS)}
        arguments |= some(random, 0.3, mount=[False], not_change=[True])
    # A snapshot does not hold the mounts, so a last state copies them to a file.
    copy = state(
        "cmd.run", f"grep {POINT} /proc/mounts | cut -d, -f1-4 > {FOLDER}/mounts", order="last"
    )
    return Case(copy | state(f"mount.{kind}", name, **arguments), "\n".join(before))


def _is_dropped_option_applied(difference: Difference) -> bool:
    return "because options (no" in str(difference.skosh.returned) and (
        f"{POINT} tmpfs nosuid,noexec" in difference.case.before
    )


def _is_fstab_absent(difference: Difference) -> bool:
    return (
        "fs_vfstype" not in arguments_of(difference)
        and "fs_file" in arguments_of(difference)
        and ("already missing" in str(difference.skosh.returned))
    )


def _is_bind_mistaken(difference: Difference) -> bool:
    is_bind = arguments_of(difference).get("opts") == "bind"
    return is_bind and "devices do" in str(difference.skosh.returned)


def _is_mounted_twice(difference: Difference) -> bool:
    is_mounted = "tmpfs point" in difference.case.before
    return is_mounted and "Mounted tmpfs" in str(difference.salt.returned)


KNOWN = {
    "Something else is mounted where a bind mount is wanted": _is_bind_mistaken,
    "`mount.fstab_present` adds swap, or what is mounted already": _is_mounted_twice,
    "An option of a mount is dropped": _is_dropped_option_applied,
    "`mount.fstab_absent` has nothing to remove": _is_fstab_absent,
}
