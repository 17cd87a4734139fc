"""file.serialize and file.decode."""

import json
from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.obstacles import arguments
from oracle.differential.targets import existing

COUNT = 20

DATA = [
    {"z": {"b": [1, 2.5, None], "a": "größe"}, "yes": "no", "m": {}},
    {"main": {"Port": 22, "motd": "two\nlines"}, "DEFAULT": {"on": True}},
    {"main": {"port": "1"}},
    ["a", {"b": "1"}, "long words " * 12],
    "text",
]
OLD = {"main": {"port": "1", "kept": "x"}}
SAVED = {
    "yaml": "# gone\nmain: {port: '1', kept: x}\n",
    "json": json.dumps(OLD),
    "configparser": "[main]\nport: 1\n; gone\nkept = %(port)s\n  more\n",
}
OPTIONS = {
    "yaml": [[{"indent": 4}], [{"default_flow_style": True}, {"sort_keys": False}]],
    "json": [[{"indent": None}], [{"sort_keys": False}, {"ensure_ascii": True}]],
    "configparser": [[{"defaults": {"x": "y"}}]],
}


def case(random: Random) -> Case:
    serializer, data = random.choice(["yaml", *SAVED]), random.choice(DATA)
    path, machine = existing(random, SAVED[serializer])
    if random.random() < 0.3:
        path = f"{FOLDER}/{random.choice(['new', 'sub/new'])}"
    if random.random() < 0.1:
        source = random.choice([{"encoded_data": "aGk=\n"}, {"contents_pillar": "coded"}])
        return Case(state("file.decode", path, **source), pillar={"coded": "b2xk"}, **machine)
    options = random.choice([{"dataset": data}, {"dataset_pillar": "app:data"}])
    options[random.choice(["serializer", "formatter"])] = serializer
    options |= arguments(random, 0.4, merge_if_exists=[True], makedirs=[True])
    options |= arguments(
        random,
        0.15,
        serializer_opts=OPTIONS[serializer],
        user=["daemon"],
        mode=[640],
        create=[False],
        encoding=["utf-8"],
        check_cmd=["grep -q main"],
    )
    return Case(state("file.serialize", path, **options), pillar={"app": {"data": data}}, **machine)
