//! The folders of a `PATH`. Those that a change is not about stay as they were written.

use std::{io, path::Path};

use skosh_data::{
    map,
    text::quoted,
    value::{Map, Value},
};
use skosh_os::registry::{Data, KeyPath};

use crate::{
    job::{Failure, JobContext, arguments::text},
    system::files,
};

const KEY: &str = r"SYSTEM\CurrentControlSet\Control\Session Manager\Environment";

#[derive(Clone, PartialEq)]
pub(super) struct Folders(pub Vec<String>);

/// A folder as Salt spells it.
pub(super) fn normalised(folder: &str) -> String {
    files::shown(&files::normalised(Path::new(folder))).replace('/', "\\")
}

/// A folder that a user has named, checked so that it can only be one entry.
pub(super) fn named(folder: &str) -> Result<String, Failure> {
    let normal = normalised(folder);
    if ["", "."].contains(&&*normal) || folder.contains(|it: char| it == ';' || it.is_control()) {
        return Err(format!("{} cannot be a folder of the PATH", quoted(folder)).into());
    }
    Ok(normal)
}

fn problem(error: io::Error) -> Failure {
    format!("Cannot reach the PATH in the registry: {error}").into()
}

impl Folders {
    fn parse(path: &str) -> Self {
        Self(path.split_terminator(';').map(Into::into).collect())
    }

    pub(super) fn of_machine() -> Result<Self, Failure> {
        Ok(Self::parse(&KeyPath::machine(KEY).text("PATH").map_err(problem)?))
    }

    pub(super) fn position(&self, folder: &str) -> Option<usize> {
        self.0.iter().position(|it| normalised(it).to_lowercase() == folder.to_lowercase())
    }

    pub(super) fn remove(&mut self, folder: &str) {
        while let Some(at) = self.position(folder) {
            self.0.remove(at);
        }
    }

    /// With no index a folder that is there stays where it is. A negative one counts from the end.
    pub(super) fn add(&mut self, folder: &str, index: Option<i64>) {
        let (old, mut others) = (self.position(folder), self.clone());
        others.remove(folder);
        let last = others.0.len() as i64;
        let new = index.map(|it| if it < 0 { last + 1 + it } else { it }.clamp(0, last) as usize);
        if old.is_none() || new.is_some_and(|new| Some(new) != old) {
            others.0.insert(new.unwrap_or(others.0.len()), folder.into());
            *self = others;
        }
    }
}

/// Edits the machine's `PATH`, and the one that this minion gives to its commands.
pub(super) fn edit(job: &JobContext, change: &dyn Fn(&mut Folders)) -> Result<(), Failure> {
    let changed = |old: Folders| {
        let mut new = old.clone();
        change(&mut new);
        (new != old).then(|| Value::from(new.0.join(";")))
    };
    if let Some(path) = changed(Folders::of_machine()?) {
        let data = Data::new("REG_EXPAND_SZ", &path, text)?;
        KeyPath::machine(KEY).change().and_then(|key| key.set("PATH", &data)).map_err(problem)?;
    }
    let own = job.variables()?.get("PATH").map(text).unwrap_or_default();
    if let Some(path) = changed(Folders::parse(&own)) {
        let named = Map(vec![("update_minion".into(), true.into())]);
        job.call("environ.setenv", vec![map! { "PATH" => path }], named)?;
    }
    Ok(())
}
