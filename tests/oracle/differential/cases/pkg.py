"""The states of pkg against packages that are older, newer, held, broken or removed."""

from oracle.differential import Case, state
from oracle.differential.choices import arguments_of, some
from oracle.differential.compare import has_failed
from oracle.differential.snapshot import look_up
from oracle.system import PACKAGES, file_of, prepare

__all__ = ["prepare"]

COUNT = 24
NAMES = ["till", "till", "till", "epoch", "needy", "wishful"]
# Each follows the package's installation.
HISTORIES = 4 * [""] + [
    "echo {name} hold | dpkg --set-selections",
    "echo {name} hold | dpkg --set-selections",
    "echo {name} purge | dpkg --set-selections",
    "echo {name} deinstall | dpkg --set-selections",
    "echo edited > /etc/{name}.conf",
    "dpkg --remove {name}",
    "dpkg --unpack {file}",
    "sed -i '/^Package: {name}$/{{n;s/ok installed/reinstreq half-installed/}}' /var/lib/dpkg/status",
]
LOOSE_VERSIONS = {
    "till": ["latest", "2.*", "*", ">=2", "<2.0", "=2.0-1", "0:2.0-1", "9"],
    "epoch": ["latest", "1.0", "1:*", ">=1:1.5"],
}


def history(random, name):
    if random.random() < 0.25:
        return ""
    file = file_of(name, random.choice(PACKAGES[name][0]))
    library = file_of("library", "1.0") if name == "needy" else ""
    return f"dpkg -i {library} {file}\n{random.choice(HISTORIES).format(name=name, file=file)}\n"


def version(random, name):
    return random.choice(PACKAGES[name][0] + LOOSE_VERSIONS.get(name, []))


def packages(random, names, has_versions):
    """The state's name, and the arguments that list the packages."""
    if len(names) == 1:
        [name] = names
        pinned = {"version": version(random, name)} if has_versions else {}
        return random.choice(6 * [name] + [f"{name}:all"] * has_versions), pinned
    if not has_versions:
        return "both", {random.choice(["pkgs", "pkgs", "names"]): names}
    return "both", {"pkgs": [names[0], {names[1]: version(random, names[1])}]}


def case(random):
    names = list(dict.fromkeys(random.sample(NAMES, random.choice([1, 1, 2]))))
    before = "".join(history(random, name) for name in names)
    function = random.choice(4 * ["installed"] + 2 * ["sources", "latest"] + ["removed", "purged"])
    has_versions = function != "latest" and random.random() < 0.5
    name, arguments = packages(random, names, has_versions)
    if not has_versions and random.random() < 0.08:
        name, arguments = random.choice(["virtual", "unknown", "til*"]), {}
    serve = ""
    if function == "sources":
        files = {name: file_of(name, random.choice(PACKAGES[name][0])) for name in names}
        serve = "".join(f"cp {file} {name}.deb\n" for name, file in files.items())
        urls = [{it: random.choice([f"salt://{it}.deb", str(file)])} for it, file in files.items()]
        function, name, arguments = "installed", "files", {"sources": urls}
    if function in ["installed", "latest"]:
        arguments |= some(random, 0.2, refresh=[False, False, True], install_recommends=[False])
        arguments |= some(random, 0.07, only_upgrade=[True], force_conf_new=[True])
        arguments |= some(random, 0.07, cache_valid_time=[86400], skip_verify=[True])
    if function == "installed":
        arguments |= some(random, 0.3, hold=[True, True, False])
        arguments |= some(random, 0.1, allow_updates=[True], ignore_epoch=[True, False])
    # Salt's dry run refreshes the lists whatever it is told, which the later runs would show.
    is_stale = arguments.get("refresh") is False or "cache_valid_time" in arguments
    runs = ("first", "second", "dry") if is_stale else ("dry", "first", "second")
    return Case(state(f"pkg.{function}", name, **arguments), before, serve=serve, runs=runs)


def _is_half_installed(difference):
    [declaration] = difference.case.states.values()
    return "half-installed" in difference.case.before and "pkg.installed" in declaration


def _is_file_downgraded(difference):
    is_refused = "without --allow-downgrades" in str(difference.salt.returned)
    return is_refused and "sources" in arguments_of(difference) and not has_failed(difference.skosh)


def _is_hold_lost(difference):
    status = "/var/lib/dpkg/status"
    salts, ours = (look_up(run.after, status) for run in [difference.salt, difference.skosh])
    return difference.paths == [status] and salts.count("hold ok") < ours.count("hold ok")


def _is_other_version_removed(difference):
    [declaration] = difference.case.states.values()
    is_pinned = any(isinstance(it, dict) for it in arguments_of(difference).get("pkgs", []))
    is_removal = declaration.keys() & {"pkg.removed", "pkg.purged"}
    return (
        is_pinned and is_removal and difference.run == "first" and not has_failed(difference.skosh)
    )


KNOWN = {
    "A package is half installed": _is_half_installed,
    "A file in `sources` is older than the installed package": _is_file_downgraded,
    "A held package is downgraded": _is_hold_lost,
    "An entry in `pkgs` for removal has a version": _is_other_version_removed,
}
