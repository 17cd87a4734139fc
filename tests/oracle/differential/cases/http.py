"""http.query and its states, against a server that tells what it was sent."""

import functools
import subprocess
import sys
from random import Random

from oracle.differential import Case, echo, state
from oracle.differential.calls import call, words
from oracle.differential.choices import some

COUNT = 20
PORT = 8001


@functools.cache
def prepare() -> None:
    server = subprocess.Popen([sys.executable, echo.__file__, str(PORT)], stdout=subprocess.PIPE)
    assert server.stdout and server.stdout.readline()


def _request(random: Random) -> dict:
    options = some(
        random,
        0.25,
        params=[{"a b": "c&d", "e": 1}],
        header_dict=[{"X-Till": "7"}, {"Content-Type": "text/x"}],
        header_list=[["X-Till: 8"]],
        raise_error=[False],
    )
    if random.random() < 0.4:
        options |= {"method": random.choice(["POST", "PUT"])}
        options |= {"data": random.choice(["a=ö", {"a": "b c", "d": 1}])}
    return options | random.choice([{}, {}, {"username": "ann", "password": "p:w"}])


def case(random: Random) -> Case:
    status = random.choice([200, 200, 200, 201, 301, 303, 307, 404, 503])
    kind = random.choice(["json", "json", "latin", "yaml", "chunked"])
    url, options = f"http://127.0.0.1:{PORT}/{status}/{kind}", _request(random)
    if random.random() < 0.5:
        options |= some(random, 0.5, status=[True], text=[True], decode=[True])
        options |= some(random, 0.2, text_out=["/case/out"])
        return Case(call("http.query", url, **options), runs=("first",), view=words)
    options |= random.choice(
        [
            {"status": random.choice([200, "404"])},
            {"status": [200, 503], "status_type": "list"},
            {"status": "20.", "status_type": "pcre"},
            {"match": random.choice(["Köln", "absent"]), **some(random, 0.5, status=[200])},
            {"match": "P(OS|U)T", "match_type": "pcre"},
            {},
        ]
    )
    url = random.choice(9 * [url] + ["http://127.0.0.1:1/"])
    if random.random() < 0.3:
        waiting = {"wait_for": 0.1, "request_interval": 0.1}
        states = state("http.wait_for_successful_query", url, **options, **waiting)
    else:
        states = state("http.query", url, **options)
    return Case(states, runs=("dry", "first"), view=words)
