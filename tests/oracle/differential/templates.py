"""Templates as cases. Many share one run, since a machine costs more than a template does."""

from oracle.differential.case import FOLDER, Case, state
from oracle.differential.products import Run

BATCH = 100


def _output(number):
    return f"{FOLDER}/{number}"


def case(templates, pillar):
    """A case that renders each template to a file. `templates` is a map from their numbers."""
    states = {}
    for number in templates:
        source = f"salt://t{number}"
        states |= state(
            "file.managed", _output(number), f"t{number}", source=source, template="jinja"
        )
    files = {f"t{number}": text for number, text in templates.items()}
    return Case(states, files=files, pillar=pillar, runs=("first",))


def part(run, number):
    """What one template's state did in the run of a batch."""
    if not isinstance(run.returned, dict):
        return run
    returned = {key: it for key, it in run.returned.items() if f"_|-t{number}_|-" in key}
    after = {path: it for path, it in run.after.items() if path == _output(number)}
    return Run(returned, {}, after)
