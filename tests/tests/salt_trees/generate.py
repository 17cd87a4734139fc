"""Writes seeded trees of states and pillar into numbered folders, each with what Salt makes of it.

The caller appends a call of `write_cases`.
"""

import copy
import json
import logging
import os
import random
from pathlib import Path

import salt.config
import salt.pillar
import salt.state
import salt.version
import yaml

ENVS = ["base", "dev", "qa"]
NAMES = ["a", "b", "app", "app.x", "app.y"]
TARGETS = ["*", "till*", "db*", "G@role:till", "not db*", "N@tills"]
MISTAKES = ["G@role:a b", "N@gone", "G@role or till*"]
GRAINS = {"id": "till", "role": "till", "os": "Debian", "os_family": "Debian", "kernel": "Linux"}
SETTINGS = {
    "state_top": ["other.sls", "salt://other.sls"],
    "state_top_saltenv": ENVS,
    "top_file_merging_strategy": ["merge_all", "same"],
    "default_top": ["dev"],
    "env_order": [["qa", "dev", "base"], ["dev", "base"], ["qa"]],
    "state_auto_order": [False],
    "pillarenv": ENVS,
    "pillarenv_from_saltenv": [True],
    "pillar_source_merging_strategy": ["recurse", "overwrite", "none"],
    "pillar_merge_lists": [True],
    "pillar_includes_override_sls": [True],
}


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    # Quotes around Jinja are kept, so it renders to text.
    path.write_text(yaml.safe_dump(data, sort_keys=False))


def path_of(name):
    return "app/init.sls" if name == "app" else name.replace(".", "/") + ".sls"


def top_file(pick, is_pillar):
    def items():
        names = pick.sample([*NAMES, "app.*"], pick.randint(1, 3))
        if is_pillar:
            extras = [[{"order": pick.choice([-1, 2, "1"])}], [{"ignore_missing": True}, "none"]]
        else:
            extras = [[{pick.choice(ENVS): "b"}], [{"match": "glob"}]]
        return pick.choice([*extras, [], [], []]) + names

    def section():
        targets = pick.sample(TARGETS, 2) + pick.choice([[], [], [pick.choice(MISTAKES)]])
        return {target: items() for target in targets}

    return {env: section() for env in pick.sample(ENVS, pick.randint(1, 3))}


def pillar_file(pick, env, name):
    mark = f"{env}:{name}"
    values = [mark, [mark, "all"], {name: 1, "by": mark, "list": [mark]}, None, {}]
    values += ["{{ port|default(0) }}", "{{ pillar.one is defined }} {{ opts.pillarenv }}"]
    data = {
        key: copy.deepcopy(pick.choice(values)) for key in pick.sample(["one", "two", "three"], 2)
    }
    includes = ["a", "b", "app.*", {"b": {"key": "two:in"}}, {"app.y": {"defaults": {"port": 80}}}]
    includes += [".x"] if name.startswith("app") else []
    if pick.random() < 0.4:
        data["include"] = pick.sample(includes, pick.randint(1, 2))
    return data


def make_case(folder, pick):
    settings = {name: pick.choice(it) for name, it in SETTINGS.items() if pick.random() < 0.3}
    if settings.get("pillar_source_merging_strategy") == "overwrite":
        # With both, Salt lets a merge alter its copy of a file that is included again.
        settings.pop("pillar_includes_override_sls", None)
    settings["nodegroups"] = {"tills": "till*"}
    for tree in ["states", "pillar"]:
        for env in ENVS:
            root = folder / tree / env
            for name in NAMES:
                states = {f"{word}-{env}-{name}": "test.nop" for word in ["z", "m"]}
                data = pillar_file(pick, env, name) if tree == "pillar" else states
                write(root / path_of(name), data)
            write(root / "more.sls", top_file(pick, tree == "pillar"))
            for name in ["top.sls", "other.sls"]:
                if pick.random() < 0.75:
                    # By accident, an include lets Salt use an environment that `env_order` omits.
                    includes = pick.random() < 0.4 and "env_order" not in settings
                    include = {"include": ["more"]} if includes else {}
                    write(root / name, top_file(pick, tree == "pillar") | include)
    return {
        "settings": settings,
        "grains": GRAINS,
        "saltenv": pick.choice([None, None, None, *ENVS]),
        "pillarenv": pick.choice([None, None, None, "dev"]),
        "override": pick.choice([{}, {}, {"one": ["given"], "two": {"list": ["given"]}}]),
    }


def ask_salt(folder, case, defaults):
    def opts():
        opts = copy.deepcopy(defaults) | copy.deepcopy(case["settings"])
        opts |= {"cachedir": str(folder / "cache"), "grains": dict(GRAINS)}
        for setting, tree in [("file_roots", "states"), ("pillar_roots", "pillar")]:
            opts[setting] = {env: [str(folder / tree / env)] for env in ENVS}
        return opts

    pillar = salt.pillar.Pillar(
        opts(),
        dict(GRAINS),
        "till",
        case["saltenv"],
        pillar_override=copy.deepcopy(case["override"]),
        pillarenv=case["pillarenv"],
    ).compile_pillar()
    run = salt.state.HighState(opts() | {"saltenv": case["saltenv"]}, initial_pillar={"a": 1})
    top = run.top_matches(run.get_top())
    high, errors = run.render_highstate(top)
    chunks, more_errors = run.state.compile_high_data(high)
    order = None if errors or more_errors else [chunk["__id__"] for chunk in chunks]
    return {"pillar": pillar, "top": top, "order": order}


def write_cases(seeds):
    if salt.version.__version_info__[0] < 3008:
        return
    logging.disable(logging.CRITICAL)
    own = {"root_dir": os.getcwd(), "id": "till", "file_client": "local", "ext_pillar": []}
    defaults = salt.config.apply_minion_config(own)
    for seed in seeds:
        folder = Path(str(seed)).absolute()
        case = make_case(folder, random.Random(seed))
        (folder / "case.json").write_text(json.dumps(case | ask_salt(folder, case, defaults)))
