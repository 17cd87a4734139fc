"""What the functions of `file`, `cp`, `ini` and `hosts` return, which a template writes to a file."""

from random import Random

from oracle.differential import FOLDER, Case
from oracle.differential.obstacles import OTHER, script

COUNT = 10

BEFORE = script(
    "mkdir -p d/sub/empty other",
    r"printf '[main]\nport = 22\n#user = x\n# BEGIN\n# END\n' > d/a.conf",
    f"printf 'old' > d/sub/b.log; touch -d 2001-02-03 d/sub/b.log; chown {OTHER} d/sub/b.log",
    "chmod 640 d/sub/b.log; ln d/a.conf d/twin; ln -s a.conf d/link; touch d/.hidden",
    r"printf '# about\n10.0.0.1 web db # two\n' > hosts; mount --bind hosts /etc/hosts",
)
D, A, B, LINK, NEW = (f"{FOLDER}/d{it}" for it in ["", "/a.conf", "/sub/b.log", "/link", "/new"])
MD5 = "149603e6c03516362a8da23f624db945"

# Each is a function, its arguments, and perhaps its named ones.
LOOKS = [
    *[(f"file.get_{it}", [B]) for it in ["user", "group", "uid", "gid", "mode", "sum"]],
    *[("file.access", [it, mode]) for it in [A, NEW] for mode in "fx"],
    *[(f"file.{it}", [LINK]) for it in ["is_link", "readlink", "diskusage"]],
    *[("file.check_hash", [B, it]) for it in [MD5, f"md5:{MD5}", "md5=" + "0" * 32]],
    *[("file.path_exists_glob", [f"{D}/{it}"]) for it in ["*/b.*", "*hidden", ".h*"]],
    ("file.readlink", [LINK, True]),
    ("file.is_hardlink", [A]),
    ("file.diskusage", [D]),
    ("file.user_to_uid", ["daemon"]),
    ("file.group_to_gid", ["missing"]),
    ("file.uid_to_user", [4242]),
    ("file.gid_to_group", [0]),
    ("file.contains", [A, " port = 22 "]),
    ("file.contains_regex", [A, "^user", "#"]),
    ("file.search", [A, "^PORT"], {"flags": ["I", "M"]}),
    ("file.find", [D]),
    ("file.find", [D], {"name": "*.conf", "print": "name,size,type,mode,user,md5"}),
    ("file.find", [D], {"type": "d", "mindepth": 1, "maxdepth": 1}),
    ("file.find", [f"{D}/s*"], {"mtime": "+7d", "size": "-1k", "owner": "daemon"}),
    ("file.find", [D], {"iregex": "A|B", "mtime": "-1h", "print": "name"}),
    ("cp.list_states", []),
    ("cp.hash_file", ["salt://site/a"]),
    ("cp.hash_file", ["salt://missing"]),
    ("cp.stat_file", ["salt://site/a"]),
    ("cp.get_file_str", [B]),
    ("cp.is_cached", ["salt://missing"]),
    ("cp.cache_file", ["salt://missing"]),
    ("ini.get_ini", [A]),
    ("ini.get_section", [A, "main"]),
    ("ini.get_option", [A, "main", "port"]),
    ("hosts.list_hosts", []),
    ("hosts.get_ip", ["db"]),
    ("hosts.get_alias", ["10.0.0.1"]),
    ("hosts.has_pair", ["10.0.0.1", ["db", "web"]]),
]
CHANGES = [
    ("file.append", [B, "a", 1]),
    ("file.prepend", [B, "a"]),
    ("file.replace", [B, "o(l)", r"\1"], {"backup": False}),
    ("file.line", [B, "new"], {"mode": "insert", "location": "start"}),
    ("file.blockreplace", [B, "<", ">", "in"], {"append_if_not_found": True}),
    ("file.comment", [B, "^old"], {"backup": False}),
    ("file.uncomment", [A, "missing"]),
    ("file.copy", [B, NEW]),
    ("file.copy", [f"{D}/sub", f"{FOLDER}/other", True]),
    ("file.move", [B, f"{FOLDER}/other"]),
    ("file.rename", [B, NEW]),
    ("file.link", [B, NEW]),
    ("file.symlink", ["sub", LINK, True]),
    ("file.makedirs", [f"{NEW}/deep/file", "daemon", "daemon", 750]),
    ("file.rmdir", [f"{D}/sub/empty"], {"verbose": True}),
    ("file.chown", [LINK, "daemon", "missing"]),
    ("file.lchown", [LINK, "daemon", "daemon"]),
    ("file.chgrp", [B, "root"]),
    ("file.set_mode", [LINK, "0600"]),
    ("file.truncate", [B, 1]),
    ("file.touch", [NEW, 5, 7]),
    ("file.find", [D], {"name": "*.log", "delete": "f"}),
    ("cp.get_template", ["salt://site/a", NEW], {"word": "w"}),
    ("ini.set_option", [A, {"main": {"user": "ann"}, "new": {"a": 1}}]),
    ("ini.remove_option", [A, "main", "port"]),
    ("ini.remove_section", [A, "main"]),
    ("hosts.add_host", ["10.0.0.2", "new"]),
    ("hosts.rm_host", ["10.0.0.1", "db"]),
    ("hosts.set_host", ["10.0.0.1", "a b", "note"]),
    ("hosts.set_comment", ["10.0.0.1", "note"]),
]
SLS = """
{% set answers = [] %}
{% for call in pillar.calls %}
{% do answers.append([call[0], salt[call[0]](*call[1], **(call[2:] or [{}])[0])]) %}
{% endfor %}
/case/answers: {file.managed: [contents: {{ answers | json(indent=1) | json }}]}
"""


def case(random: Random) -> Case:
    calls = [list(call) for call in [*random.sample(LOOKS, k=12), random.choice(CHANGES)]]
    files = {"site/a": "{{ word }}\n", "site/init.sls": ""}
    return Case(SLS, before=BEFORE, files=files, pillar={"calls": calls}, runs=("first",))
