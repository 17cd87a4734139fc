"""Cases that compare what functions return, which the results of states do not show."""

import json

from oracle.differential.case import FOLDER


def returned(*calls: str) -> str:
    """An SLS file that makes each call, such as `user.info('ann')`, and saves what it returns."""
    lines = ["{% set results = [] %}"]
    lines += [f"{{% do results.append(salt.{call}) %}}" for call in calls]
    save = {"name": f"{FOLDER}/returned", "contents": "CONTENTS"}
    state = json.dumps({"save": {"file.managed": [{key: it} for key, it in save.items()]}})
    return "\n".join([*lines, state.replace('"CONTENTS"', "{{ results | tojson | tojson }}")])
