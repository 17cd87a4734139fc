//! The settings that an install writes. It adds what is missing and edits no file.

use std::path::{Path, PathBuf};

use skosh_data::{
    output,
    output::{Format, Style},
    value::{Map, Value},
};
use skosh_host::settings::{self, Document, MinionSettings};

use super::{Options, put, say};
use crate::cli::Error;

#[derive(Default)]
pub(super) struct Plan {
    files: Vec<(PathBuf, String)>,
    remarks: Vec<String>,
}

impl Plan {
    pub(super) fn new(dir: &Path, options: &Options) -> Result<Self, Error> {
        let load = |document: Result<Document, settings::Error>| {
            MinionSettings::from_document(dir, document?).map(|loaded| loaded.settings)
        };
        let stored = if dir.is_dir() { MinionSettings::document(dir) } else { Ok(<_>::default()) };
        let old = load(stored)?;
        if old.masters.is_empty() && options.masters.is_empty() {
            return Err("no master is set; add --master ADDRESS".into());
        }

        let mut plan = Self::default();
        let mut main = String::new();
        let has_main = dir.join("minion").exists();
        let flags = [
            ("master", &options.masters[..], !old.masters.is_empty()),
            ("id", options.id.as_slice(), old.id.is_some()),
            ("master_finger", &options.fingers[..], !old.master_fingers.is_empty()),
        ];
        for (key, values, is_set) in flags {
            let value = match values {
                [] => continue,
                [one] => one.as_str().into(),
                many => many.iter().map(String::as_str).collect::<Value>(),
            };
            let style = Style { format: Format::Yaml, ..Style::default() };
            let text = output::render(&Map(vec![(key.into(), value)]).into(), &style);
            let new = load(Document::from_text(dir, &text)).map_err(|error| error.message)?;
            let is_same = match key {
                "master" => new.masters == old.masters,
                "id" => new.id == old.id,
                _ => new.master_fingers == old.master_fingers,
            };
            let drop_in = dir.join("minion.d").join(format!("{key}.conf"));
            if is_set && is_same {
                continue;
            } else if is_set || has_main && drop_in.exists() {
                let (dir, flag) = (dir.display(), key.replace('_', "-"));
                let remark =
                    format!("Kept the `{key}` that is set in {dir}, in place of --{flag}.");
                plan.remarks.push(remark + " To change it, edit it there.");
            } else if has_main {
                plan.files.push((drop_in, text));
            } else {
                main += &text;
            }
        }
        if !main.is_empty() {
            plan.files.push((dir.join("minion"), main));
        }
        Ok(plan)
    }

    pub(super) fn carry_out(&self) -> Result<(), Error> {
        self.remarks.iter().for_each(|remark| say(remark));
        let line_end = if cfg!(windows) { "\r\n" } else { "\n" };
        let mut files = self.files.iter();
        files.try_for_each(|(path, text)| put(path, text.replace('\n', line_end).as_bytes(), 0o600))
    }
}
