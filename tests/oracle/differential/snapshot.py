"""What a machine holds, in a form that two machines can be compared by."""

import hashlib
import os
import re
import stat

from oracle.differential.case import FOLDER
from oracle.fleet import Minion

# Each product's own records, and the tools' logs, caches, locks and backups.
IGNORED = re.compile(
    rf"""(
        {Minion.FOLDER} | /etc/salt
      | /var/log | /var/cache | /var/backups | /tmp | /var/tmp | /root/\.cache
      | /var/lib/apt/(lists|periodic) | /var/lib/dpkg/(\w+-old|lock.*|updates|triggers/Lock)
      | /var/lib/(dnf|rpm|zypp) | /root/\.(rpmdb|gnupg) | .*/__pycache__ | .*\.dist-info/RECORD
      | .*\.git(/modules/\w+)?/(index|logs|objects|(FETCH|ORIG)_HEAD|AUTO_MERGE)
      | /etc/(passwd|group|g?shadow|sub[ug]id)- | /etc/\.pwd\.lock
      | /etc/(locale\.gen|default/locale)\.bak
    )(/|$)""",
    re.VERBOSE,
)
# A file's time is compared only if it is before 2020, since such a time was set on purpose.
RECENT = 1_577_836_800
LONGEST_SHOWN = 16 * 1024
ABSENT = "absent"


def take(upper):
    """Describes all of `FOLDER`, and every other path that the overlay's upper layer names."""
    paths = {FOLDER}
    for folder, folders, files, _ in os.fwalk(dir_fd=upper):
        folders[:] = [it for it in folders if not IGNORED.match(f"{folder[1:]}/{it}")]
        paths.update(f"{folder[1:]}/{name}" for name in folders + files)
    for folder, folders, files in os.walk(FOLDER):
        paths.update(f"{folder}/{name}" for name in folders + files)
    return {path: describe(path) for path in paths if not IGNORED.match(path)}


def look_up(snapshot, path):
    """A path that a snapshot lacks is as it is on the machine below, where this must be called."""
    return snapshot[path] if path in snapshot else describe(path)


def describe(path):
    try:
        about = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    words = [stat.filemode(about.st_mode), f"{about.st_uid}:{about.st_gid}"]
    if stat.S_ISLNK(about.st_mode):
        words.append(f"-> {os.readlink(os.fsencode(path))}")
    if stat.S_ISREG(about.st_mode):
        if path.startswith(FOLDER) and about.st_nlink > 1:
            words.append(f"{about.st_nlink} names")
        if path.startswith(FOLDER) and about.st_mtime < RECENT:
            words.append(f"time {int(about.st_mtime)}")
        words.append(_contents(path))
    return " ".join(words)


def _contents(path):
    with open(path, "rb") as file:
        contents = file.read()
    if path.startswith("/var/spool/cron/"):
        # `crontab` heads the file with a temporary name and the time.
        contents = re.sub(rb"(?m)^# \(.* installed on .*\)\n", b"", contents)
    if len(contents) > LONGEST_SHOWN and not path.startswith("/var/lib/dpkg"):
        return f"{len(contents)} bytes, {hashlib.sha256(contents).hexdigest():.16}"
    return repr(contents)
