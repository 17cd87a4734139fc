"""Skosh's master and one minion, as real processes on loopback."""

import json
import shutil
import subprocess
import time
from pathlib import Path

from oracle.sandbox import PATIENCE, PROGRAMS, SHARED


def arguments(*positional, **named):
    """Values as the words of a command line. A word with a `#` would be taken as it stands."""

    def word(value):
        return json.dumps(value, default=str, ensure_ascii=False).replace("#", "\\u0023")

    return [*map(word, positional), *(f"{name}={word(it)}" for name, it in named.items())]


def _start(role, folder, settings):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / role).write_text(json.dumps({"root_dir": str(folder), **settings}))
    with open(folder / "output", "w") as output:
        return subprocess.Popen(
            [PROGRAMS / f"skosh-{role}", "-c", folder],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )


class Master:
    """A master that accepts every key, and downloads from loopback."""

    def __init__(self, **settings):
        self.folder = SHARED / "master"
        shutil.rmtree(self.folder, ignore_errors=True)
        own = {"interface": "127.0.0.1", "auto_accept": True, "download_allow_local": True}
        self.process = _start("master", self.folder, own | {"timeout": PATIENCE} | settings)
        self._wait_for("the master to start", lambda: self.run("skosh-key", "-L").returncode == 0)

    def wait_for_key(self, minion):
        listing = ["skosh-key", "-l", "accepted"]
        self._wait_for(f"{minion}'s key", lambda: minion in self.run(*listing).stdout.decode())

    def _wait_for(self, what, has_happened):
        deadline = time.monotonic() + PATIENCE
        while not has_happened():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Gave up waiting for {what}: {self.output()}")
            time.sleep(0.02)

    def output(self):
        return (self.folder / "output").read_text(errors="replace")

    def run(self, program, *words):
        return subprocess.run(
            [PROGRAMS / program, "-c", self.folder, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE * 2,
        )

    def job(self, minion, *words):
        """The minion's return, whatever the exit code."""
        done = self.run("skosh", "--out=json", "--static", minion, *words)
        try:
            return json.loads(done.stdout)[minion]
        except (ValueError, KeyError):
            raise RuntimeError(f"No return: {done}\n{self.output()}") from None

    def stop(self):
        self.process.kill()
        self.process.wait()


class Minion:
    """A minion whose files are all below `FOLDER`, on the machine that starts it."""

    FOLDER = Path("/var/lib/skosh-test")

    def __init__(self, name, **settings):
        own = {"id": name, "master": "127.0.0.1", "log_size": "64KiB"}
        self.process = _start("minion", self.FOLDER, own | settings)

    def stop(self):
        self.process.terminate()
        self.process.wait()
