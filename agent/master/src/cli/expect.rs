//! `skosh-key --expect`: keys that are accepted beforehand, from a factory's list.

use std::{collections::BTreeMap, path::Path};

use skosh_core::key::Fingerprint;
use skosh_data::text::quoted;
use skosh_host::settings;

use super::{Error, client::Client};
use crate::control::{ExpectedChange, Reply, Request};

/// The expected keys that have not come yet.
type Waiting = Vec<(String, Fingerprint)>;

pub(super) fn change(client: &mut Client, changes: Vec<ExpectedChange>) -> Result<Waiting, Error> {
    let Reply::Expected(waiting) = client.ask(&Request::Expect(changes))? else {
        return Err(Error::UnexpectedReply);
    };
    Ok(waiting.into_iter().map(|(id, fingerprint)| (id, Fingerprint(fingerprint))).collect())
}

pub(super) fn add(client: &mut Client, file: &Path) -> Result<Waiting, Error> {
    let text = settings::read_text(file)?;
    let listed = parse(&text)
        .map_err(|why| Error::Usage(format!("{}: {why}. Nothing was done", file.display())))?;
    change(client, listed.into_iter().map(|(id, it)| (id.into(), Some(it.0))).collect())
}

pub(super) fn remove(
    client: &mut Client,
    pattern: &str,
    matches: &dyn Fn(&str) -> bool,
) -> Result<Waiting, Error> {
    let ids = change(client, Vec::new())?.into_iter().filter(|(id, _)| matches(id));
    let changes: Vec<_> = ids.map(|(id, _)| (id, None)).collect();
    if changes.is_empty() {
        let pattern = quoted(pattern);
        return Err(Error::Usage(format!(
            "the key glob {pattern} does not match any expected keys"
        )));
    }
    change(client, changes)
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum BadList {
    #[error("it lists no key")]
    Empty,
    #[error("line {0}: {1}")]
    Line(usize, String),
}

fn parse(text: &str) -> Result<BTreeMap<&str, Fingerprint>, BadList> {
    let mut listed = BTreeMap::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let wrong = |why: &dyn std::fmt::Display| BadList::Line(number, why.to_string());
        let (id, fingerprint) = line
            .split_once(char::is_whitespace)
            .ok_or_else(|| wrong(&"write `ID: FINGERPRINT`"))?;
        let id = id.strip_suffix(':').unwrap_or(id);
        skosh_core::id::check(id).map_err(|why| wrong(&why))?;
        let fingerprint = fingerprint.trim().parse().map_err(|why| wrong(&why))?;
        if listed.insert(id, fingerprint).is_some_and(|earlier| earlier != fingerprint) {
            return Err(wrong(&format_args!("{id} is listed with two keys")));
        }
    }
    if listed.is_empty() { Err(BadList::Empty) } else { Ok(listed) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_line_is_named() {
        let [one, two] = [1, 2].map(|byte| Fingerprint([byte; 32]));
        let text = format!("# batch 7\na:b:  {one}\n\n c\t{two}\nc: {two}");
        assert_eq!(parse(&text), Ok([("a:b", one), ("c", two)].into()));
        for (text, why) in [
            ("", "it lists no key"),
            ("\ngate-1", "line 2: write `ID: FINGERPRINT`"),
            ("gate-1: 01:02", "line 1: a fingerprint is 32 hex pairs"),
            (&format!("a/b: {one}"), "line 1: an id cannot hold '/'"),
            (&format!("a: {one}\na: {two}"), "line 2: a is listed with two keys"),
        ] {
            assert!(parse(text).unwrap_err().to_string().starts_with(why), "{text}");
        }
    }
}
