//! `DIR/configured`: the minion's settings that `agent.configure` has changed. Format 1 is a
//! settings file like any other, so people can edit it.
//!
//! A change on trial is written as the whole next file, `DIR/configured.trial`, which nothing
//! reads. It is renamed if the trial passes, so a power cut at any moment leaves the old settings
//! or the new.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use skosh_data::{
    output,
    output::{Format, Style},
    value::{Map, Value},
    yaml::Kind,
};

use super::{Document, Error, MinionSettings, items};
use crate::{disk, durable};

const HEADING: &str = "# Written by agent.configure, format 1. It wins over the other settings.\n";

/// No method waits without end for a folder that hangs.
pub struct Configured<'a>(pub &'a Path);

impl Configured<'_> {
    pub fn path(&self) -> PathBuf {
        self.0.join("configured")
    }

    fn draft(&self) -> PathBuf {
        self.0.join("configured.trial")
    }

    /// The file's text as it would be with `changes`, and the settings that would result.
    pub fn with(&self, changes: &Map) -> Result<(String, MinionSettings), Error> {
        let (dir, changes) = (self.0.to_owned(), changes.clone());
        disk::call(self.0, move || Configured(&dir).merged(&changes))?
    }

    fn merged(&self, changes: &Map) -> Result<(String, MinionSettings), Error> {
        let mut all = Map::new();
        for (key, node) in Document::default().file(&self.path())? {
            // Values are kept as text, so that an id such as 0777 is not turned into a number.
            let mut texts = items(&node).into_iter().map(|item| Value::from(item.text()));
            let value = match node.kind {
                Kind::Scalar { .. } => texts.next().unwrap_or_default(),
                Kind::List(_) => texts.collect(),
                Kind::Map(_) => node.to_value(),
            };
            all.insert(key.text().unwrap_or_default(), value);
        }
        for (key, value) in changes.iter() {
            all.insert(key.as_str().unwrap_or_default(), value.clone());
        }
        let style = Style { format: Format::Yaml, ..Style::default() };
        let text = HEADING.to_owned() + &output::render(&all.into(), &style);
        let document = Document::read(self.0, "minion")?.overlaid(&self.path(), Some(&text))?;
        Ok((text, MinionSettings::from_document(self.0, document)?.settings))
    }

    pub fn begin_trial(&self, text: &str) -> io::Result<()> {
        let (draft, text) = (self.draft(), text.to_owned());
        disk::call(self.0, move || durable::write(draft, text))?
    }

    pub fn keep_trial(&self) -> io::Result<()> {
        let (draft, path) = (self.draft(), self.path());
        disk::call(self.0, move || {
            durable::move_over(&draft, &path)?;
            // The rename has made the change, so a failure to sync is not reported as a failure to
            // keep it.
            let _ = durable::sync_folder_of(&path);
            Ok(())
        })?
    }

    /// Deletes the trial's file, and returns whether there was one.
    pub fn drop_trial(&self) -> bool {
        let draft = self.draft();
        let work = move || {
            let was_there = draft.exists();
            let _ = fs::remove_file(draft);
            was_there
        };
        disk::call(self.0, work) == Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../samples/configured-v1.yaml");

    #[test]
    fn the_sample_wins_over_every_other_file_and_is_written_alike() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("minion"), "include: more\nmaster_alive_interval: 9").unwrap();
        fs::write(dir.path().join("more"), "master: [old]\nid: '0777'").unwrap();
        fs::write(dir.path().join("configured"), SAMPLE).unwrap();
        let loaded = MinionSettings::load(dir.path()).unwrap();
        let masters: Vec<_> = loaded.settings.masters.iter().map(ToString::to_string).collect();
        assert_eq!(masters, ["[::1]:4507", "skosh.example.com:4507"]);
        let [note] = &loaded.notes[..] else { panic!("{:?}", loaded.notes) };
        assert!(note.to_string().contains("more, line 1: master: "), "{note}");

        let (text, settings) = Configured(dir.path()).with(&Map::new()).unwrap();
        assert_eq!((&text[..], settings), (SAMPLE, loaded.settings));
    }

    #[test]
    fn a_trial_changes_nothing_until_it_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        let (file, id) =
            (Configured(dir.path()), || MinionSettings::load(dir.path()).unwrap().settings.id);
        let (text, _) = file.with(&Map(vec![("id".into(), "new".into())])).unwrap();
        file.begin_trial(&text).unwrap();
        assert_eq!(id(), None);
        file.keep_trial().unwrap();
        assert_eq!((id().as_deref(), file.drop_trial()), (Some("new"), false));
    }
}
