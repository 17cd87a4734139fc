//! Reads what a `stateful` command says that it changed, from JSON or from a last line of
//! `name=value` pairs.

use skosh_data::{
    json,
    value::{Map, Value},
};

use crate::job::arguments::text;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Error {
    #[error("script JSON output must be a JSON object (e.g., {{}})!")]
    NotAnObject,
    #[error("Failed parsing script output! Stdout must be JSON or a line of name=value pairs.")]
    Unreadable,
    #[error("Failed parsing boolean value: {0}")]
    NotYesOrNo(String),
}

#[derive(Debug, Default)]
pub(super) struct Report {
    pub comment: String,
    /// This is empty unless the command said that it changed something.
    pub changes: Map,
}

/// `ran` is what `cmd.run_all` returned.
pub(super) fn read(ran: &Map) -> Result<Report, Error> {
    let [stdout, stderr] =
        ["stdout", "stderr"].map(|key| ran.get(key).map(text).unwrap_or_default());
    if stdout.is_empty() {
        return Ok(Report { comment: stderr, ..Report::default() });
    }
    let (mut said, earlier) = match json::parse_output(&stdout) {
        Ok(Value::Map(said)) => (said, ""),
        Ok(_) => return Err(Error::NotAnObject),
        Err(_) => {
            let (earlier, last) = stdout.trim_end().rsplit_once('\n').unwrap_or(("", &stdout));
            (pairs(last).ok_or(Error::Unreadable)?, earlier)
        }
    };
    let comment = said.remove("comment").as_ref().map(text).unwrap_or_default();
    let changed = said.get("changed").map_or_else(|| "no".into(), text);
    match changed.to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => {}
        "false" | "no" | "0" => return Ok(Report { comment, ..Report::default() }),
        _ => return Err(Error::NotYesOrNo(changed)),
    }
    for (key, value) in ran.iter() {
        if said.get(&text(key)).is_none() {
            said.insert(key.clone(), value.clone());
        }
    }
    said.insert("stdout", earlier);
    Ok(Report { comment, changes: said })
}

/// Parses words such as `a=b c='d e'`.
fn pairs(line: &str) -> Option<Map> {
    let mut found = Map::new();
    for word in skosh_os::words::split_native(line).ok()? {
        let (name, value) = word.split_once('=')?;
        found.insert(name, value);
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use skosh_data::map;

    use super::*;

    fn report(stdout: &str) -> Result<(String, Value), Error> {
        let ran = map! { "retcode" => 0, "stdout" => stdout };
        read(ran.as_map().unwrap()).map(|report| (report.comment, report.changes.into()))
    }

    #[test]
    fn the_last_line_is_split_as_a_shell_would() {
        let changes = map! { "changed" => "Yes", "n" => "1", "retcode" => 0, "stdout" => "before" };
        let said = report("before\nchanged=Yes\tcomment=it\" \"is n=1\n");
        assert_eq!(said, Ok(("it is".into(), changes)));
        assert_eq!(report(r#"{"changed": false, "comment": "ok"}"#), Ok(("ok".into(), map! {})));
    }

    #[test]
    fn an_answer_that_is_not_understood_is_never_taken_for_no_change() {
        assert_eq!(report("changed=maybe"), Err(Error::NotYesOrNo("maybe".into())));
        assert_eq!(report("[1]"), Err(Error::NotAnObject));
        for stdout in ["all done", "{changed: true}", "comment=\"open\" stray"] {
            assert_eq!(report(stdout), Err(Error::Unreadable), "{stdout}");
        }
    }
}
