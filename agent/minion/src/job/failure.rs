//! The ways in which a function can fail.

use std::{fmt, io};

use skosh_api::catalogue::CATALOGUE;
use skosh_data::value::Map;

use super::{Return, requests::RequestError};

/// Why a function gave no result. Salt words each kind in its own way.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// No such function. Holds the help of those whose names start that way.
    Unavailable(Map),
    /// The arguments do not fit the signature.
    Usage { problem: Box<str>, help: Box<str> },
    /// An argument has a name or a value that cannot be used.
    Invocation(String),
    /// The work itself failed.
    Execution(String),
    /// Skosh does not support what was asked. It is worded as the failure that it holds.
    Unsupported(Box<Self>),
}

impl Failure {
    pub(crate) fn unsupported(self) -> Self {
        Self::Unsupported(self.into())
    }

    /// The failure as the comment of a state would give it.
    pub(crate) fn sentence(self, fun: &str) -> String {
        match self {
            Self::Unsupported(inner) => inner.sentence(fun),
            Self::Unavailable(_) => unavailable(fun),
            Self::Usage { problem, .. } => problem.into(),
            Self::Invocation(problem) | Self::Execution(problem) => problem,
        }
    }

    /// What a Salt minion would send to its master.
    pub(crate) fn into_return(self, fun: &str) -> Return {
        let value = match self {
            Self::Unsupported(inner) => return inner.into_return(fun),
            Self::Unavailable(mut similar) => {
                let message = unavailable(fun);
                if similar.is_empty() {
                    message.into()
                } else {
                    similar.insert(fun, message);
                    similar.into()
                }
            }
            Self::Usage { problem, help } => {
                format!("Passed invalid arguments to {fun}: {problem}\n{help}").into()
            }
            Self::Invocation(problem) => format!("ERROR executing '{fun}': {problem}").into(),
            Self::Execution(problem) => format!("ERROR: {problem}").into(),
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

impl From<String> for Failure {
    fn from(problem: String) -> Self {
        Self::Execution(problem)
    }
}

impl From<&str> for Failure {
    fn from(problem: &str) -> Self {
        Self::Execution(problem.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Execution(error.to_string())
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        Self::Execution(error.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.clone().sentence("The function"))
    }
}

impl std::error::Error for Failure {}
