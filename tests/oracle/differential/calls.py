"""Cases that compare what functions return, which the results of states do not show."""

import json
from typing import Any

from oracle.differential.case import FOLDER, Case


def returned(*calls: str) -> str:
    """An SLS file that makes each call, such as `user.info('ann')`, and saves what it returns."""
    lines = ["{% set results = [] %}"]
    for function, _, rest in (call.partition("(") for call in calls):
        lines.append(f"{{% do results.append(salt['{function}']({rest}) %}}")
    save = {"name": f"{FOLDER}/returned", "contents": "CONTENTS"}
    state = json.dumps({"save": {"file.managed": [{key: it} for key, it in save.items()]}})
    each_on_a_line = "{{ results | map('json') | list | tojson }}"
    return "\n".join([*lines, state.replace('"CONTENTS"', each_on_a_line)])


def written(function: str, *positional: object, **named: object) -> str:
    """A call as `returned` takes it."""
    words = [repr(it) for it in positional] + [f"{key}={it!r}" for key, it in named.items()]
    return f"{function}({', '.join(words)})"


def once(calls: list[str], before: str = "", **more: Any) -> Case:
    """A case that makes the calls once, in order."""
    return Case(returned(*calls), before, runs=("first",), **more)


def call(function: str, *positional: object, id: str = "", **named: object) -> dict:
    """A `module.run` state, whose changes hold what the function returns."""
    arguments = [*positional, *({key: value} for key, value in named.items())]
    return {id or function.replace(".", "-"): {"module.run": [{function: arguments}]}}


def words(result: dict) -> object:
    """The changes and the comment. That of `module.run` only repeats its changes."""
    is_call = isinstance(result["name"], list)
    return result["changes"], None if is_call else result["comment"]


def shape(value: Any) -> object:
    """A value with each number or text replaced by its type, for figures that keep changing."""
    if isinstance(value, dict):
        return {key: shape(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return sorted({repr(shape(it)) for it in value})
    return type(value).__name__
