//! How much the report of a state run shows: `state_output` and the settings beside it.

use super::{is_truthy, python_str};
use crate::{
    text::quoted,
    value::{Map, Value},
};

/// Each mode, with the outcomes that it prints on one line. `filter` has those from the settings.
const MODES: [(&str, &[&str]); 5] = [
    ("full", &[]),
    ("terse", &["Clean", "Changed", "Differs", "Failed"]),
    ("mixed", &["Clean", "Changed", "Differs"]),
    ("changes", &["Clean"]),
    ("filter", &[]),
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadView {
    #[error(
        "{} is not a state output; use full, terse, mixed, changes or filter, or one of them with _id",
        quoted(.0)
    )]
    Mode(String),
    #[error("`{}` is True or False, and {} is not supported", .0, quoted(.1))]
    Flag(&'static str, String),
}

/// The default is Salt's: every state in full.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StateView {
    terse_outcomes: &'static [&'static str],
    /// With `filter`, the results to print on one line and those to leave out, such as `True`.
    terse_results: String,
    excluded_results: String,
    hides_clean: bool,
    pub(super) names_by_id: bool,
    pub(super) is_tabular: bool,
    pub(super) hides_times: bool,
    pub(super) shows_shares: bool,
}

/// How one state is printed.
pub(super) enum Detail {
    Hidden,
    Terse,
    Full,
}

impl StateView {
    /// Reads Salt's settings, over which a command has laid its flags.
    pub fn read(settings: &Map) -> Result<Self, BadView> {
        let text = |name| settings.get(name).map(python_str);
        let flag = |name, default| match settings.get(name) {
            None => Ok(default),
            Some(value @ (Value::Bool(_) | Value::Int(_))) => Ok(is_truthy(value)),
            Some(other) => Err(BadView::Flag(name, python_str(other))),
        };
        let written = text("state_output").unwrap_or("full".into()).to_ascii_lowercase();
        let mode = written.strip_suffix("_id").unwrap_or(&written);
        let Some(&(_, terse_outcomes)) = MODES.iter().find(|(name, _)| *name == mode) else {
            return Err(BadView::Mode(written));
        };
        let filter = |name| text(name).filter(|_| mode == "filter").unwrap_or_default();
        Ok(Self {
            terse_outcomes,
            terse_results: filter("state_output_terse"),
            excluded_results: filter("state_output_exclude"),
            hides_clean: !flag("state_verbose", true)? || flag("state_output_diff", false)?,
            names_by_id: mode != written,
            is_tabular: flag("state_tabular", false)?,
            hides_times: !flag("state_output_profile", true)?,
            shows_shares: flag("state_output_pct", false)?,
        })
    }

    /// `outcome` is Salt's word for the state, and `result` is `True`, `False` or `None`.
    pub(super) fn detail(&self, outcome: &str, result: &str) -> Detail {
        let lists = |results: &str| {
            results.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word == result)
        };
        if self.hides_clean && outcome == "Clean" {
            Detail::Hidden
        } else if self.terse_outcomes.contains(&outcome) || lists(&self.terse_results) {
            Detail::Terse
        } else if lists(&self.excluded_results) {
            Detail::Hidden
        } else {
            Detail::Full
        }
    }
}
