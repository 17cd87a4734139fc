"""The states of ssh_auth, and the functions beneath them, against files that were edited by hand."""

import shlex
from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import returned
from oracle.differential.choices import arguments_of, some
from oracle.differential.compare import Difference

COUNT = 30
A, B, C = KEYS = [
    "AAAAC3NzaC1lZDI1NTE5AAAAIBTpjzKZ78i4XlcOg10cRv3X4Ot6n13rH73wifvOaOCF",
    "AAAAC3NzaC1lZDI1NTE5AAAAIJo5f45iZb4Nmu5wKc5ADctziG87xhBla0enh7s98xRe",
    "AAAAC3NzaC1lZDI1NTE5AAAAIAxd3l2Q9FlmhPVYbqgEJip6Qo2H08s8YPSV7Sm5Ja/y",
]
FORMS = [
    "ssh-ed25519 {}",
    "ssh-ed25519 {} ann@till",
    "ssh-ed25519 {} Ann",
    'no-pty,command="date -u" ssh-ed25519 {} ann@till',
]
CALLS = [
    "ssh.auth_keys('ann')",
    "ssh.auth_keys(fingerprint_hash_type='md5').get('ann')",
    f"ssh.check_key('ann', '{A}', 'ed25519', 'ann@till', [])",
    "ssh.check_key_file('ann', 'salt://keys')",
    f"ssh.set_auth_key('ann', '{B}', 'ed25519', options=['no-pty'])",
    "ssh.set_auth_key('ann', 'two words')",
    "ssh.set_auth_key('ann', 'A!')",
    f"ssh.set_auth_key('none', '{B}')",
    "ssh.set_auth_key_from_file('ann', 'salt://keys')",
    f"ssh.rm_auth_key('ann', '{A}')",
    "ssh.rm_auth_key_from_file('ann', 'salt://keys')",
    "ssh.user_keys('ann', 'authorized_keys', False)",
    f"ssh.host_keys('{FOLDER}', private=False)",
]


def _lines(random: Random, least: int) -> list[str]:
    return [random.choice(FORMS).format(it) for it in random.sample(KEYS, random.randint(least, 3))]


def case(random: Random) -> Case:
    before = ["useradd -m ann", "touch ssh_host_rsa_key; echo a > ssh_host_rsa_key.pub"]
    if random.random() < 0.75:
        lines = _lines(random, 0) + random.sample(["", f"# ssh-rsa {A}", "  # A note"], 2)
        random.shuffle(lines)
        text = shlex.quote("\n".join(lines) + random.choice(["\n", "\n", ""]))
        before.append(f"cd /home/ann; mkdir .ssh; printf %s {text} > .ssh/authorized_keys")
        before.append(random.choice(["", "chown -R ann: .ssh"]))
    elif random.random() < 0.2:
        before.append("rm -r /home/ann")
    elif random.random() < 0.5:
        # Neither product may write through a link that the user has made.
        before.append(f"mkdir roots; ln -s {FOLDER}/roots /home/ann/.ssh")
    script, files = "\n".join(before), {"keys": "\n".join(["# Keys", *_lines(random, 1)])}
    if random.random() < 0.15:
        return Case(returned(*random.sample(CALLS, 7)), script, files=files, runs=("first",))

    function = random.choice(["present", "present", "present", "absent", "manage"])
    name = random.choice([*FORMS, "{}", "{}", "{} Ann"]).format(A)
    arguments = {"user": random.choice(12 * ["ann"] + ["none"])}
    arguments |= some(random, 0.4, enc=["ssh-ed25519", "ed25519"], comment=["ann@till", "Ann Lee"])
    if "ssh-" not in name:
        # Salt would call the key `ssh-rsa`.
        arguments.setdefault("enc", "ed25519")
    arguments |= some(random, 0.2, config=["%h/.ssh/keys-%u", f"{FOLDER}/new/%u/keys"])
    if function == "manage":
        arguments["ssh_keys"] = _lines(random, 0)
    elif random.random() < 0.3:
        arguments["source"] = random.choice(5 * ["salt://keys"] + ["salt://none"])
    arguments |= some(random, 0.2, options=[["no-pty"], ["no-pty", 'from="10.0.0.1,10.0.0.2"']])
    return Case(state(f"ssh_auth.{function}", name, **arguments), script, files=files)


def _has_options_for_source(difference: Difference) -> bool:
    is_dry = difference.run == "dry"
    return is_dry and {"options", "source"} <= arguments_of(difference).keys()


def _lacks_source(difference: Difference) -> bool:
    return difference.run == "dry" and arguments_of(difference).get("source") == "salt://none"


KNOWN = {
    "A dry run of `ssh_auth.present` with `source` and `options`": _has_options_for_source,
    "A dry run of `ssh_auth` with a `source` that does not exist": _lacks_source,
}
