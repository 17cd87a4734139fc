//! The failures that are not plain I/O errors. Each reads as a sentence for the operator.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("The command is empty")]
    EmptyCommand,
    #[error("The command has no closing quotation")]
    UnclosedQuote,
    #[error("The command ends in a backslash")]
    TrailingBackslash,
    #[error("The shell {0} is not available")]
    NoSuchShell(String),
    #[error("unsupported shell type: {0}")]
    UnsupportedShell(String),
    #[error("The argument '{0}' is not supported by Skosh on Windows")]
    NotOnWindows(&'static str),
    #[error("User '{0}' is not available")]
    NoSuchUser(String),
    #[error("Group '{0}' is not available")]
    NoSuchGroup(String),
    #[error("Cannot run as '{0}': the minion does not run as root")]
    NotRoot(String),
    #[error("Specified cwd '{0}' either not absolute or does not exist")]
    BadDirectory(String),
    #[error("Unable to run command '{program}', reason: {error}")]
    Spawn { program: String, error: io::Error },
    #[error("cannot make {}: {error}", path.display())]
    CreateFolder { path: PathBuf, error: io::Error },
    #[error("cannot make {} private: {error}", path.display())]
    Restrict { path: PathBuf, error: io::Error },
    #[error("{} can be written by others than SYSTEM and Administrators; {REMEDY}", .0.display())]
    OthersCanWrite(PathBuf),
    #[error("{} belongs to neither SYSTEM nor Administrators; {REMEDY}", .0.display())]
    OwnedByAnother(PathBuf),
    #[error("{} cannot be examined: {error}; {REMEDY}", path.display())]
    Examine { path: PathBuf, error: io::Error },
}

const REMEDY: &str =
    "check what it holds, then run `skosh-minion service install` as an administrator";
