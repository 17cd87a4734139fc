"""Masks, and the other states and functions of service, under a stand-in for a running systemd."""

import shlex
from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import returned
from oracle.differential.choices import some

COUNT = 8
# The real systemctl keeps the links. This script keeps what is running, and notes what it is told.
SYSTEMCTL = f"""#!/bin/sh
for it; do case $it in
  --no-block) queued=$it;; --runtime) runtime=$it;; --version) exec /usr/bin/systemctl $it;;
  till*) unit=${{it%.service}};; -*) ;; *) verb=${{verb:-$it}};;
esac; done
case ${{verb:-list-units}} in
  mask|unmask|enable|disable|is-enabled) exec /usr/bin/systemctl --root=/ $runtime $verb $unit;;
  list-unit-files) /usr/bin/systemctl --root=/ --no-legend $verb 'till*' 'systemd-j*';;
  list-units) printf '%s\\n' 'a.socket loaded active running A' 'b.service loaded active exited B';;
  show) printf '%s\\n' LoadState=loaded 'After=a b' 'ExecStart={{ path=/bin/a ; argv[]=/bin/a -b }}';;
  is-active) test -e {FOLDER}/running;;
  status|daemon-reload) ;;
  stop) echo $verb $queued >> {FOLDER}/log; rm -f {FOLDER}/running;;
  *) [ -L /etc/systemd/system/$unit.service -o -L /run/systemd/system/$unit.service ] && exit 1
     echo $verb $queued >> {FOLDER}/log; touch {FOLDER}/running;;
esac
"""
UNIT = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
BEFORE = f"""mkdir -p /run/systemd/system; printf %s '{UNIT}' > /usr/lib/systemd/system/till.service
printf %s {shlex.quote(SYSTEMCTL)} > /usr/local/bin/systemctl; chmod 755 /usr/local/bin/systemctl
"""
CALLS = [
    "service.masked('till')",
    "service.mask('till', True)",
    "service.masked('till.service', runtime=True)",
    "service.restart('till', True, unmask=True, unmask_runtime=True)",
    "service.unmask('till')",
    "service.show('till')",
    "service.get_running()",
    "service.get_static()",
    "service.systemctl_reload()",
]
SETTINGS = {"disable_modules": [], "systemd.scope": False}


def case(random: Random) -> Case:
    before = BEFORE + random.choice(["", "systemctl mask till", "systemctl mask --runtime till"])
    before += random.choice(["", "", "\ntouch running"])
    function = random.choice(["masked", "unmasked", "running", "running", "dead", "calls"])
    if function == "calls":
        return Case(returned(*CALLS), before, salt_settings=SETTINGS, runs=("first",))
    if "masked" in function:
        arguments = some(random, 0.4, runtime=[True])
    else:
        arguments = some(random, 0.4, no_block=[True], enable=[True])
        arguments |= some(random, 0.7, unmask=[True], unmask_runtime=[True])
    states = state(f"service.{function}", random.choice(["till", "till.service"]), **arguments)
    return Case(states, before, salt_settings=SETTINGS, runs=("dry", "first"))
