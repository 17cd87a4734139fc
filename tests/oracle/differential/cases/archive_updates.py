"""archive.extracted a second time, once the archive or what came out of it has changed."""

import hashlib
import io
import tarfile

from oracle.differential import FOLDER, Case, state
from oracle.differential.cases.archive import ROOT, write

COUNT = 20

CHANGES = [
    "true",
    f"echo edited > {ROOT}/app/conf",
    f"rm {ROOT}/app/tool",
    f"rm {ROOT}/app/tool; mkdir {ROOT}/app/tool",
    f"touch {ROOT}/app/own; chown daemon {ROOT}/app/conf",
]
OPTIONS = ["source_hash_update", "skip_files_list_verify", "clean", "force"]


def pack(version, names):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name in names:
            member = tarfile.TarInfo(f"app/{name}")
            member.size = len(version)
            archive.addfile(member, io.BytesIO(version))
    return stream.getvalue()


def case(random):
    old = pack(b"1", ["conf", "tool"])
    new = random.choice([old, pack(b"2", ["conf", "tool"]), pack(b"2", ["conf", "tool", "added"])])
    source, has_hash = f"{FOLDER}/app.tar", random.random() < 0.8
    owner = random.choice([{}, {"user": "games"}])

    def extract(id, data):
        arguments = {name: True for name in OPTIONS if random.random() < 0.3}
        arguments["source_hash_update"] = random.random() < 0.8
        if has_hash:
            arguments["source_hash"] = hashlib.sha256(data).hexdigest()
        return state("archive.extracted", ROOT, id, source=source, **arguments, **owner)

    change = state("cmd.run", f"cp {FOLDER}/new {source}; {random.choice(CHANGES)}")
    states = extract("old", old) | change | extract("new", new)
    return Case(states, before=write("app.tar", old) + write("new", new), runs=("first",))


KNOWN = {
    "`clean` where paths have the wrong type": lambda it: (
        "mkdir" in it.case.sls
        and "already present" in str(it.salt.returned)
        and f"{ROOT}/app/tool" in it.paths
    ),
}
