"""file.managed, with each kind of contents against each thing that may be in their place."""

import hashlib

from oracle.differential import FOLDER, WEB, Case, state
from oracle.differential.obstacles import OUTSIDE, arguments, given, obstacle, script, verdicts
from oracle.differential.targets import LINKS, existing, is_in, printing

COUNT = 110

NEW = "new\n"
CONTENTS = [
    "new",
    "new",
    "",
    "a\n\nb\n\n",
    "a\r\nb\rc\x0cd\u2028e",
    "Größe € ж",
    ["a", "", "b\n", 1, None, True, 1.5],
    [["a", "b"], "c"],
    0,
    False,
    b"text\r\nin bytes",
    b"\x89PNG\r\n\xff",
]
INLINE_TEMPLATES = [
    "{% if false %}x{% endif %}",
    "{% for i in [1, 2] %}{{ i }}\n{% endfor %}",
    "{{ 'a\\r\\nb\\n' }}",
    "{{ user|default('nobody') }} {{ extra|default('unset') }}",
    ["{{ 1 + 1 }}", "", "ä"],
]
TEMPLATES = [
    "{{ name }} {{ user }} {{ group }} {{ mode }} {{ attrs }} {{ source }} {{ extra }}\n",
    "{{ makedirs|default('unseen') }} {{ template|default('unseen') }}",
    "\ufeff{{ 1 + 1 }} ä\r\nb\r\n",
    b"\x89PNG\x00\xff {{ 1 }}",
    "a\rb\r\n\r\n",
    "",
]
PILLAR = {"a": "one\n", "b": {"c": "two"}, "lines": ["x", "y"], "none": None, "number": 7}


def digest(random):
    kind = random.choice(["md5", "sha1", "sha256", "sha512"])
    text = hashlib.new(kind, random.choice([NEW, NEW, NEW, "old\n", "no"]).encode()).hexdigest()
    return random.choice([text, text.upper(), f"{kind}={text}", f"{kind} = {text}"])


def inline(random):
    options = arguments(
        random,
        0.25,
        contents_newline=[False],
        allow_empty=[False],
        encoding=["utf-16", "utf-8-sig", "cp1252", "koi8-r", "ascii", "utf-32-be"],
    )
    if "encoding" in options:
        options |= arguments(
            random, 0.7, encoding_errors=["ignore", "replace", "xmlcharrefreplace"]
        )
    if random.random() < 0.3:
        return {"contents": random.choice(INLINE_TEMPLATES), "template": "jinja", **options}
    return {"contents": random.choice(CONTENTS), **options}


def from_pillar(random):
    keys = ["a", "b:c", "lines", "none", "number", ["a", "b:c"]]
    return {"contents_pillar": random.choice(keys)}


def copied(random):
    local = f"{FOLDER}/source"
    source = random.choice(["salt://new", local, f"file://{local}", ["salt://none", local]])
    hashes = [digest(random), digest(random), "salt://sums", f"{FOLDER}/sums"]
    return {"source": source, **arguments(random, source_hash=hashes, mode=["keep"])}


def downloaded(random):
    checks = [{"source_hash": digest(random)}, {"source_hash": f"{WEB}/sums"}]
    checks += [{"skip_verify": True}, {"use_etag": True}]
    return {"source": f"{WEB}/new", **random.choice(checks)}


def rendered(random):
    return {"source": "salt://template", "template": "jinja", "extra": random.choice([1, "x"])}


def target(random):
    if random.random() < 0.6:
        return existing(random, random.choice(["old\n", "old\n", NEW, "", b"\xe4\x00"]))
    if random.random() < 0.4:
        return f"{FOLDER}/a/b/f", {}
    kind = random.choice(["nothing"] * 4 + ["dangling link", "link to a folder"])
    return f"{FOLDER}/f", {"before": script(OUTSIDE, obstacle(kind, "f"))}


def case(random):
    path, machine = target(random)
    kinds = [inline] * 4 + [copied] * 4 + [downloaded, rendered, rendered, from_pillar]
    chosen = random.choice([*kinds, lambda _: {}])(random)
    options = arguments(
        random,
        0.2,
        user=["daemon", 1],
        owner=["bin"],
        group=["daemon"],
        mode=[600, "0644", "2750"],
        dir_mode=[711],
        follow_symlinks=[False],
        check_cmd=["test -f", "test -f", "grep -q new"],
    )
    options |= arguments(
        random,
        0.08,
        replace=[False, None],
        create=[False],
        show_changes=[False],
        new_file_diff=[True],
    )
    options["makedirs"] = random.random() < 0.8
    sums = f"{hashlib.sha256(NEW.encode()).hexdigest()}  new\n"
    sources = f"{printing(NEW)} > source; chmod 750 source; {printing(sums)} > sums"
    machine["before"] = "\n".join([machine.get("before", ""), sources])
    return Case(
        state("file.managed", path, **options | chosen),
        files={"new": NEW, "sums": sums, "template": random.choice(TEMPLATES)},
        serve="chmod 705 new",
        pillar=PILLAR if "contents_pillar" in chosen else {},
        **machine,
    )


def _is_link_replaced(difference):
    is_link = (
        any(is_in(difference, place) for place in LINKS)
        or "ln -s nowhere" in difference.case.before
    )
    return is_link and given(difference).get("follow_symlinks") is False


KNOWN = {
    "A dangling link is written through": lambda it: (
        "ln -s nowhere" in it.case.before and given(it).get("follow_symlinks", True)
    ),
    "Replaces the link and reports it": lambda it: (
        _is_link_replaced(it) and (not it.paths or False in verdicts(it)[:1])
    ),
    "A dry run of `contents` with an `encoding`": lambda it: (
        it.run == "dry" and "encoding" in given(it) and verdicts(it) != (None, None)
    ),
    "A dry run with `use_etag`": lambda it: (
        it.run == "dry" and "use_etag" in given(it) and verdicts(it)[0] is False
    ),
    "of a new file with `new_file_diff` and a `source`": lambda it: (
        it.run == "dry"
        and {"new_file_diff", "source"} <= given(it).keys()
        and verdicts(it) == (False, None)
    ),
    "A dry run overlooks a change": lambda it: (
        it.run == "dry" and "skip_verify" in given(it) and verdicts(it) == (True, None)
    ),
    "`mode: keep` with a `file://` source": lambda it: (
        given(it).get("mode") == "keep" and "file://" in given(it)["source"]
    ),
}
