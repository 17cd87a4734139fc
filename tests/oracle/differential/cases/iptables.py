"""The states of iptables, with the real program on a network that each machine has to itself."""

import shlex
from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import call, returned, words
from oracle.differential.choices import some

COUNT = 14
# The machines share the network that leads to the master, so these enter another one. The
# comments that are dropped hold the time.
WRAPPERS = """touch /run/net; unshare --net=/run/net true
for tool in iptables ip6tables; do
  echo "exec nsenter --net=/run/net /usr/sbin/$tool \\"\\$@\\"" > /usr/local/sbin/$tool
  echo "nsenter --net=/run/net /usr/sbin/$tool-save \\"\\$@\\" | sed '/^#/d'" > /usr/local/sbin/$tool-save
done
sed -i '1i #!/bin/sh' /usr/local/sbin/ip*tables*; chmod 755 /usr/local/sbin/ip*tables*"""
HELD = ["-N shop", "-A INPUT -p tcp --dport 22 -j ACCEPT", "-A INPUT -i lo -j ACCEPT"]
HELD += ["-A shop -j DROP", "-P FORWARD DROP"]
RULES = [
    {"proto": "tcp", "dport": 22, "jump": "ACCEPT"},
    {"if": "lo", "jump": "ACCEPT"},
    {"protocol": "udp", "sport": "1025:65535", "dport": "! 53", "target": "shop"},
    {"match": "state", "connstate": "NEW,ESTABLISHED", "jump": "ACCEPT", "comment": "a 'b' c"},
    {"proto": "tcp", "dports": [80, 443], "jump": "REJECT", "reject-with": "tcp-reset"},
    {"match": ["limit"], "limit": "5/min", "jump": "LOG", "log-prefix": "till: "},
    {"proto": "tcp", "match": "tcp", "tcp-flags": "SYN,RST SYN", "jump": "DROP"},
    {"source": "not 192.0.2.0/24", "proto": "tcp", "syn": "", "jump": "DROP"},
    {"dport": 22, "jump": "ACCEPT"},
]


def _state(random: Random, family: str) -> dict:
    chain = random.choice(["INPUT", "INPUT", "shop", "missing"])
    save = some(random, 0.3, save=[True, f"{FOLDER}/rules"])
    rule = {"chain": chain, **random.choice(RULES), **save}
    name, function, arguments = random.choice(
        [
            ("rule", "append", rule),
            ("rule", "append", rule),
            ("rule", "insert", rule | {"position": random.choice([1, 2, -1])}),
            ("rule", "delete", rule),
            ("rule", "delete", {"chain": chain, "position": 1}),
            ("rule", "flush", some(random, 0.6, chain=[chain])),
            (
                "rule",
                "set_policy",
                {"chain": "FORWARD", "policy": random.choice(["DROP", "ACCEPT"])} | save,
            ),
            (random.choice(["shop", "new"]), "chain_present", some(random, 0.3, table=["nat"])),
            (random.choice(["shop", "new"]), "chain_absent", {}),
        ]
    )
    return state(f"iptables.{function}", name, family=family, **arguments)


def _calls(rule: dict, family: str) -> list[str]:
    place, text = "'filter', 'shop'", "rule='-i lo -j DROP'"
    calls = [
        f"build_rule(chain='shop', command='A', full=True, FAMILY, **{rule})",
        *(f"{it}({place}, {text}, FAMILY)" for it in ["check", "append", "append", "delete"]),
        f"insert({place}, -1, {text}, FAMILY)",
        *(f"{it}('filter', 'FORWARD', FAMILY)" for it in ["get_policy", "get_saved_policy"]),
        *(f"{it}({place}, FAMILY)" for it in ["check_chain", "flush", "delete_chain", "new_chain"]),
        "set_policy('filter', 'OUTPUT', 'DROP', FAMILY)",
        *(f"{it}(FAMILY)" for it in ["save", "get_saved_rules", "version"]),
    ]
    return [f"iptables.{it}".replace("FAMILY", f"family='{family}'") for it in calls]


def case(random: Random) -> Case:
    family, tool = random.choice(3 * [("ipv4", "iptables")] + [("ipv6", "ip6tables")])
    before = [WRAPPERS, *(f"{tool} {rule}" for rule in HELD), "mkdir /etc/iptables"]
    saved = shlex.join([f"{FOLDER}/rules", f"/etc/iptables/rules.{family[2:]}"])
    before.append(f"{tool}-save | tee {saved}")
    if random.random() < 0.2:
        calls = _calls(random.choice(RULES), family)
        return Case(returned(*calls), "\n".join(before), runs=("first",))
    listed = call("iptables.get_rules", family=family)
    return Case(_state(random, family) | listed, "\n".join(before), view=words)
