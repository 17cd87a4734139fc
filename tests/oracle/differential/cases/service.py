"""The states of service against init scripts that run, are enabled, fail or are missing."""

import shlex

from oracle.differential import FOLDER, Case, state
from oracle.differential.choices import some
from oracle.system import SERVICE, prepare

__all__ = ["prepare"]

COUNT = 25
SCRIPT = shlex.quote(SERVICE.format(name="till", folder=FOLDER))
LINKS = [
    "",
    "update-rc.d till defaults",
    "update-rc.d till defaults; update-rc.d till disable",
    "update-rc.d till defaults; update-rc.d till disable 2",
]


def case(random):
    before = [f"printf %s {SCRIPT} > /etc/init.d/till; chmod 755 /etc/init.d/till"]
    before += [random.choice(LINKS), random.choice(["", "touch till.running"])]
    if random.random() < 0.15:
        before.append(f"echo {random.choice(['start', 'stop', 'restart'])} > till.refused")
    function = random.choice(
        ["running", "running", "running", "dead", "dead", "enabled", "disabled"]
    )
    states, arguments = {}, {}
    if function in ["running", "dead"]:
        arguments = some(random, 0.6, enable=[True, True, False, False, "True", "no"])
        arguments |= some(random, 0.1, init_delay=[0.01])
        if random.random() < 0.5:
            states = state("test.succeed_with_changes", "cause", id="cause")
            arguments[random.choice(["watch", "watch", "listen"])] = [{"test": "cause"}]
            arguments |= some(random, 0.4 * (function == "running"), reload=[True], force=[True])
    name = random.choice(9 * ["till"] + ["missing"])
    return Case(states | state(f"service.{function}", name, **arguments), "\n".join(before))
