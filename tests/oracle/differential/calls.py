"""Cases that compare what functions return, which the results of states do not show."""

import json

from oracle.differential.case import FOLDER


def returned(*calls: str) -> str:
    """An SLS file that makes each call, such as `user.info('ann')`, and saves what it returns."""
    lines = ["{% set results = [] %}"]
    for function, _, rest in (call.partition("(") for call in calls):
        lines.append(f"{{% do results.append(salt['{function}']({rest}) %}}")
    save = {"name": f"{FOLDER}/returned", "contents": "CONTENTS"}
    state = json.dumps({"save": {"file.managed": [{key: it} for key, it in save.items()]}})
    each_on_a_line = "{{ results | map('json') | list | tojson }}"
    return "\n".join([*lines, state.replace('"CONTENTS"', each_on_a_line)])
