"""archive.extracted: each format and tool, against what may be in the destination already."""

import base64
import bz2
import gzip
import hashlib
import io
import lzma
import stat
import tarfile
import zipfile

from oracle.differential import FOLDER, WEB, Case, state

COUNT = 110

ROOT = f"{FOLDER}/opt"
TIME = 1_300_000_000
LONG = "long-" * 30
# Each member is a name, a tar type, a mode, and its contents or target.
FOLDERS = [("app", tarfile.DIRTYPE, 0o750, ""), ("app/bin", tarfile.DIRTYPE, 0o2775, "")]
FILES = [
    ("app/bin/tool", tarfile.REGTYPE, 0o4755, "tool\n"),
    ("app/conf", tarfile.REGTYPE, 0o666, "new\n"),
    ("app/README.md", tarfile.REGTYPE, 0o444, ""),
]
EXTRAS = [
    ("app/current", tarfile.SYMTYPE, 0o777, "bin/tool"),
    ("app/dangling", tarfile.SYMTYPE, 0o777, "nowhere"),
    ("app/empty", tarfile.DIRTYPE, 0o555, ""),
    ("app/caf\xe9 \u2603", tarfile.REGTYPE, 0o644, "text\n"),
    ("app/-[star]*", tarfile.REGTYPE, 0o600, "odd\n"),
    (f"app/{LONG}/deep/.git", tarfile.REGTYPE, 0o640, "x" * 70_000),
]
TAR_EXTRAS = [
    ("app/same", tarfile.LNKTYPE, 0o4755, "app/bin/tool"),
    ("app/latin-\udce9", tarfile.REGTYPE, 0o644, "bytes\n"),
    ("app/system", tarfile.SYMTYPE, 0o777, "/etc/hostname"),
]
BACKSLASH = ("app/back\\slash*", tarfile.REGTYPE, 0o600, "")
BESIDE = [("notes", tarfile.REGTYPE, 0o4711, "top\n"), ("more", tarfile.DIRTYPE, 0o700, "")]
OWNERS = [(0, "root"), (4242, "daemon"), (4243, "nobody-here"), (1, "")]

COMPRESSIONS = {
    "tar": (bytes, ""),
    "tar.gz": (lambda data: gzip.compress(data, mtime=0), "z"),
    "tgz": (lambda data: gzip.compress(data[:700]) + gzip.compress(data[700:]), "--gzip"),
    "tar.bz2": (bz2.compress, "-j"),
    "tar.xz": (lzma.compress, "xvJf"),
    "tar.lzma": (lambda data: lzma.compress(data, lzma.FORMAT_ALONE), "--lzma"),
}
TAR_OPTIONS = [
    "--strip-components=1",
    "--strip 2",
    "--skip-old-files",
    "--keep-old-files",
    "--keep-newer-files",
    "--no-overwrite-dir",
    "--exclude='*.md'",
    "--exclude conf --exclude-vcs",
    "--anchored --exclude=conf --exclude='app/R*'",
    "--no-wildcards-match-slash --exclude='a*l' --ignore-case --exclude='*.MD'",
    "--no-same-owner",
    "--numeric-owner",
    "--no-same-permissions",
    "--owner=nobody -mp",
    "--overwrite app/bin/",
    "--wildcards '*/c[n-p]nf' 'app/b?n'",
    "--no-anchored conf",
    "--transform 's,^app,renamed,'",
    r"--transform='s/\(to\)ol/\1y/g' --strip-components=1",
]
ZIP_OPTIONS = ["-o", "-n", "-oj", "-o -K", "-uo", "-o -DD", "-o -LL", "-o -X"]

# Scripts that run in the destination.
THERE = [
    "mkdir -m 700 app; echo own > app/own",
    "mkdir app; echo old > app/conf; chown games:games app/conf; chmod 640 app/conf",
    "mkdir app; echo old > app/conf; touch -d 2001-01-01 app/conf",
    "mkdir -p app/conf; echo own > app/conf/own",
    "mkdir app; echo own > target; ln -s ../target app/conf",
    "mkdir app; ln -s nowhere app/conf",
    "mkdir app real; ln -s ../real app/bin",
    "chgrp games .; chmod g+s .; echo own > own",
    "mkdir app; mount -t tmpfs -o mode=755 none app",
    "mkdir app ../volume; mount --bind ../volume app",
    "mkdir app; echo old | tee app/conf > ../mounted; mount --bind ../mounted app/conf",
]
ARGUMENTS = [
    {"user": "games"},
    {"group": "games"},
    {"user": "games", "group": "daemon"},
    {"user": "games", "enforce_ownership_on": f"{ROOT}/app/bin"},
    {"overwrite": True},
    {"clean": True},
    {"clean_parent": True},
    {"force": True},
    {"if_missing": f"{ROOT}/app/conf"},
    {"if_missing": f"{ROOT}/never"},
    {"trim_output": 2},
]


def members(random, is_tar):
    chosen = (FOLDERS if random.random() < 0.8 else []) + FILES
    chosen += [BACKSLASH] * (random.random() < 0.05)
    chosen += random.sample(EXTRAS + (TAR_EXTRAS if is_tar else []), random.randrange(5))
    return chosen + (BESIDE if random.random() < 0.15 else [])


