//! Why something could not be compiled. Where Salt has the same error, the wording is Salt's, since
//! people search for it.

use std::{io, path::PathBuf};

use skosh_data::json;

use crate::{
    MAX_DEPTH, MAX_FILES, MAX_FOLDER_DEPTH, MAX_INCLUDE_DEPTH, MAX_RENDERED, MAX_REQUISITES,
    MAX_STATES, MAX_TEXT,
};

/// The error of a [`Files`](crate::Files), a [`Matcher`](crate::Matcher) or a
/// [`Machine`](crate::Machine). The compiler only shows it.
pub type CallbackError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Callback(CallbackError),
    #[error("cannot list {}: {cause}", .path.display())]
    List { path: PathBuf, cause: io::Error },
    #[error("cannot read {path}: {cause}")]
    Read { path: String, cause: io::Error },
    #[error("{0} leads out of the file roots")]
    OutsideRoots(String),
    #[error("Source file {url} not found in saltenv '{env}'")]
    MissingSource { url: String, env: String },
    #[error("Specified SLS '{sls}' in environment '{env}' is not available on the salt master")]
    MissingPillar { sls: String, env: String },
    #[error("Rendering SLS '{sls}' failed: {cause}")]
    PillarRender { sls: String, cause: Box<Error> },
    #[error("{0}")]
    PillarTop(Box<Error>),
    #[error("No matching pillar environment for environment '{0}' found")]
    MissingPillarEnvironment(String),
    #[error("Failed to decrypt pillar key '{key}': {cause}")]
    PillarDecrypt { key: String, cause: Box<Error> },
    #[error("a PGP message is not supported outside the master's pillar files; move it there")]
    SecretOutsidePillar,
    #[error("a PGP message lacks its END line")]
    SecretCut,
    #[error("In the top file, the line {0:?} has a no-break or other special space; retype it")]
    SpecialSpace(String),
    #[error(transparent)]
    Json(#[from] json::Error),
    #[error(transparent)]
    Limit(#[from] Limit),
    /// Another error, after the file and line or the step in which it arose.
    #[error("{context}: {cause}")]
    Context { context: String, cause: Box<Error> },
    /// Any other mistake in a file, as a finished sentence.
    #[error("{0}")]
    Invalid(String),
}

/// A bound that the files exceed.
#[derive(Debug, thiserror::Error)]
pub enum Limit {
    #[error("{0} is longer than {MAX_TEXT} bytes")]
    FileLength(String),
    #[error("{0} renders to more than {MAX_TEXT} bytes")]
    RenderedLength(String),
    #[error("The templates render to more than {MAX_RENDERED} bytes in all")]
    RenderedTotal,
    #[error("the roots hold more than {MAX_FILES} files")]
    FilesInRoots,
    #[error("the folders of the roots nest deeper than {MAX_FOLDER_DEPTH} levels")]
    FolderDepth,
    #[error("The directories hold more than {MAX_FILES} files in all")]
    FilesInDirectories,
    #[error("Includes nest deeper than {MAX_INCLUDE_DEPTH} levels at SLS '{0}'")]
    IncludeDepth(String),
    #[error("the pillar nests deeper than {MAX_DEPTH} levels")]
    PillarDepth,
    #[error("There are more than {MAX_STATES} states")]
    States,
    #[error("There are more than {MAX_REQUISITES} requisites")]
    Requisites,
}

impl Error {
    pub(crate) fn context(self, context: String) -> Self {
        Self::Context { context, cause: self.into() }
    }

    pub(crate) fn at_line(self, path: &str, line: usize) -> Self {
        self.context(format!("{path}, line {line}"))
    }

    /// What a minion may be told of an error in its pillar. The whole error can quote a line that is
    /// another minion's secret, so this names only the file.
    pub fn redacted(&self) -> String {
        match self {
            Self::MissingPillar { .. } => self.to_string(),
            Self::PillarTop(cause) => match **cause {
                Self::SpecialSpace(_) | Self::MissingPillarEnvironment(_) => cause.to_string(),
                _ => "Rendering the pillar's top file failed. Please see master log for details."
                    .into(),
            },
            Self::PillarDecrypt { key, .. } => {
                format!("Failed to decrypt pillar key '{key}'. Please see master log for details.")
            }
            Self::PillarRender { sls, .. } => {
                format!("Rendering SLS '{sls}' failed. Please see master log for details.")
            }
            _ => "Rendering the pillar failed. Please see master log for details.".into(),
        }
    }
}

/// Builds an [`Error::Invalid`] from the arguments of `format!`.
macro_rules! invalid {
    ($($arguments:tt)*) => {
        $crate::error::Error::Invalid(format!($($arguments)*))
    };
}
pub(crate) use invalid;
