"""Gives a machine a few small rpm packages, and a repository that dnf and zypper know of."""

from pathlib import Path

from oracle.differential.case import shell

REPOSITORY = Path("/srv/rpms")
# It has only the oldest `till`, and neither manager knows of it.
OTHER_REPOSITORY = Path("/srv/other-rpms")
# Each package's versions, and the other fields of its spec.
PACKAGES = {
    "till": (["1.0-1", "2.0-1", "2.10-1"], ""),
    "epoch": (["1:1.0-1", "1:2.0-1"], ""),
    "library": (["1.0-1"], "Provides: virtual\n"),
    "needy": (["1.0-1"], "Requires: library\n"),
}
# For each manager, the grains by which Salt picks it, and a script after which Skosh does.
MANAGERS = {
    "dnf": ({"os": "Fedora", "os_family": "RedHat", "osarch": "x86_64"}, "rm /usr/bin/apt-get\n"),
    "zypper": (
        {"os": "SUSE", "os_family": "Suse", "osarch": "x86_64"},
        "rm /usr/bin/apt-get /usr/bin/dnf\n",
    ),
}


def file_of(name: str, version: str) -> Path:
    return REPOSITORY / f"{name}-{version.rpartition(':')[2]}.noarch.rpm"


def prepare() -> None:
    if REPOSITORY.exists():
        return
    settings = {
        "/etc/rpm/macros": "%_dbpath /var/lib/rpm\n",
        "/etc/dnf/dnf.conf": "[main]\ngpgcheck=0\n",
        "/etc/dnf/vars/releasever": "1\n",
        "/etc/yum.repos.d/shop.repo": f"[shop]\nname=Shop\nbaseurl=file://{REPOSITORY}\n",
    }
    for path, text in settings.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    REPOSITORY.mkdir(parents=True)
    for name, (versions, fields) in PACKAGES.items():
        for version in versions:
            _build(name, version, fields)
    shell(
        f"""mkdir {OTHER_REPOSITORY}; cp {file_of("till", "1.0-1")} {OTHER_REPOSITORY}
        createrepo_c .; createrepo_c {OTHER_REPOSITORY}; rpm --initdb
        zypper -n addrepo --no-gpgcheck file://{REPOSITORY} shop; zypper -n refresh; dnf makecache""",
        REPOSITORY,
    )


def _build(name: str, version: str, fields: str) -> None:
    epoch, _, rest = version.rpartition(":")
    number, release = rest.split("-")
    fields += f"Epoch: {epoch}\n" if epoch else ""
    Path("/tmp/package.spec").write_text(
        f"Name: {name}\nVersion: {number}\nRelease: {release}\nBuildArch: noarch\n{fields}"
        f"Summary: A test\nLicense: MIT\n%description\nIt has\ntwo lines.\n"
        f"%install\nmkdir -p %{{buildroot}}/opt; echo {version} > %{{buildroot}}/opt/{name}\n"
        f"%files\n/opt/{name}\n"
    )
    macros = "-D '_topdir /tmp/rpmbuild' -D '__os_install_post %nil'"
    shell(f"rpmbuild -bb {macros} /tmp/package.spec; mv /tmp/rpmbuild/RPMS/*/* .", REPOSITORY)
