//! The `attrs` of `file.managed`, which the machine's `lsattr` and `chattr` read and set.

use std::path::Path;

use skosh_data::map;

use crate::{
    apply::State,
    system::{
        Result, files,
        files::{At, shown},
    },
};

/// The letters that Salt manages. It leaves out `e`, which a file system sets and nobody can clear.
const LETTERS: &str = "aAcCdDijPsStTu";

pub(super) struct Rights(String);

impl Rights {
    pub(super) fn of(state: &State<'_>) -> Result<Option<Self>> {
        let Some(letters) = state.text("attrs").filter(|_| state.low.function == "managed") else {
            return Ok(None);
        };
        if !letters.chars().all(|letter| letter == 'e' || LETTERS.contains(letter)) {
            return Err(format!("The argument 'attrs' may have only the letters {LETTERS}").into());
        } else if !files::has_program("chattr") {
            return Err("The argument 'attrs' needs chattr, which is not on this machine".into());
        }
        Ok(Some(Self(letters)))
    }

    pub(super) fn keep(&self, state: &mut State<'_>, path: &Path) -> Result<()> {
        let name = shown(&path.canonicalize().at(path)?);
        let listed = state.job.tool(&["lsattr", "-d", &name])?;
        let managed =
            |all: &str| LETTERS.chars().filter(|it| all.contains(*it)).collect::<String>();
        let (old, new) = (managed(listed.split(' ').next().unwrap_or_default()), managed(&self.0));
        for (sign, from, without) in [('-', &old, &new), ('+', &new, &old)] {
            let letters = from.replace(|letter| without.contains(letter), "");
            if !letters.is_empty() && !state.test {
                state.job.tool(&["chattr", &format!("{sign}{letters}"), &name])?;
            }
        }
        if old != new && state.test {
            state.change("attrs", self.0.as_str());
        } else if old != new {
            state.change("attrs", map! { "old" => old, "new" => new });
        }
        Ok(())
    }
}
