//! `file.keyvalue`.

use skosh_api::contents::text_of;
use skosh_data::{output::is_truthy, text::quoted, value::Value};

use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::{integer, text},
    modules::file::states::named_path,
    system::{Result, files::Text},
};

/// This ends each entry of a diff, which is one string because it may have millions. No text file
/// holds it.
const END: &str = "\0";

pub(crate) fn keyvalue(state: &mut State<'_>) -> Verdict {
    let (path, name) = (named_path(state)?, state.name);
    let mut edit = Edit::of(state)?;
    let is_created = !path.exists() && state.flag("create_if_missing");
    if !path.is_file() && !is_created {
        let comment = format!("unable to open {name}");
        return if state.flag("ignore_if_missing") {
            Ok(Done(comment))
        } else {
            Err(comment.into())
        };
    }
    let old = Text::read(&path, None)?;
    old.body.split_inclusive('\n').for_each(|line| edit.take(line));
    if is_created || state.flag("append_if_not_found") {
        edit.append_missing();
    } else if state.flag("prepend_if_not_found") {
        edit.prepend_missing();
    }

    let Edit { new, diff, changed, pruned, .. } = edit;
    if changed == 0 && pruned.is_empty() {
        return Ok(Done(String::new()));
    }
    // Salt puts each pruned line right after the first entry of the diff.
    let [mut entries, mut gone] =
        [&diff, &pruned].map(|it| it.split_terminator(|c| END.contains(c)));
    let (deleted, shows) = (gone.clone().count(), state.allows("show_changes"));
    let first = entries.next().or_else(|| gone.next());
    let entries = first.into_iter().chain(gone.rev()).chain(entries);
    let success = if state.test {
        let mut comment = format!(
            "File {name} is set to be changed ({changed} lines modified, {deleted} deleted)"
        );
        if shows {
            comment += "\nPredicted diff:\n";
            comment.extend(entries.clone().flat_map(|entry| ["\r\t\t", entry]));
        }
        Would(comment)
    } else {
        old.write(&path, &new)?;
        Done(format!("Changed {changed}, deleted {deleted} lines"))
    };
    if shows {
        state.change("diff", entries.collect::<String>());
    }
    Ok(success)
}

struct Setting {
    key: String,
    value: String,
    /// Python's name for the value's type, unless that is text.
    kind: Option<&'static str>,
    /// How many more lines may have the key. A number below 0 allows any.
    room: i64,
}

impl Setting {
    fn new(key: &Value, value: &Value, room: i64) -> Result<Self> {
        let kind = match value {
            Value::Nil => Some("NoneType"),
            Value::Bool(_) => Some("bool"),
            Value::Int(_) => Some("int"),
            Value::Float(_) => Some("float"),
            Value::List(_) => Some("list"),
            _ => None,
        };
        let (key, value) = (text(key), text_of(value)?.trim_end_matches('\n').to_owned());
        if key.is_empty() || [&key, &value].iter().any(|it| it.contains(['\r', '\n'])) {
            return Err(format!("The key {} and its value must be one line", quoted(&key)).into());
        }
        Ok(Self { key, value, kind, room })
    }
}

struct Edit<'a> {
    state: &'a State<'a>,
    settings: Vec<Setting>,
    separator: String,
    /// The characters that may come before a key. Without them it is white space.
    marks: Option<String>,
    new: String,
    diff: String,
    changed: usize,
    pruned: String,
}

