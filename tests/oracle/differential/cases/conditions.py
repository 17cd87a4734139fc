"""The arguments that every state takes, on the states of `cmd`, `module` and `test`."""

from oracle.differential import FOLDER, Case, state

COUNT = 50

THERE, ABSENT = f"{FOLDER}/there", f"{FOLDER}/absent"


def condition(random):
    path = random.choice([THERE, ABSENT])
    return random.choice(
        [
            f"echo tested >> {FOLDER}/log; test -e {path}",
            f"umask >> {FOLDER}/log; test $(id -un) = root",
            'test -n "$WORD"',
            "exit 3",
            {"fun": "file.file_exists", "args": [path]},
            {"fun": "file.file_exists", "path": f"__slot__:salt:test.echo({path})"},
            {"fun": "test.arg", "a": random.choice([0, 1]), "get_return": "kwargs:a"},
            random.choice([True, False, 0]),
        ]
    )


def body(random, id):
    out = f"{FOLDER}/{id}"
    slot = f"__slot__:salt:cmd.run_all('cat {THERE}').stdout ~ ' and more'"
    truth = random.choice([True, False])
    return random.choice(
        [
            ("cmd.run", f"echo ran >> {out}", {}),
            ("cmd.run", f"echo ran >> {out}", {"runas": "nobody"}),
            ("cmd.run", f"echo ran >> {out}", {"umask": "027"}),
            ("cmd.run", f"echo ran >> {out}; test $(wc -l < {out}) -ge 2", {}),
            ("file.managed", f"__slot__:salt:test.echo({out})", {"contents": slot}),
            ("module.run", id, {"cmd.run": [f"touch {out}"], "test.echo": [{"text": "a"}]}),
            ("module.run", id, {"cmd.run": [f"touch {out}"], "runas": "nobody"}),
            ("module.run", id, {"test.arg": [{"inner": {"result": truth}}]}),
            ("module.run", id, {"cmd.run_all": ["false"], "cmd.run:next": [f"touch {out}"]}),
            ("module.run", "cmd.run", {"cmd": f"touch {out}"}),
            ("module.run", "test.arg", {"args": [1], "result": False, "kwargs": {"a": 1}}),
            (
                "test.configurable_test_state",
                id,
                {"changes": truth, "result": random.random() < 0.7},
            ),
            ("test.show_notification", id, {"text": random.choice(["hello", ["a", "b"]])}),
            ("test.fail_without_changes", id, {"parallel": truth, "failhard": True}),
        ]
    )


def common(random, function):
    def some():
        return random.choice([condition(random), [condition(random), condition(random)]])

    options = {
        "onlyif": some(),
        "unless": some(),
        "creates": random.choice([THERE, ABSENT, [THERE, ABSENT], [THERE], []]),
        "no_log": True,
    }
    if function != "file.managed":
        options["check_cmd"] = random.choice([[f"id -un >> {FOLDER}/log"], ["true", "false"]])
    if function == "cmd.run":
        options["env"] = [{"WORD": "set"}]
        options["cwd"] = random.choice([FOLDER, ABSENT])
        options["success_retcodes"] = [3]
        options["cmd_opts_exclude"] = random.choice(["env", ["cwd", "runas"]])
    chosen = dict(random.sample(list(options.items()), random.randint(0, 3)))
    # Salt forgets a condition's `fun` once it has tested it.
    if "'fun'" not in str(chosen) and function == "cmd.run" and random.random() < 0.5:
        chosen["retry"] = {"attempts": 3, "interval": 0, "until": random.random() < 0.8}
    return chosen


def case(random):
    states = {}
    for id in ["a", "b", "c"]:
        function, name, arguments = body(random, id)
        states |= state(function, name, id, **arguments, **common(random, function))
        # Salt would take a failed command's exit code for that of the next condition's function.
        states |= state("cmd.run", "true", f"after-{id}", check_cmd="true", creates=THERE)
    return Case(states, before="echo there > there; touch log; chmod 666 log; chmod 777 .")


def salt_stopped_at_a_parallel_check(difference):
    ran = list(difference.salt.results)
    if not ran or len(ran) >= len(difference.skosh.results):
        return False
    [listed] = difference.case.states[ran[-1].split("_|-")[1]].values()
    return {"parallel": True} in listed and {"check_cmd": ["true", "false"]} in listed


KNOWN = {"`parallel`": salt_stopped_at_a_parallel_check}
