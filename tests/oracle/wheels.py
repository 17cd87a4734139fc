"""Gives a machine a few wheels, a pip that looks nowhere else, and a virtual environment."""

import zipfile
from pathlib import Path

from oracle.differential.case import shell

WHEELS = Path("/srv/wheels")
ENVIRONMENT = Path("/srv/environment")
# Each package's versions, and the other fields of its metadata.
PACKAGES = {
    "till": (["1.0", "2.0", "2.1", "3.0rc1"], ""),
    "Shop_Tools": (["1.0", "1.5"], ""),
    "needy": (["1.0"], "Requires-Dist: till>=2\n"),
}


def file_of(name: str, version: str) -> Path:
    return WHEELS / f"{name}-{version}-py3-none-any.whl"


def prepare() -> None:
    if WHEELS.exists():
        return
    WHEELS.mkdir(parents=True)
    for name, (versions, fields) in PACKAGES.items():
        for version in versions:
            _build(name, version, fields)
    settings = f"no-index = yes\nfind-links = {WHEELS}\ndisable-pip-version-check = yes\n"
    Path("/etc/pip.conf").write_text(f"[global]\n{settings}")
    shell(
        f"""rm -rf /root/.config/pip /root/.pip /etc/xdg/pip
        virtualenv --no-periodic-update --no-setuptools --no-wheel {ENVIRONMENT}
        {ENVIRONMENT}/bin/pip install till; {ENVIRONMENT}/bin/pip uninstall -y till""",
        "/",
    )


def _build(name: str, version: str, fields: str) -> None:
    about = f"{name}-{version}.dist-info"
    contents = {
        f"{name.lower()}.py": f"VERSION = '{version}'\n",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{fields}",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{about}/RECORD"
    contents[record] = "".join(f"{path},,\n" for path in [*contents, record])
    with zipfile.ZipFile(file_of(name, version), "w") as wheel:
        for path, text in contents.items():
            wheel.writestr(path, text)
