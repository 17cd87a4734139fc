"""Random graphs of states with every kind of requisite. The order of running is compared too."""

from oracle.differential import FOLDER, Case

COUNT = 70

KINDS = ["require", "watch", "onchanges", "onfail", "prereq", "listen"]
VARIANTS = ["require_any", "watch_any", "onchanges_any", "onfail_any", "onfail_all"]
ORDERS = ["first", "last", 1, 2, 2.5, 10_002, 20_000, -1, -2]


def body(random, id):
    """A state's function and arguments. Each command notes that it ran."""
    note = f"echo {id} >> {FOLDER}/log"
    return random.choice(
        [
            ("test.nop", {}),
            ("test.succeed_with_changes", {}),
            ("test.succeed_with_changes", {"name": f"{id}-name"}),
            ("test.succeed_without_changes", {"names": [f"{id}-z", f"{id}-a"]}),
            (random.choice(["test.fail_with_changes", "test.fail_without_changes"]), {}),
            ("cmd.run", {"name": note}),
            ("cmd.run", {"name": f"{note}; touch {FOLDER}/{id}", "creates": f"{FOLDER}/{id}"}),
            ("cmd.run", {"name": note, "onlyif": f"test -s {FOLDER}/log"}),
            ("cmd.wait", {"name": note}),
            ("module.wait", {"cmd.run": [f"touch {FOLDER}/{id}"]}),
            ("file.managed", {"name": f"{FOLDER}/{id}", "contents": id}),
        ]
    )


def reference(random, id, function, arguments):
    module = function.partition(".")[0]
    return random.choice([id, {module: id}, {module: id}, {module: arguments.get("name", id)}])


def link(random, states, earlier, later):
    """Makes one state wait for another, in one of the ways of saying so."""
    kind = random.choice(KINDS + KINDS + VARIANTS)
    owner, target = (earlier, later) if kind == "prereq" else (later, earlier)
    if kind in KINDS and random.random() < 0.3:
        kind, owner, target = f"{kind}_in", target, owner
    named = reference(random, target, *states[target])
    if kind == "listen_in" and isinstance(named, str):
        return
    states[owner][1].setdefault(kind, []).append(named)


def declarations(states):
    return {
        id: {function: [{key: value} for key, value in arguments.items()]}
        for id, (function, arguments) in states.items()
    }


def case(random):
    ids = [f"s{number}" for number in range(random.randint(3, 9))]
    states = {id: body(random, id) for id in ids}
    random.shuffle(ids)
    for _ in range(random.randint(1, len(ids) + 2)):
        earlier, later = sorted(random.sample(range(len(ids)), 2))
        link(random, states, ids[earlier], ids[later])
    for _, arguments in states.values():
        if random.random() < 0.2:
            arguments["order"] = random.choice(ORDERS)
        if random.random() < 0.08:
            arguments["failhard"] = True
    return Case(declarations(states))
