//! Finds state declarations by their indentation, in text that would be YAML if it did not hold
//! every branch of each `if`.

use skosh_api::catalogue::TEMPLATE_ARGUMENTS;

use super::{COMPUTED, Checker, Severity};
use crate::{requisites, tree};

/// One `key: value`, `- key: value` or `- word`.
struct Line<'a> {
    number: usize,
    indent: usize,
    is_item: bool,
    key: &'a str,
    /// This is `None` if the line has no colon.
    value: Option<&'a str>,
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

impl<'a> Line<'a> {
    fn parse((index, text): (usize, &'a str)) -> Option<Self> {
        let content = text.trim_start();
        let indent = text.len() - content.len();
        let content = content.split(" #").next()?.trim_end();
        // A line that holds only a `{{ }}` may expand to anything at any depth, so it is skipped.
        if content.starts_with('#') || content.trim_matches([COMPUTED, ' ']).is_empty() {
            return None;
        }
        let item = content.strip_prefix("- ");
        let content = item.unwrap_or(content);
        let pair = content.strip_suffix(':').filter(|key| !key.contains(": ")).map(|key| (key, ""));
        let (key, value) = pair.or(content.split_once(": ")).unzip();
        let (key, value) = (unquoted(key.unwrap_or(content)), value.map(unquoted));
        Some(Self { number: index + 1, indent, is_item: item.is_some(), key, value })
    }
}

/// Groups the lines: each line at the level of the first, with the lines that are nested under it.
fn groups<'a>(lines: &'a [Line<'a>]) -> Vec<(&'a Line<'a>, &'a [Line<'a>])> {
    let (mut groups, mut rest) = (Vec::new(), lines);
    while let Some((head, tail)) = rest.split_first() {
        let is_under = |line: &&Line| {
            line.indent > head.indent || line.indent == head.indent && line.is_item && !head.is_item
        };
        let (under, after) = tail.split_at(tail.iter().take_while(is_under).count());
        groups.push((head, under));
        rest = after;
    }
    groups
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Checker<'_> {
    pub(super) fn states(&mut self, outline: &str) {
        let lines: Vec<Line> = outline.lines().enumerate().filter_map(Line::parse).collect();
        for (id, body) in groups(&lines) {
            match id.key {
                "include" | "exclude" => {}
                "extend" => groups(body).into_iter().for_each(|(id, body)| self.id(id, body)),
                _ => self.id(id, body),
            }
        }
    }

    fn id(&mut self, id: &Line, body: &[Line]) {
        if let Some((state, function)) = id.value.and_then(|value| value.split_once('.')) {
            self.declaration(id.number, state, function, &[]);
        }
        for (head, under) in groups(body).into_iter().filter(|(head, _)| !head.is_item) {
            let items = groups(under);
            let listed = items.iter().find(|(item, _)| item.is_item && item.value.is_none());
            let name = head.key.split_once('.').or(listed.map(|(item, _)| (head.key, item.key)));
            if let Some((state, function)) =
                name.filter(|_| head.value.is_none_or(|it| it.is_empty() || it.starts_with('[')))
            {
                self.declaration(head.number, state, function, &items);
            }
        }
    }

    fn declaration(
        &mut self,
        line: usize,
        state: &str,
        function: &str,
        items: &[(&Line, &[Line])],
    ) {
        if !is_name(state) || !is_name(function) || !state.starts_with(char::is_alphabetic) {
            return;
        }
        self.report.states += 1;
        let name = format!("{state}.{function}");
        let Some(entry) = self.catalogue.state(&name) else {
            return self.error(line, format!("the state '{name}' is not supported"));
        };
        let (before, takes_templates) = (self.report.findings.len(), entry.templated);
        let is_templated = takes_templates && items.iter().any(|(item, _)| item.key == "template");
        for (item, _) in items {
            let Line { number, key, value: Some(value), .. } = **item else { continue };
            let is_literal = !value.is_empty() && !value.contains(COMPUTED);
            match key {
                _ if key.contains(COMPUTED) => {}
                "template"
                    if takes_templates
                        && is_literal
                        && !["jinja", "None", "null", "False", "false"].contains(&value) =>
                {
                    self.error(number, format!("the template engine '{value}' is not supported"));
                }
                "source" if is_templated && is_literal => {
                    let stored = tree::parse_salt_url(value, "").and_then(Result::ok);
                    self.templates.extend(stored.map(|(_, path)| path));
                }
                "name" if state == "module" && is_literal => self.minion_function(value, number),
                _ if state == "module" && key.contains('.') => self.minion_function(key, number),
                "name" | "names" | "order" => {}
                _ if requisites::is_requisite(key)
                    || takes_templates && TEMPLATE_ARGUMENTS.contains(&key) => {}
                _ => match entry.argument(key) {
                    Some(group) if group.is_refused() => {
                        self.error(
                            number,
                            format!("the argument '{key}' of {name} is not supported"),
                        );
                    }
                    Some(_) => {}
                    None => {
                        self.note(
                            Severity::Warning,
                            number,
                            format!("{name} has no argument '{key}'"),
                        );
                    }
                },
            }
        }
        let mut own = self.report.findings.iter().skip(before);
        self.report.working_states += usize::from(own.all(|it| it.severity != Severity::Error));
    }

    fn minion_function(&mut self, name: &str, line: usize) {
        if self.catalogue.function(name).is_none() {
            self.error(line, format!("the function '{name}' is not supported"));
        }
    }
}
