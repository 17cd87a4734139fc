//! Why an archive could not be unpacked.

use std::{io, path::PathBuf};

use crate::{apply::StateError, job::Failure, system};

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("The archive is damaged, cut short or of another format: {0}")]
    Damaged(io::Error),
    #[error(
        "The archive is password-protected, but no password was specified. Please set the 'password' argument."
    )]
    NoPassword,
    #[error("Bad password for file '{0}'")]
    WrongPassword(String),
    #[error("The archive has over {limit} {what}")]
    TooLarge { what: &'static str, limit: usize },
    #[error("Refusing to extract '{0}': path would be outside extraction directory")]
    Escapes(String),
    #[error("Refusing to extract through the link {}: it leads outside extraction directory", .0.display())]
    LinkEscapes(PathBuf),
    #[error("{} leads through too many links", .0.display())]
    TooManyLinks(PathBuf),
    #[error("The archive has the name '{0}', which a file cannot have on this system")]
    BadName(String),
    #[error("The 'options' are invalid: {0}")]
    BadOptions(String),
    /// It holds the subject of the sentence.
    #[error("{0} is not supported by Skosh")]
    Unsupported(String),
    #[error(transparent)]
    System(#[from] system::Error),
}

pub(super) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(super) fn damaged(why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Damaged(io::Error::other(why))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::System(failure.into())
    }
}

impl From<Error> for StateError {
    fn from(error: Error) -> Self {
        match error {
            Error::System(error) => error.into(),
            Error::Unsupported(_) => Self::unsupported(error.to_string()),
            _ => error.to_string().into(),
        }
    }
}
