//! The settings that a minion last ran on, kept so that it can start when its files are broken.
//! Format version 1:
//!
//! ```text
//! "SKLG" | version (1 byte) | MessagePack map | the first 8 bytes of the SHA-256 of all that
//!   config_dir, state_dir: the minion's two folders, as text
//!   values: the merged settings
//!   texts:  the same, with each scalar as it was written
//! ```
//!
//! The copy is `last-good` in `state_dir`. Since that folder is itself a setting, one that is not
//! the default is also named by `.last-good` beside the settings, which has the same format and no
//! settings. Only their owner can read either.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use skosh_core::wire::Digest;
use skosh_data::{
    map,
    value::Value,
    yaml::{Kind, Node},
};

use super::{Document, Error, Loaded, MinionSettings, minion::state_dir_in};
use crate::{disk, durable};

const HEAD: &[u8] = b"SKLG\x01";
const COPY: &str = "last-good";
const POINTER: &str = ".last-good";

#[derive(Clone, Debug, PartialEq)]
pub struct LastGood {
    config_dir: PathBuf,
    state_dir: PathBuf,
    settings: Node,
}

impl LastGood {
    /// Loads the settings' files, and also returns the copy to keep of them. This may block.
    pub fn load(dir: &Path) -> Result<(Loaded<MinionSettings>, Self), Error> {
        let document = MinionSettings::document(dir)?;
        let mut entries = document.entries.clone();
        let loaded = MinionSettings::from_document(dir, document)?;
        let MinionSettings { config_dir, state_dir, id, .. } = &loaded.settings;
        // The id may have come from the file `minion_id`.
        if let Some(id) = id {
            entries.retain(|(key, _)| key.text() != Some("id"));
            let [key, value] = ["id", id].map(|text| node(&text.into(), &text.into()));
            entries.push((key, value));
        }
        let settings = Node { line: 0, kind: Kind::Map(entries) };
        let copy = Self { config_dir: config_dir.clone(), state_dir: state_dir.clone(), settings };
        Ok((loaded, copy))
    }

    /// The copy for the minion whose settings are in `dir`. No disk is waited for without end.
    pub fn find(dir: &Path) -> Option<Self> {
        let dir = std::path::absolute(dir).ok()?;
        let read = |path: PathBuf| {
            let bytes = disk::call(&path.clone(), move || fs::read(path)).ok()?.ok()?;
            Self::decode(&bytes).filter(|found| found.config_dir == dir)
        };
        let in_folder = |state_dir: PathBuf| {
            read(state_dir.join(COPY)).filter(|found| found.state_dir == state_dir)
        };
        let by_files = || {
            let own = dir.clone();
            disk::call(&dir, move || state_dir_in(&own, Document::read_paths(&own, "minion")?))
        };
        read(dir.join(POINTER))
            .and_then(|pointer| in_folder(pointer.state_dir))
            .or_else(|| in_folder(by_files().ok()?.ok()?))
            .or_else(|| in_folder(default_state_dir(&dir)?))
    }

    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    /// The settings that were kept. The file `grains` is read afresh if it answers, since jobs
    /// change it.
    pub fn settings(&self) -> Result<Loaded<MinionSettings>, Error> {
        let load = |skips_files| {
            let (mut document, dir) = (Document::default(), self.config_dir.clone());
            if let Kind::Map(entries) = &self.settings.kind {
                document.entries.clone_from(entries);
            }
            (document.skips_files, document.skips_id_file) = (skips_files, true);
            move || MinionSettings::from_document(&dir, document)
        };
        disk::call(&self.config_dir.join("grains"), load(false))
            .or_else(|_| disk::call(&self.state_dir, load(true)))?
    }

    /// Writes the copy, unless it is there already. This may block.
    pub fn save(&self) -> io::Result<()> {
        self.write(&self.state_dir.join(COPY))
    }

    /// Leaves word of `state_dir` beside the settings, if that is needed. This may block.
    pub fn save_pointer(&self) -> io::Result<()> {
        let path = self.config_dir.join(POINTER);
        if default_state_dir(&self.config_dir).as_ref() == Some(&self.state_dir) && !path.exists() {
            return Ok(());
        }
        Self { settings: Node { line: 0, kind: Kind::Map(Vec::new()) }, ..self.clone() }
            .write(&path)
    }

