//! The ways in which a function can fail.

use std::{fmt, io};

use skosh_api::catalogue::CATALOGUE;
use skosh_data::value::Map;

use super::{Return, requests::RequestError};

/// Why a function gave no result. It is boxed because every `?` in a function copies it.
#[derive(Clone, Debug)]
pub(crate) struct Failure(Box<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    kind: FailureKind,
    is_unsupported: bool,
}

/// Salt words each kind in its own way.
#[derive(Clone, Debug)]
pub(crate) enum FailureKind {
    /// No such function. Holds the help of those whose names start that way.
    Unavailable(Map),
    /// The arguments do not fit the signature.
    Usage { problem: String, help: String },
    /// An argument has a name or a value that cannot be used.
    Invocation(String),
    /// The work itself failed. This is what any text becomes.
    Execution(String),
}

impl Failure {
    pub(crate) fn invocation(problem: String) -> Self {
        FailureKind::Invocation(problem).into()
    }

    /// Skosh does not support what was asked. The wording stays the same.
    pub(crate) fn unsupported(mut self) -> Self {
        self.0.is_unsupported = true;
        self
    }

    pub(crate) fn is_unsupported(&self) -> bool {
        self.0.is_unsupported
    }

    /// Whether the work was tried, and failed.
    pub(crate) fn is_of_execution(&self) -> bool {
        matches!(self.0.kind, FailureKind::Execution(_)) && !self.is_unsupported()
    }

    pub(crate) fn into_kind(self) -> FailureKind {
        self.0.kind
    }

    /// The failure as the comment of a state would give it.
    pub(crate) fn sentence(self, fun: &str) -> String {
        match self.into_kind() {
            FailureKind::Unavailable(_) => unavailable(fun),
            FailureKind::Usage { problem, .. }
            | FailureKind::Invocation(problem)
            | FailureKind::Execution(problem) => problem,
        }
    }

    /// What a Salt minion would send to its master.
    pub(crate) fn into_return(self, fun: &str) -> Return {
        let value = match self.into_kind() {
            FailureKind::Unavailable(mut similar) => {
                let message = unavailable(fun);
                if similar.is_empty() {
                    message.into()
                } else {
                    similar.insert(fun, message);
                    similar.into()
                }
            }
            FailureKind::Usage { problem, help } => {
                format!("Passed invalid arguments to {fun}: {problem}\n{help}").into()
            }
            FailureKind::Invocation(problem) => {
                format!("ERROR executing '{fun}': {problem}").into()
            }
            FailureKind::Execution(problem) => format!("ERROR: {problem}").into(),
        };
        Return { value, retcode: 1 }
    }
}

/// Salt's sentence, which scripts look for, and then what can be done about an unknown name.
fn unavailable(fun: &str) -> String {
    match CATALOGUE.function(fun) {
        Some(_) => format!("'{fun}' is not available."),
        None => format!("'{fun}' is not available. {}", CATALOGUE.advice_for_function(fun)),
    }
}

impl From<FailureKind> for Failure {
    fn from(kind: FailureKind) -> Self {
        Self(Box::new(Inner { kind, is_unsupported: false }))
    }
}

impl From<String> for Failure {
    fn from(problem: String) -> Self {
        FailureKind::Execution(problem).into()
    }
}

impl From<&str> for Failure {
    fn from(problem: &str) -> Self {
        problem.to_owned().into()
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        error.to_string().into()
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        error.to_string().into()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.clone().sentence("The function"))
    }
}

impl std::error::Error for Failure {}
