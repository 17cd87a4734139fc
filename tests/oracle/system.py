"""Gives a machine a few small packages, a repository that holds them, and a service."""

import os
import shutil
import tempfile
from pathlib import Path

from oracle.differential.case import shell

REPOSITORY = Path("/srv/repository")
SOURCE = f"deb [trusted=yes] file:{REPOSITORY} ./"
# Each package's versions, and the other fields of its control file.
PACKAGES = {
    "till": (["1.0-1", "2.0-1", "3.0-1"], ""),
    "epoch": (["1:1.0", "1:2.0"], ""),
    "library": (["1.0"], ""),
    "needy": (["1.0", "2.0"], "Depends: library\n"),
    "wishful": (["1.0"], "Recommends: library\n"),
    "provider": (["1.0"], "Provides: virtual\n"),
    "base": (["1.0"], ""),
    # Salt's own tests install these two.
    "figlet": (["2.2.5-3"], ""),
    "sl": (["5.02-1"], ""),
}
# The machine's lists are from before this version came out.
UNLISTED = "till", "3.0-1"

# It notes what it is told in NAME.log, and fails at each verb in NAME.refused.
SERVICE = """#!/bin/sh
### BEGIN INIT INFO
# Provides: {name}
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
mark={folder}/{name}
[ $1 = status ] && exec test -e $mark.running
echo $1 >> $mark.log
grep -qsx $1 $mark.refused && exit 1
case $1 in stop) rm -f $mark.running ;; *) touch $mark.running ;; esac
"""


def file_of(name, version):
    return REPOSITORY / f"{name}_{version.replace(':', '%')}.deb"


def prepare():
    """Afterwards apt knows of no other repository, and only the package `base` is installed."""
    if REPOSITORY.exists():
        return
    for folder in ["/etc/apt", "/etc/dpkg/dpkg.cfg.d", "/var/lib/apt", "/var/lib/dpkg"]:
        shutil.rmtree(folder, ignore_errors=True)
    REPOSITORY.mkdir(parents=True)
    shell(
        f"""mkdir -p etc/apt/apt.conf.d etc/apt/preferences.d etc/apt/sources.list.d
        mkdir -p var/lib/apt/lists/partial var/lib/dpkg/info var/lib/dpkg/updates
        touch var/lib/dpkg/status
        echo '{SOURCE}' > etc/apt/sources.list
        echo 'APT::Sandbox::User "root"; Dpkg::Use-Pty "false";' > etc/apt/apt.conf""",
        "/",
    )
    index = "dpkg-scanpackages --multiversion . > Packages"
    for name, (versions, _) in PACKAGES.items():
        for version in versions:
            if (name, version) != UNLISTED:
                _build(name, version)
    # Lists of a `file:` source are links to it, unless they are made copies.
    copy = (
        "for list in /var/lib/apt/lists/*Packages; do cp --remove-destination Packages $list; done"
    )
    shell(f"{index}; apt-get update; {copy}; touch -d 2020-06-01 /var/lib/apt/lists/*s", REPOSITORY)
    _build(*UNLISTED)
    shell(f"{index}; dpkg -i {file_of('base', '1.0')}", REPOSITORY)
    _prepare_services()


def _build(name, version):
    with tempfile.TemporaryDirectory() as folder:
        contents = {
            "DEBIAN/control": f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
            f"Maintainer: none\nDescription: none\n{PACKAGES[name][1]}",
            "DEBIAN/conffiles": f"/etc/{name}.conf\n",
            f"etc/{name}.conf": f"{version}\n",
        }
        for path, text in contents.items():
            Path(folder, path).parent.mkdir(exist_ok=True)
            Path(folder, path).write_text(text)
        shell(f"chmod 755 .; dpkg-deb -Znone --build . {file_of(name, version)}", folder)


def _prepare_services():
    """Without systemd, Salt calls on `insserv` and `runlevel`."""
    # Unless they are given a service, Salt's tests skip where systemd is installed but not running.
    os.environ["SALT_FUNCTIONAL_TEST_SERVICE_NAME"] = "cron"
    scripts = {
        "/usr/local/sbin/insserv": '#!/bin/sh\nupdate-rc.d "$1" defaults\n',
        "/usr/local/sbin/runlevel": "#!/bin/sh\necho N 2\n",
        "/etc/init.d/cron": SERVICE.format(name="cron", folder="/run"),
    }
    for path, text in scripts.items():
        Path(path).write_text(text)
        Path(path).chmod(0o755)
