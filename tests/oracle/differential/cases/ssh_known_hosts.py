"""The states of ssh_known_hosts, and the functions beneath them. `ssh-keyscan` is a stand-in."""

import base64
import hashlib
import shlex
from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import returned
from oracle.differential.cases.ssh_auth import A, B
from oracle.differential.choices import arguments_of, some
from oracle.differential.compare import Difference

COUNT = 20
OTHER_KIND = (
    "ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBDBh7QK+lADGdmwC0RsS+"
    "RMtGjkAmyEmljuvo4aFSVSBlAtDdCNf8kQm4K/Bkx7Lmb3jCawOFBIgB+RUhIc1Eg4="
)
FINGERPRINT = hashlib.sha256(base64.b64decode(A)).digest().hex(":")
SCANNER = f"""#!/bin/sh
while getopts Hp:t:T: it; do case $it in H) hash=1;; p) port=$OPTARG;; t) kind=$OPTARG;; esac; done
shift $((OPTIND - 1))
[ $1 = till ] || exit 1
[ "${{port:-22}}" = 22 ] && name=$1 || name=[$1]:$port
printf '%s\\n' "$name ssh-ed25519 {A}" "$name {OTHER_KIND}" | grep "$kind" > /tmp/scanned
[ -z "$hash" ] || ssh-keygen -H -f /tmp/scanned > /dev/null 2>&1
cat /tmp/scanned
"""
LINES = [
    f"till ssh-ed25519 {A}",
    f"till,10.0.0.1 ssh-ed25519 {B}",
    f"till {OTHER_KIND}",
    f"[till]:2222 ssh-ed25519 {B}",
    f"*.shop ssh-ed25519 {B}",
    f"other ssh-ed25519 {A} A note",
    "# A note",
]
FILE = "/home/ann/.ssh/known_hosts"
# Each hash has a random salt. So OpenSSH is asked what it finds, and then the hashes are blanked.
INSPECT = f"""rm -f {FILE}.old; [ -e {FILE} ] || exit 0
for it in till '[till]:2222' 10.0.0.1 other; do ssh-keygen -F $it -f {FILE} | grep '^#'; done > found
stat -c '%U %a' {FILE} >> found; sed 's/^|1|[^ ]*/hash/' {FILE} >> found"""
CALLS = [
    "ssh.get_known_host_entries('ann', 'till')",
    "ssh.get_known_host_entries('ann', 'a.shop', fingerprint_hash_type='md5')",
    "ssh.get_known_host_entries('none', 'till')",
    f"ssh.check_known_host('ann', 'till', key='{A}')",
    f"ssh.check_known_host('ann', 'till', fingerprint='{FINGERPRINT}', port=2222)",
    "ssh.recv_known_host_entries('till', hash_known_hosts=False)",
    "ssh.recv_known_host_entries('none')",
    "ssh.set_known_host('ann', 'till', hash_known_hosts=False)",
    "ssh.set_known_host('ann', 'none')",
    "ssh.rm_known_host('ann', 'till', port=2222).status",
    "ssh.hash_known_hosts('ann').status",
]


def case(random: Random) -> Case:
    scanner = "/usr/local/bin/ssh-keyscan"
    before = [f"printf %s {shlex.quote(SCANNER)} > {scanner}; chmod 755 {scanner}"]
    # A snapshot does not see into this mount, so only what `INSPECT` finds is compared.
    before.append("mount -t tmpfs -o mode=755 none /home; useradd -m ann")
    if random.random() < 0.8:
        text = shlex.quote("".join(f"{it}\n" for it in random.sample(LINES, random.randint(1, 4))))
        before.append(f"mkdir /home/ann/.ssh; printf %s {text} > {FILE}")
    inspect = state("cmd.run", INSPECT, cwd=FOLDER, order="last")
    if random.random() < 0.2:
        calls = sorted(random.sample(CALLS, 6), key=CALLS.index)
        return Case(returned(*calls), "\n".join(before), runs=("first",))
    if random.random() < 0.2:
        states = state("ssh_known_hosts.absent", random.choice(["till", "a.shop"]), user="ann")
        return Case(states | inspect, "\n".join(before))
    arguments = random.choice(
        [
            {"key": A, "enc": "ssh-ed25519"},
            {"key": B, "enc": "ssh-ed25519"},
            {"fingerprint": random.choice([FINGERPRINT, FINGERPRINT, "00:11"])},
            {"fingerprint": FINGERPRINT, "enc": "ssh-ed25519"},
            {"enc": "ssh-ed25519"},
            {},
        ]
    )
    arguments |= some(random, 0.6, hash_known_hosts=[False])
    arguments |= some(random, 0.2, port=[22, 2222], timeout=[1])
    name = random.choice(8 * ["till"] + ["none"])
    states = inspect | state("ssh_known_hosts.present", name, user="ann", **arguments)
    return Case(states, "\n".join(before))


def _has_fingerprint_alone(difference: Difference) -> bool:
    arguments = arguments_of(difference)
    return "fingerprint" in arguments and "enc" not in arguments and not difference.states


KNOWN = {"`ssh_known_hosts.present` with a `fingerprint` and no `enc`": _has_fingerprint_alone}
