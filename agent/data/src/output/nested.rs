//! Salt's default output: an indented tree with sorted keys.

use super::{Colour, Painter, python_str, spaces};
use crate::{
    python,
    text::{printable, printable_keeping},
    value::Value,
};

/// The result has no trailing line end.
pub(super) fn render(value: &Value, indent: usize, painter: Painter, failed: bool) -> String {
    let mut tree = Tree { out: String::new(), painter, failed };
    tree.value(value, indent, "");
    tree.out.pop();
    tree.out
}

struct Tree {
    out: String,
    painter: Painter,
    failed: bool,
}

impl Tree {
    fn value(&mut self, value: &Value, indent: usize, bullet: &str) {
        match value {
            Value::Str(text) => self.text(text, indent, bullet),
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => self.text(text, indent, bullet),
                // Salt prints nothing for bytes that are not UTF-8, so they are shown as Python
                // spells them.
                Err(_) => self.text(&python_str(value), indent, bullet),
            },
            Value::List(items) => {
                for item in items {
                    if matches!(item, Value::List(_) | Value::Map(_)) {
                        self.line(indent, self.structure(Colour::Green), "|_", "\n");
                        self.value(item, indent + 2, "");
                    } else {
                        self.value(item, indent, "- ");
                    }
                }
            }
            Value::Map(map) => {
                let colour = self.structure(Colour::Cyan);
                if indent > 0 {
                    self.line(indent, colour, "----------", "\n");
                }
                for (key, item) in python::sorted(map) {
                    self.line(indent, colour, &printable(&python_str(key)), ":\n");
                    self.value(item, indent + 4, "");
                }
            }
            _ => {
                self.line(indent, Colour::LightYellow, &[bullet, &python_str(value)].concat(), "\n")
            }
        }
    }

    fn text(&mut self, text: &str, indent: usize, bullet: &str) {
        let mut lead = bullet.to_owned();
        for line in python::lines(text) {
            let line = lead + &printable_keeping(&line.replace('\x1b', "?"), &['\t']);
            self.line(indent, Colour::Green, &line, "\n");
            lead = spaces(bullet.len());
        }
    }

    fn structure(&self, usual: Colour) -> Colour {
        if self.failed { Colour::Red } else { usual }
    }

    fn line(&mut self, indent: usize, colour: Colour, text: &str, end: &str) {
        self.out.extend([&spaces(indent), &self.painter.paint(colour, text), end]);
    }
}
