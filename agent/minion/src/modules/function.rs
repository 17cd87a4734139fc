//! One row of the table: what it holds, its help, and whether the settings allow it.

use skosh_host::settings::MinionSettings;

use crate::job::{
    FunctionResult, Invocation, Pending, arguments::Parameter, context::BlockingFn, is_allowed,
};

pub(crate) struct Function {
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
pub(crate) enum Body {
    /// Must not block: it runs on the agent's one thread.
    Now(fn(&Invocation<'_>) -> FunctionResult),
    Later(for<'a> fn(&'a Invocation<'a>) -> Pending<'a>),
    /// Runs on a worker thread.
    Blocking(BlockingFn),
}

impl Function {
    #[cfg(test)]
    pub(crate) fn module(&self) -> &'static str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub(crate) fn parameters(&self) -> impl Iterator<Item = Parameter> {
        self.signature.iter().flat_map(|piece| piece.split(' ')).map(Parameter::parse)
    }

    /// Whether this system has it and the settings allow it.
    pub(crate) fn is_offered(&self, settings: &MinionSettings) -> bool {
        self.body.is_some() && is_allowed(settings, self.name)
    }

    /// The summary, and how to call it.
    pub(crate) fn help(&self) -> String {
        let words = self.signature.iter().flat_map(|piece| piece.split(' '));
        let words: Vec<_> = words.filter(|word| !word.starts_with('!')).collect();
        format!("\n    {}\n\n    {}({})\n    ", self.summary, self.name, words.join(", "))
    }
}
