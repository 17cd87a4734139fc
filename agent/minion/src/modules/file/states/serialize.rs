//! `file.serialize` and `file.decode`. The master has already turned their data into bytes.

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_host::durable;

use super::{
    managed::{self, Wanted},
    named_path, needs_newer_master,
};
use crate::{
    apply::{Done, State, Verdict, Would},
    system::{
        files,
        files::{At, Content, hash},
    },
};

pub(super) fn serialize(state: &mut State<'_>) -> Verdict {
    let (path, name) = (named_path(state)?, state.name);
    if !state.allows("create") && !path.is_file() {
        return Ok(Done(format!("File {name} is not present and is not set for creation")));
    }
    let Value::Bytes(bytes) = state.get("dataset") else { return Err(needs_newer_master(state)) };
    if state.flag("deserializer_opts") && !state.has("merge_if_exists") {
        let warning =
            "The 'deserializer_opts' option is ignored unless merge_if_exists is set to True.";
        state.warnings.push(warning.into());
    }
    // If the master has merged the data into the file's, this says what that changed.
    let merged = state.get("merge_if_exists").as_map();
    let correct = || Ok(Done(format!("The file {name} is in the correct state")));
    if merged.is_some_and(Map::is_empty) {
        return correct();
    } else if path.is_dir() {
        return Err(format!("Specified target {name} is a directory").into());
    }
    let attributes = super::owner(state)?.with_mode(state.mode("mode")?);
    let folders = state.flag("makedirs").then(|| attributes.for_parents(None));
    let content = Some(Content::Bytes(bytes.clone()));
    let wanted = Wanted { content, checksum: None, attributes, folders };
    state.changes = managed::manage(state, &durable::behind_links(&path).at(&path)?, wanted)?;
    if let Some(merged) = merged.filter(|_| state.allows("show_changes")) {
        state.change("diff", merged.clone());
    }
    match (state.test, state.changes.is_empty()) {
        (true, true) => correct(),
        (true, false) => Ok(Would(format!("Dataset will be serialized and stored into {name}"))),
        (false, true) => Ok(Done(format!("File {name} is in the correct state"))),
        (false, false) => Ok(Done(format!("File {name} updated"))),
    }
}

pub(super) fn decode(state: &mut State<'_>) -> Verdict {
    let (path, kind) = (named_path(state)?, state.text("checksum").unwrap_or_else(|| "md5".into()));
    let Value::Bytes(bytes) = state.get("encoded_data") else {
        return Err(needs_newer_master(state));
    };
    let new = hex::encode(hash::digest(&kind, bytes)?);
    let old = path.is_file().then(|| hash::of_file(state.job, &path, &kind)).transpose()?;
    let old = old.map(hex::encode);
    if old.as_ref() == Some(&new) {
        return Ok(Done("File is in the correct state.".into()));
    } else if !state.test {
        files::write(&path, bytes)?;
    }
    if let (Value::Map(changes), true) = (map! { "old" => old, "new" => new }, path.exists()) {
        state.changes = changes;
    }
    Ok(match state.test {
        true => Would("File is set to be updated.".into()),
        false => Done("File was updated.".into()),
    })
}
