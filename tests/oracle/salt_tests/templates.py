"""Salt's unit tests of Jinja render in Python. Each template is rendered again here, by Skosh."""

import contextlib
from pathlib import Path
from unittest import mock

import jinja2
import yaml

from oracle.salt_tests.loaders import SCRATCH, Dumper, Products

# Skosh has its own values for these.
BUILT_IN = {"salt", "opts", "saltenv", "_salt_trust", "__salt__", "__opts__"}
OUTPUT = Path("/tmp/rendered")
OPTIONS = ["trim_blocks", "lstrip_blocks", "line_statement_prefix", "line_comment_prefix"]


class Recorder:
    """Notes each template that is rendered, and where Skosh gives another result."""

    def __init__(self):
        self.rendered, self.differences = 0, []
        self._sources, self._imported, self._depth = {}, {}, 0

    @contextlib.contextmanager
    def recording(self):
        environment = jinja2.Environment
        from_string, compile_, render = (
            environment.from_string,
            environment.compile,
            jinja2.Template.render,
        )

        def note_source(env, source, *rest, **named):
            template = from_string(env, source, *rest, **named)
            self._sources[template] = source
            return template

        def note_import(env, source, name=None, *rest, **named):
            if name:
                self._imported[name] = source
            return compile_(env, source, name, *rest, **named)

        def render_twice(template, *positional, **named):
            variables, text = _plain(dict(*positional, **named)), None
            self._depth += 1
            try:
                text = render(template, *positional, **named)
                return text
            finally:
                self._depth -= 1
                if self._depth == 0:
                    self._compare(template, variables, text)

        with (
            mock.patch.object(environment, "from_string", note_source),
            mock.patch.object(environment, "compile", note_import),
            mock.patch.object(jinja2.Template, "render", render_twice),
        ):
            yield

    def _compare(self, template, variables, wanted):
        source = self._sources.get(template) or self._imported.get(template.name, "")
        env = template.environment
        options = {name: getattr(env, name) for name in OPTIONS if getattr(env, name)}
        header = f"#jinja2: {jinja2.utils.htmlsafe_json_dumps(options)}\n" if options else ""
        for name, text in (self._imported | {"template": header + source}).items():
            path = SCRATCH / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        OUTPUT.unlink(missing_ok=True)
        products = Products.running or Products({})
        arguments = {"source": "salt://template", "template": "jinja", "context": variables}
        returned = products.single("file.managed", OUTPUT, **arguments)
        got = OUTPUT.read_text() if OUTPUT.exists() else None
        # Salt puts back the last line end, which Jinja drops.
        if wanted is not None and (header + source).endswith("\n"):
            wanted += "\n"
        self.rendered += 1
        if got != wanted:
            said = [it["comment"] for it in returned.values()] if got is None else ""
            self.differences.append(f"{source!r}\n  Salt : {wanted!r}\n  Skosh: {got!r} {said}")


def _plain(variables):
    """Copies the variables that YAML can carry."""
    kept = {}
    for name, value in variables.items():
        with contextlib.suppress(yaml.YAMLError):
            text = yaml.dump(value, Dumper=Dumper, sort_keys=False)
            kept |= {} if name in BUILT_IN else {name: yaml.safe_load(text)}
    return kept
