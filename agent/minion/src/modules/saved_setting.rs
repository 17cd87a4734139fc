//! A setting that jobs can change, and the file in `minion.d` where they save it.

use skosh_data::{
    map, output,
    output::{Format, Style},
    value::Value,
};
use skosh_host::settings::Document;

use crate::{
    job::{Failure, JobContext},
    system::files::{self, Attributes, Draft, Place},
};

/// The longest text that jobs may make of one setting.
pub(super) const MAX_SAVED: usize = 256 << 10;

pub(super) struct SavedSetting {
    pub name: &'static str,
    pub file: &'static str,
}

impl SavedSetting {
    pub(super) fn as_yaml(&self, value: Value) -> String {
        output::render(
            &map! { self.name => value },
            &Style { format: Format::Yaml, ..Style::default() },
        )
    }

    /// The file's text, once it is known that a minion could start with it.
    pub(super) fn as_text(&self, value: &Value) -> Result<String, Failure> {
        let text = self.as_yaml(value.clone());
        if text.len() > MAX_SAVED {
            return Err(format!("The {} would be longer than {MAX_SAVED} bytes", self.name).into());
        }
        Document::from_text(self.file.as_ref(), &text).map_err(|error| error.to_string())?;
        Ok(text)
    }

    /// Returns the file's path.
    pub(super) fn write(&self, job: &JobContext, text: &str) -> Result<String, Failure> {
        let path = job.settings.config_dir.join("minion.d").join(self.file);
        files::make_folders(files::parent(&path), &Attributes::default())?;
        // An entry's arguments may hold secrets.
        let private = Attributes::default().with_mode(cfg!(unix).then_some(0o600));
        Draft::holding(&Place::behind(&path)?, text.as_bytes())?.commit(&private)?;
        Ok(files::shown(&path))
    }
}
