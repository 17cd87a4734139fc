//! Why a state failed.

use crate::{job::Failure, system};

/// Its text is the comment in the state's result. It is boxed because every `?` in a state copies it.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.comment)]
pub(crate) struct StateError(Box<Cause>);

#[derive(Debug)]
struct Cause {
    comment: String,
    is_unsupported: bool,
}

impl StateError {
    fn new(comment: String, is_unsupported: bool) -> Self {
        Self(Box::new(Cause { comment, is_unsupported }))
    }

    /// The state asks for something that Skosh does not support. Such a state does not go on to
    /// its `mod_watch`, whose result would hide the refusal.
    pub(crate) fn unsupported(comment: String) -> Self {
        Self::new(comment, true)
    }

    pub(crate) fn is_unsupported(&self) -> bool {
        self.0.is_unsupported
    }

    /// The failure of a function that a state has called.
    pub(crate) fn of_call(fun: &str, failure: Failure) -> Self {
        if failure.is_unsupported() { failure.into() } else { failure.sentence(fun).into() }
    }

    /// The same kind of failure, with another comment.
    #[cfg(feature = "module")]
    pub(crate) fn reworded(&self, comment: String) -> Self {
        Self::new(comment, self.is_unsupported())
    }
}

impl From<system::Error> for StateError {
    fn from(error: system::Error) -> Self {
        Self::new(error.to_string(), error.is_unsupported())
    }
}

impl From<Failure> for StateError {
    fn from(failure: Failure) -> Self {
        system::Error::from(failure).into()
    }
}

impl From<String> for StateError {
    fn from(comment: String) -> Self {
        Self::new(comment, false)
    }
}

impl From<&str> for StateError {
    fn from(comment: &str) -> Self {
        comment.to_owned().into()
    }
}
