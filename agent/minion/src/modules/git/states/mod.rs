//! The states of `git`.
//!
//! `checkout` has what `latest`, `detached` and `cloned` share. `latest` finds the revision and makes
//! the first clone, and `update` brings a clone that exists to it.

mod checkout;
mod cloned;
mod detached;
mod latest;
mod present;
mod settings;
mod update;

use self::{
    cloned::cloned,
    detached::detached,
    latest::latest,
    present::present,
    settings::{config_set, config_unset},
};
use super::repository::Git;
use crate::{
    apply::State,
    modules::{program::Given, registry::StateBodies},
    system::Result,
};

pub(super) const BODIES: StateBodies = &[
    ("git.cloned", cloned),
    ("git.config_set", config_set),
    ("git.config_unset", config_unset),
    ("git.detached", detached),
    ("git.latest", latest),
    ("git.present", present),
];

fn git_for<'a>(state: &State<'a>) -> Result<Git<'a>> {
    let mut git = Git::new(state.job, Given(&state.low.arguments))?;
    git.runner.saltenv = state.env();
    Ok(git)
}

/// Joins the steps of a comment as Salt does: one alone has no full stop.
fn sentences(steps: &[String]) -> String {
    steps.join(". ") + if steps.len() > 1 { "." } else { "" }
}
