//! Holds packages at their versions, and lets them go.

#[cfg(unix)]
use skosh_data::map;
use skosh_data::value::Value;

use crate::{
    job::JobContext,
    system::{
        Result,
        packages::{Inventory, Kind, Manager, change},
    },
};

/// What became of one package. It has no `change` if it was as asked already.
pub(super) struct Outcome {
    pub comment: String,
    pub change: Option<Value>,
}

impl Outcome {
    /// The package's entry in the return of `pkg.hold`.
    #[cfg(unix)]
    pub(super) fn into_entry(self, name: &str) -> Value {
        let changes = self.change.unwrap_or_else(|| map! {});
        map! { "name" => name, "changes" => changes, "result" => true, "comment" => self.comment }
    }
}

/// Sets or lifts a hold, except in a dry run. Salt words this differently for each manager.
pub(super) fn set(
    job: &JobContext,
    manager: &dyn Manager,
    now: &Inventory,
    name: &str,
    holds: bool,
    is_test: bool,
) -> Result<Outcome> {
    let kind = manager.kind();
    if !kind.has_holds() {
        return Err(manager.lacks("Holding a package"));
    }
    let [as_asked, would_be, done] = match (holds, kind) {
        (true, _) => ["is already set to be held", "is set to be held", "is now being held"],
        (_, Kind::Apt) => {
            ["is already set not to be held", "is set not to be held", "is no longer being held"]
        }
        (_, Kind::Dnf) => ["is not being held", "is set to be unheld", "is no longer held"],
        _ => ["was already unheld", "is set to be unheld", "is no longer held"],
    };
    let is_held = |inventory: &Inventory| inventory.held.iter().any(|other| other == name);
    if is_held(now) == holds {
        return Ok(Outcome { comment: format!("Package {name} {as_asked}."), change: None });
    } else if !is_test {
        if name.contains(char::is_whitespace) {
            return Err(format!("'{name}' is not a valid package name").into());
        }
        manager.set_held(job, name, holds)?;
        // dpkg passes over a package that it does not know.
        if is_held(&manager.inventory(job)?) != holds {
            return Err(format!(
                "Package {name} was unable to be {}held.",
                if holds { "" } else { "un" }
            )
            .into());
        }
    }
    let free = if kind == Kind::Apt { "install" } else { "" };
    let change = Some(if holds { change(free, "hold") } else { change("hold", free) });
    Ok(Outcome {
        comment: format!("Package {name} {}.", if is_test { would_be } else { done }),
        change,
    })
}
