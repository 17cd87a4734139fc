"""Private machines: namespaces whose root is an overlay in memory, above the real one.

Whatever a state writes, installs or starts is gone when the machine's first process ends. The only
network is loopback. It takes root.
"""

import ctypes
import fcntl
import json
import os
import pickle
import signal
import socket
import struct
import sys
import traceback
from pathlib import Path

# This folder is the same on every machine of one run, and no snapshot includes it.
SHARED = Path("/run/oracle")
PROJECT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("SKOSH_TEST_PROGRAMS", PROJECT / "target/debug")).resolve()
# This only ends a hang. A machine that runs tests can stall for many seconds.
PATIENCE = 180
# Further folders that every machine of a run must see.
INPUTS = []

ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "USER": "root",
    "LOGNAME": "root",
    "SHELL": "/bin/sh",
    "LANG": "C.UTF-8",
}

# These sysctls belong to a machine's own namespaces. All others are the real machine's.
OWN_SYSCTLS = ["domainname", "msgmax", "msgmnb", "msgmni", "sem", "shmall", "shmmax", "shmmni"]

NEW_MOUNTS, NEW_UTS, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_PIDS, NEW_NETWORK = 0x20000000, 0x40000000
READ_ONLY, REMOUNT, BIND, RECURSIVE, PRIVATE = 1, 32, 4096, 16384, 1 << 18
DETACH, SET_PARENT_DEATH_SIGNAL, KILL = 2, 1, 9

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name, *arguments):
    arguments = [os.fsencode(it) if isinstance(it, (str, Path)) else it for it in arguments]
    if getattr(_libc, name)(*arguments) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}{arguments}: {os.strerror(code)}")


def mount(source, target, kind=None, flags=0, options=None):
    _call("mount", source, target, kind, ctypes.c_ulong(flags), options)


def bind(source, target, read_only=False):
    mount(source, target, flags=BIND)
    if read_only:
        mount(None, target, flags=BIND | REMOUNT | READ_ONLY)


class Machine:
    """Runs `work(upper)` as the first process of a new machine, and carries its value back.

    `upper` is a descriptor of the overlay's upper layer, which holds all that has been changed.
    `lower(folder)` may first fill a layer between that and the present root.
    """

    def __init__(self, work, lower=None, network=False):
        sys.stdout.flush()
        self._answer, writer = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                _start_namespaces(network)
                value = work(_enter_overlay(lower)), None
            except BaseException:
                value = None, traceback.format_exc()
            sys.stdout.flush()
            with open(writer, "wb") as pipe:
                pickle.dump(value, pipe)
            os._exit(0)
        os.close(writer)

    def result(self):
        """Waits until every process of the machine has ended."""
        with open(self._answer, "rb") as pipe:
            answer = pipe.read()
        os.waitpid(self._pid, 0)
        value, error = pickle.loads(answer) if answer else (None, "it ended with no answer")
        if error:
            raise RuntimeError(f"The private machine failed:\n{error}")
        return value


def run_isolated(work):
    """Runs `work()` on the outermost machine of a run, which has the network and `SHARED`."""

    def start(_upper):
        with socket.socket() as probe:
            set_flags, up = 0x8914, 1
            fcntl.ioctl(probe, set_flags, struct.pack("16sH22x", b"lo", up))
        # Any other name would be looked up.
        socket.sethostname("localhost")
        own = {name: value for name, value in os.environ.items() if name.startswith("SKOSH_")}
        os.environ.clear()
        os.environ.update(ENVIRONMENT | own)
        os.umask(0o022)
        return work()

    if os.geteuid() != 0:
        sys.exit("This suite needs root, to make namespaces.")
    return Machine(start, network=True).result()


