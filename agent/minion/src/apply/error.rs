//! Why a state failed.

use crate::{job::Failure, system};

/// Its text is the comment in the state's result.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StateError {
    /// The state asks for something that Skosh does not support. Such a state does not go on to
    /// its `mod_watch`, whose result would hide the refusal.
    #[error("{0}")]
    Unsupported(String),
    /// A file, a package, a service or a tool failed.
    #[error(transparent)]
    System(system::Error),
    /// Any other failure, as a finished sentence.
    #[error("{0}")]
    Failed(String),
}

impl StateError {
    /// The failure of a function that a state has called.
    pub(crate) fn of_call(fun: &str, failure: Failure) -> Self {
        match failure {
            Failure::Unsupported(_) => failure.into(),
            failure => failure.sentence(fun).into(),
        }
    }

    /// The same kind of error with another comment.
    #[cfg(feature = "module")]
    pub(crate) fn reworded(&self, comment: String) -> Self {
        match self {
            Self::Unsupported(_) => Self::Unsupported(comment),
            Self::System(_) | Self::Failed(_) => Self::Failed(comment),
        }
    }
}

impl From<system::Error> for StateError {
    fn from(error: system::Error) -> Self {
        if error.is_unsupported() {
            Self::Unsupported(error.to_string())
        } else {
            Self::System(error)
        }
    }
}

impl From<Failure> for StateError {
    fn from(failure: Failure) -> Self {
        system::Error::from(failure).into()
    }
}

impl From<String> for StateError {
    fn from(comment: String) -> Self {
        Self::Failed(comment)
    }
}

impl From<&str> for StateError {
    fn from(comment: &str) -> Self {
        Self::Failed(comment.into())
    }
}
