//! One row of the table: what it holds, its help, and whether the settings allow it.

use skosh_host::settings::MinionSettings;

use super::arguments::Parameter;
use super::{Outcome, Pending, Request, work};

pub(super) struct Function {
    pub name: &'static str,
    /// In pieces, so that kindred functions can share theirs.
    pub signature: &'static [&'static str],
    pub summary: &'static str,
    /// Safe to run twice, and over in a moment: it skips the ledger and waits for no other job.
    pub read_only: bool,
    /// None where this system does not have it.
    pub body: Option<Body>,
}

#[derive(Clone, Copy)]
pub(super) enum Body {
    /// Must not block: it runs on the agent's one thread.
    Now(fn(&Request<'_>) -> Outcome),
    Later(for<'a> fn(&'a Request<'a>) -> Pending<'a>),
    /// Runs on a worker thread.
    Blocking(work::Body),
}

/// Whether the settings allow a function or a state of this name.
pub(crate) fn is_allowed(settings: &MinionSettings, full_name: &str) -> bool {
    let module = full_name.split('.').next().unwrap_or_default();
    // Salt's settings also know a module by its file, `cmdmod` for `cmd` and `sysmod` for `sys`.
    let is_named = |list: &[String]| {
        list.iter().any(|name| {
            name == full_name || name == module || name.strip_suffix("mod") == Some(module)
        })
    };
    let whitelist = &settings.whitelist_modules;
    !is_named(&settings.disable_modules) && (whitelist.is_empty() || is_named(whitelist))
}

impl Function {
    #[cfg(test)]
    pub(super) fn module(&self) -> &'static str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = Parameter> {
        self.signature.iter().flat_map(|piece| piece.split(' ')).map(Parameter::parse)
    }

    /// Whether this system has it and the settings allow it.
    pub(super) fn is_offered(&self, settings: &MinionSettings) -> bool {
        self.body.is_some() && is_allowed(settings, self.name)
    }

    /// The summary, and how to call it.
    pub(super) fn help(&self) -> String {
        let words = self.signature.iter().flat_map(|piece| piece.split(' '));
        let words: Vec<_> = words.filter(|word| !word.starts_with('!')).collect();
        format!("\n    {}\n\n    {}({})\n    ", self.summary, self.name, words.join(", "))
    }
}
