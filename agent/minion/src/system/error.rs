//! What can go wrong with the machine's files, packages and services.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::files::MAX_TEXT;
use crate::job::Failure;

/// Its text is a sentence for a job's return or a state's comment, in Salt's words where Salt has any.
/// It is boxed because every `?` copies it.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct Error(Box<Cause>);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error("{0} is larger than {MAX_TEXT} bytes")]
    TooLarge(String),
    #[error("Source file '{0}' not found")]
    SourceNotFound(String),
    #[error("{0} changed on the master while it was being fetched")]
    SourceChanged(String),
    #[error(transparent)]
    Encoding(#[from] skosh_data::encoding::Error),
    #[cfg(feature = "state")]
    #[error(transparent)]
    Regex(#[from] skosh_data::regex::Error),
    #[error(transparent)]
    Contents(#[from] skosh_api::contents::Error),
    /// A tool failed, the master refused a request, or the job was ended.
    #[error(transparent)]
    Job(#[from] Failure),
    /// Skosh does not support what was asked, at least on this system.
    #[error("{0}")]
    Unsupported(String),
    /// An argument or the machine's state rules the work out.
    #[error("{0}")]
    Refused(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn too_large(path_or_url: String) -> Self {
        Cause::TooLarge(path_or_url).into()
    }

    pub(crate) fn source_not_found(url: String) -> Self {
        Cause::SourceNotFound(url).into()
    }

    pub(crate) fn source_changed(url: String) -> Self {
        Cause::SourceChanged(url).into()
    }

    pub(crate) fn unsupported(sentence: String) -> Self {
        Cause::Unsupported(sentence).into()
    }

    pub(crate) fn is_unsupported(&self) -> bool {
        match &*self.0 {
            Cause::Encoding(error) => error.is_unsupported(),
            Cause::Job(failure) => failure.is_unsupported(),
            other => matches!(other, Cause::Unsupported(_)),
        }
    }

    /// The system's own error, if this is one.
    pub(crate) fn io(&self) -> Option<&io::Error> {
        match &*self.0 {
            Cause::Io { error, .. } => Some(error),
            _ => None,
        }
    }
}

impl<T: Into<Cause>> From<T> for Error {
    fn from(cause: T) -> Self {
        Self(Box::new(cause.into()))
    }
}

impl From<String> for Cause {
    fn from(why: String) -> Self {
        Self::Refused(why)
    }
}

impl From<&str> for Cause {
    fn from(why: &str) -> Self {
        Self::Refused(why.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let failure = Self::from(error.to_string());
        if error.is_unsupported() { failure.unsupported() } else { failure }
    }
}

pub(crate) trait At<T> {
    /// Says which path an error is about.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Cause::Io { path: path.into(), error }.into())
    }
}
