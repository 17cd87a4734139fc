"""Trees of SLS files with `include`, `extend`, `exclude`, `names`, `use` and `order`."""

import yaml

from oracle.differential import FOLDER, Case

COUNT = 40

FILES = ["case", "one", "two", "three"]


def note(text):
    return f"echo {text} $WORD >> {FOLDER}/log"


def arguments(random, id, earlier):
    """Some arguments for a command. It waits only for `earlier` IDs, so there is no cycle."""
    options = [
        {"env": [{"WORD": f"word-{id}"}]},
        {"order": random.choice(["first", "last", 5, 10_001, -3])},
        {"unless": random.choice(["true", "false"])},
    ]
    for kind in ["require", "onchanges", "onchanges_any", "watch", "listen"] if earlier else []:
        options.append({kind: [{"cmd": random.choice(earlier)}]})
    return random.sample(options, random.randint(0, 2))


def declaration(random, id, earlier, later):
    own = [{note(f"{id}-own"): [{"env": [{"WORD": "own"}]}]}, note(f"{id}-b"), note(f"{id}-b")]
    items = [random.choice([{"name": note(id)}] * 3 + [{"names": own}])]
    items += arguments(random, id, earlier)
    for kind, others in [("use", earlier), ("use_in", later), ("require_in", later)]:
        if others and random.random() < 0.15:
            items.append({kind: [{"cmd": random.choice(others)}]})
    function = random.choice(["run", "run", "run", "wait"])
    states = random.choice([{f"cmd.{function}": items}, {"cmd": [function, *items]}])
    return random.choice([{}, {}, {"test.nop": []}]) | states


def extension(random, id, earlier, later):
    items = arguments(random, f"more-{id}", earlier)
    items += random.choice([[], [], [{"name": note(f"{id}-renamed")}], ["run"]])
    if later and random.random() < 0.3:
        items.append({"require_in": [{"cmd": random.choice(later)}]})
    return {"cmd": items} | random.choice([{}, {}, {"test.succeed_with_changes": []}])


def case(random):
    ids = [f"s{number}" for number in range(random.randint(4, 8))]
    random.shuffle(ids)
    files = {name: {} for name in FILES}
    for position, id in enumerate(ids):
        around = ids[:position], ids[position + 1 :]
        files[random.choice(FILES)][id] = declaration(random, id, *around)
        if random.random() < 0.3:
            extend = files[random.choice(FILES)].setdefault("extend", {})
            extend[id] = extension(random, id, *around)
    for position, name in enumerate(FILES[1:], 1):
        for includer in {random.choice(FILES[:position]), random.choice(FILES)} - {name}:
            files[includer].setdefault("include", []).append(name)
    if random.random() < 0.3:
        files["case"]["last"] = {"test.nop": [{"watch": [{"sls": random.choice(["one", "t*"])}]}]}
    excluded = random.choice([None] * 5 + [{"id": ids[-1]}, {"sls": "three"}])
    if excluded:
        files["case"]["exclude"] = [excluded]
    texts = {f"{name}.sls": yaml.safe_dump(it, sort_keys=False) for name, it in files.items()}
    return Case(texts.pop("case.sls"), files=texts, runs=("first",))