    /// The two files that a minion with these settings may have written.
    pub fn paths(settings: &MinionSettings) -> [PathBuf; 2] {
        [settings.state_dir.join(COPY), settings.config_dir.join(POINTER)]
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        let bytes = self.encode();
        if fs::read(path).is_ok_and(|old| old == bytes) {
            Ok(())
        } else {
            durable::write(path, bytes)
        }
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = HEAD.to_vec();
        let all = map! {
            "config_dir" => &*self.config_dir.to_string_lossy(),
            "state_dir" => &*self.state_dir.to_string_lossy(),
            "values" => self.settings.to_value(), "texts" => self.settings.to_text_value(),
        };
        all.encode_into(&mut bytes);
        bytes.extend(Digest::of(&[&bytes]).0);
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (content, digest) = bytes.split_last_chunk()?;
        (Digest::of(&[content]).0 == *digest).then_some(())?;
        let all = Value::decode(content.strip_prefix(HEAD)?).ok()?;
        let path = |name| Some(PathBuf::from(all.get(name)?.as_str()?));
        Some(Self {
            config_dir: path("config_dir")?,
            state_dir: path("state_dir")?,
            settings: node(all.get("values")?, all.get("texts")?),
        })
    }
}

fn default_state_dir(config_dir: &Path) -> Option<PathBuf> {
    state_dir_in(config_dir, Document::default()).ok()
}

/// Joins a value to its twin, in which each scalar is text.
fn node(value: &Value, text: &Value) -> Node {
    let kind = match (value, text) {
        (Value::List(values), Value::List(texts)) => {
            Kind::List(values.iter().zip(texts).map(|(value, text)| node(value, text)).collect())
        }
        (Value::Map(values), Value::Map(texts)) => {
            let pairs = values.iter().zip(texts.iter());
            Kind::Map(pairs.map(|(a, b)| (node(&a.0, &b.0), node(&a.1, &b.1))).collect())
        }
        _ => Kind::Scalar { value: value.clone(), text: text.as_str().unwrap_or_default().into() },
    };
    Node { line: 0, kind }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    const SAMPLE: &[u8] = include_bytes!("../../samples/last-good-v1.bin");

    fn keep(dir: &Path, text: &str) -> MinionSettings {
        fs::write(dir.join("minion"), text).unwrap();
        let (Loaded { settings, .. }, copy) = LastGood::load(dir).unwrap();
        fs::create_dir_all(&settings.state_dir).unwrap();
        copy.save().and_then(|()| copy.save_pointer()).unwrap();
        settings
    }

    #[test]
    fn the_sample_opens_and_damage_is_noticed() {
        let copy = LastGood::decode(SAMPLE).unwrap();
        let settings = copy.settings().unwrap().settings;
        assert_eq!(settings.id.as_deref(), Some("0777"));
        assert_eq!(settings.masters[0].to_string(), "skosh.example.com:4507");
        assert_eq!(copy.encode(), SAMPLE);
        for at in 0..SAMPLE.len() {
            let mut flipped = SAMPLE.to_vec();
            flipped[at] ^= 1;
            assert_eq!((LastGood::decode(&flipped), LastGood::decode(&SAMPLE[..at])), (None, None));
        }
    }

    #[test]
    fn the_copy_gives_the_same_settings_when_every_file_is_lost() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("minion_id"), "0777").unwrap();
        let text = "root_dir: r\nmaster: [a, b]\ngrains: {lane: 07}\ndisable_modules: cmd";
        let settings = keep(dir.path(), text);
        fs::write(dir.path().join("minion"), [0; 50]).unwrap();
        fs::write(dir.path().join("minion_id"), "not an\tid").unwrap();
        let found = LastGood::find(dir.path()).unwrap().settings().unwrap().settings;
        assert_eq!(MinionSettings { written: settings.written.clone(), ..found }, settings);
        assert_eq!(MinionSettings::state_dir(dir.path()).unwrap(), settings.state_dir);
        for path in LastGood::paths(&settings) {
            assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
        }
    }

    #[test]
    fn the_files_lead_to_the_copy_too_but_never_to_another_minions() {
        let [own, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let text = format!("master: a\nstate_dir: {}/state", own.path().display());
        keep(own.path(), &text);
        fs::remove_file(own.path().join(POINTER)).unwrap();
        fs::write(other.path().join("minion"), text).unwrap();
        assert!(LastGood::find(own.path()).is_some());
        assert_eq!(LastGood::find(other.path()), None);
    }
}