impl<'a> Edit<'a> {
    fn of(state: &'a State<'a>) -> Result<Self> {
        let count = if state.has("count") { integer(state.get("count")) } else { Some(1) };
        let count = count.ok_or("The argument 'count' must be a whole number")?;
        let settings = match (state.has("key") && state.has("value"), state.get("key_values")) {
            (true, Value::Map(_)) => {
                return Err("file.keyvalue can not combine key_values with key and value".into());
            }
            (true, _) => vec![Setting::new(state.get("key"), state.get("value"), count)?],
            (false, Value::Map(all)) if !all.is_empty() => {
                let mut settings = Vec::new();
                for (key, value) in all.iter() {
                    settings.push(Setting::new(key, value, count)?);
                }
                settings
            }
            (false, other) => {
                let fault = if is_truthy(other) { "is not a dictionary" } else { "is empty" };
                let start = "file.keyvalue key and value not supplied and key_values";
                return Err(format!("{start} {fault}").into());
            }
        };
        let separator = state.text("separator").unwrap_or_else(|| "=".into());
        if separator.is_empty() || separator.contains(['\r', '\n']) {
            return Err("The argument 'separator' must be some text without a line end".into());
        }
        let (marks, (new, diff, changed, pruned)) = (state.text("uncomment"), Default::default());
        Ok(Self { state, settings, separator, marks, new, diff, changed, pruned })
    }

    /// Keeps, changes or drops one line of the file.
    fn take(&mut self, line: &str) {
        let state = self.state;
        let folded = |text: &str, argument| match state.flag(argument) {
            true => text.to_lowercase(),
            false => text.into(),
        };
        let (as_key, as_value) = (
            |text: &str| folded(text, "key_ignore_case"),
            |text: &str| folded(text.trim(), "value_ignore_case"),
        );
        let bare = line.trim_start_matches(|letter: char| {
            self.marks.as_ref().map_or(letter.is_whitespace(), |marks| marks.contains(letter))
        });
        let starts_it = |setting: &Setting| as_key(bare).starts_with(&as_key(&setting.key));
        if state.flag("prune") && !self.settings.iter().any(starts_it) {
            return self.pruned.extend(["- ", line, END]);
        }
        let parts = match &*self.separator {
            " " => bare.split_once([' ', '\t']),
            separator => bare.split_once(separator),
        };
        let (key, value) = parts.unwrap_or_default();
        let Some(setting) = self.settings.iter_mut().find(|it| as_key(&it.key) == as_key(key))
        else {
            return self.new.push_str(line);
        };
        let is_wrong = match bare.len() < line.len() {
            true => setting.room > 0,
            false => setting.room == 0 || as_value(value) != as_value(&setting.value),
        };
        if !is_wrong {
            self.new += line;
        } else {
            self.changed += 1;
            self.diff.extend(["- ", line, END]);
            if setting.room != 0 {
                let line = [key, &self.separator, &setting.value].concat();
                self.diff += &match setting.kind {
                    Some(kind) => format!("+ {} (from {kind} type)\n{END}", line.trim_end()),
                    None => format!("+ {line}\n{END}"),
                };
                self.new.extend([&line, "\n"]);
            }
        }
        setting.room -= i64::from(setting.room > 0);
    }

    /// The lines for the keys that were found too seldom, which count as changed.
    fn missing(&mut self) -> Vec<String> {
        let missing = self.settings.iter().filter(|setting| setting.room > 0);
        let line = |it: &Setting| [&it.key, &self.separator, &it.value, "\n"].concat();
        let lines: Vec<String> = missing.map(line).collect();
        self.changed += lines.len();
        lines
    }

    fn append_missing(&mut self) {
        let lines = self.missing();
        if lines.is_empty() {
            return;
        } else if !self.new.is_empty() && !self.new.ends_with('\n') {
            self.new.push('\n');
        }
        self.diff.extend(["- <EOF>\n", END]);
        for line in lines {
            self.diff.extend(["+ ", &line, END]);
            self.new += &line;
        }
        self.diff.extend(["+ <EOF>\n", END]);
    }

    fn prepend_missing(&mut self) {
        let lines = self.missing();
        if !lines.is_empty() {
            let added: String = lines.iter().rev().flat_map(|line| ["+ ", line, END]).collect();
            self.diff.insert_str(0, &format!("  <SOF>\n{END}{added}"));
            self.new.insert_str(0, &lines.into_iter().rev().collect::<String>());
        }
    }
}