def forked(job):
    """What one of Salt's jobs returns as JSON, or its traceback in a list, from a copy of this process."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        signal.alarm(PATIENCE)
        try:
            returned = json.loads(json.dumps(job(), default=repr))
        except Exception:
            returned = [traceback.format_exc()]
        with open(writer, "wb") as pipe:
            pickle.dump(returned, pipe)
        os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        return pickle.load(pipe)


def freeze(writable):
    """Makes this machine's root read-only, but for folders that become empty and writable."""
    kept = {folder: os.open(folder, os.O_RDONLY) for folder in [PROJECT, PROGRAMS, *INPUTS]}
    for folder in writable:
        os.makedirs(folder, exist_ok=True)
        mount("scratch", folder, "tmpfs")
    # What the run needs may be below one of those folders.
    for folder, descriptor in kept.items():
        if not folder.exists():
            folder.mkdir(parents=True)
            bind(f"/proc/self/fd/{descriptor}", folder, read_only=True)
    mount(None, "/", flags=BIND | REMOUNT | READ_ONLY)


def _start_namespaces(network):
    """Returns in the first process of the new namespaces. The caller only waits for that one."""
    _call("prctl", SET_PARENT_DEATH_SIGNAL, KILL)
    _call("unshare", NEW_MOUNTS | NEW_UTS | NEW_IPC | NEW_PIDS | (NEW_NETWORK if network else 0))
    if first := os.fork():
        os.waitpid(first, 0)
        os._exit(0)
    _call("prctl", SET_PARENT_DEATH_SIGNAL, KILL)
    mount(None, "/", flags=RECURSIVE | PRIVATE)


def _enter_overlay(lower):
    is_outermost = not SHARED.is_mount()
    # The layers need a mount point that every machine has, and that hides nothing of the run's.
    mount("layers", "/sys", "tmpfs")
    os.chdir("/sys")
    for name in ["lower", "upper", "work", "root"]:
        os.mkdir(name, 0o755)
    if lower:
        lower(Path("lower").resolve())
    mount("root", "root", "overlay", options="lowerdir=lower:/,upperdir=upper,workdir=work")
    upper = os.open("upper", os.O_RDONLY)
    os.chdir("root")

    mount("run", "run", "tmpfs", options="mode=755")
    os.mkdir("run/lock")
    shared = SHARED.relative_to("/")
    shared.mkdir()
    if is_outermost:
        mount("shared", shared, "tmpfs", options="mode=755")
    else:
        bind(SHARED, shared)
    _mount_kernel_folders()
    # An overlay shows one file system, and these may be on others.
    tools = [sys.base_prefix, sys.prefix, PROJECT, PROGRAMS, os.environ.get("SKOSH_TEST_ORACLE")]
    tools.append(os.environ.get("SKOSH_TEST_DROPPED"))
    for folder in map(Path, filter(None, tools + INPUTS)):
        if not os.path.exists(f".{folder}"):
            os.makedirs(f".{folder}")
            bind(folder, f".{folder}", read_only=True)

    _call("pivot_root", ".", ".")
    _call("umount2", ".", DETACH)
    os.chdir("/")
    return upper


def _mount_kernel_folders():
    mount("proc", "proc", "proc")
    for name in OWN_SYSCTLS:
        bind(f"proc/sys/kernel/{name}", f"proc/sys/kernel/{name}")
    mount("proc/sys", "proc/sys", flags=BIND | RECURSIVE)
    mount(None, "proc/sys", flags=BIND | REMOUNT | READ_ONLY)
    mount("sys", "sys", "sysfs", READ_ONLY)
    mount("dev", "dev", "tmpfs", options="mode=755")
    for name in ["null", "zero", "full", "random", "urandom", "tty"]:
        Path("dev", name).touch()
        bind(f"/dev/{name}", f"dev/{name}")
    os.mkdir("dev/pts")
    mount("pts", "dev/pts", "devpts", options="newinstance,ptmxmode=666")
    os.mkdir("dev/shm")
    os.chmod("dev/shm", 0o1777)
    links = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd"}
    links |= {name: f"fd/{number}" for number, name in enumerate(["stdin", "stdout", "stderr"])}
    for name, target in links.items():
        os.symlink(target, f"dev/{name}")