def pack_tar(random, chosen, prefix):
    stream = io.BytesIO()
    number, account = random.choice(OWNERS)
    form = random.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    top = [("", tarfile.DIRTYPE, 0o751, "")] if prefix else []
    with tarfile.open(fileobj=stream, mode="w", format=form) as archive:
        for name, kind, mode, text in top + chosen:
            member = tarfile.TarInfo(prefix + name)
            member.type, member.mode, member.mtime = kind, mode, TIME
            member.uid = member.gid = number
            member.uname = member.gname = account
            if kind == tarfile.REGTYPE:
                member.size = len(text)
            else:
                member.linkname = prefix + text if kind == tarfile.LNKTYPE else text
            archive.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()


def pack_zip(random, chosen, methods):
    kinds = {tarfile.DIRTYPE: stat.S_IFDIR, tarfile.SYMTYPE: stat.S_IFLNK}
    stream, is_from_dos = io.BytesIO(), random.random() < 0.3
    with zipfile.ZipFile(stream, "w") as archive:
        for name, kind, mode, text in chosen:
            member = zipfile.ZipInfo(name + "/" * (kind == tarfile.DIRTYPE), (2011, 3, 4, 5, 6, 8))
            member.external_attr = (kinds.get(kind, stat.S_IFREG) | mode) << 16
            if is_from_dos and name.isascii():
                member.create_system, member.external_attr = 0, 0x20 | (not mode & 0o200)
            archive.writestr(member, text, random.choice(methods))
    return stream.getvalue()


def tar_case(random, arguments):
    ending, (compress, option) = random.choice(list(COMPRESSIONS.items()))
    if random.random() < 0.6:
        # GNU tar does not always recognise lzma by itself.
        first = option if random.random() < 0.5 or ending == "tar.lzma" else ""
        arguments["options"] = f"{first} {random.choice(TAR_OPTIONS)}".strip()
    prefix = "./" if random.random() < 0.15 and "clean" not in arguments else ""
    return f"app.{ending}", compress(pack_tar(random, members(random, True), prefix))


def zip_case(random, arguments):
    chosen = members(random, False)
    methods = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2]
    if random.random() < 0.4:
        arguments["options"] = random.choice(ZIP_OPTIONS)
    else:
        methods.append(zipfile.ZIP_LZMA)
        arguments["extract_perms"] = random.random() < 0.7
        # Salt cannot extract a link where there is one already.
        if "overwrite" in arguments:
            chosen = [it for it in chosen if it[1] != tarfile.SYMTYPE]
    return "app.zip", pack_zip(random, chosen, methods)


def write(path, data):
    return f"echo {base64.b64encode(gzip.compress(data)).decode()} | base64 -d | gunzip > {path}\n"


def destination(random, arguments):
    """Scripts for the upper and the lower layer."""
    there = random.choice(THERE)
    # Salt fails where it cannot remove a mount point, but only after it has emptied it.
    if "mount" in there and arguments.keys() & {"clean", "clean_parent"}:
        there = THERE[0]
    # The commands cannot replace a file that is a mount point.
    if "../mounted" in there and "options" in arguments:
        there = THERE[1]
    match random.choice(["nothing", "folder", "folder", "lower", "link"]):
        case "nothing":
            return "", ""
        case "lower" if "mount" not in there:
            return "", f"mkdir opt; cd opt; {there}"
        case "link":
            return f"mkdir linked; ln -s linked opt; cd linked; {there}", ""
    return f"mkdir opt; cd opt; {there}", ""


def case(random):
    arguments = {"enforce_toplevel": random.random() < 0.3}
    for chosen in random.sample(ARGUMENTS, random.randrange(3)):
        arguments |= chosen
    name, data = random.choice([tar_case, tar_case, zip_case])(random, arguments)
    before, lower = destination(random, arguments)
    source = random.choice([f"{FOLDER}/{name}", f"salt://{name}", f"{WEB}/{name}"])
    if source.startswith(FOLDER):
        before = write(name, data) + before
    digest = hashlib.new(random.choice(["md5", "sha256"]), data).hexdigest()
    files = {name: data, "sums": f"{'0' * 64}  other\n{digest} *dist/{name}\n"}
    if source.startswith(WEB) or random.random() < 0.3:
        arguments["source_hash"] = random.choice([digest, "salt://sums", f"{WEB}/sums"])
    states = state("archive.extracted", ROOT, source=source, **arguments)
    return Case(states, before=before, lower=lower, files=files)


def _has(difference, argument):
    return f"- {argument}: true" in difference.case.sls


KNOWN = {
    "A destination that is a link, for an archive": lambda it: (
        "ln -s linked opt" in it.case.before
        and any(sign in str(it.salt.returned) for sign in ["- ./", f"{ROOT}/./"])
    ),
    "A backslash in a name in an archive": lambda it: (
        it.run == "second" and any(path.endswith("back\\slash*") for path in it.skosh.after)
    ),
    "A dry run of `archive.extracted` with `force`": lambda it: (
        it.run == "dry" and _has(it, "force") and "removed" in str(it.salt.returned)
    ),
}
