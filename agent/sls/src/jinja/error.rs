//! Why a template failed, and where. The sentences are Python's and Jinja's where those have one.

use std::{fmt, sync::Arc};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// It is boxed, since every step of a template returns a `Result`.
#[derive(Clone, Debug)]
pub(crate) struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    place: Option<Place>,
}

/// A line of a template.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) path: Arc<str>,
    pub(crate) line: usize,
}

impl Error {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self(Box::new(Details { message: message.to_string(), place: None }))
    }

    /// The first place that is given stays, since it is the innermost.
    pub(crate) fn at(mut self, path: &Arc<str>, line: usize) -> Self {
        self.0.place.get_or_insert_with(|| Place { path: path.clone(), line });
        self
    }

    /// Puts the name of a function or a file before the message.
    pub(crate) fn prefixed(mut self, prefix: &str) -> Self {
        self.0.message.insert_str(0, prefix);
        self
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn line(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.line)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Place { path, line }) = &self.0.place {
            write!(f, "{path}, line {line}: ")?;
        }
        f.write_str(self.message())
    }
}

/// Builds an [`Error`] from the arguments of `format!`.
macro_rules! error {
    ($($arguments:tt)*) => {
        $crate::jinja::error::Error::new(format_args!($($arguments)*))
    };
}

/// The same error, as an `Err`.
macro_rules! fail {
    ($($arguments:tt)*) => {
        Err($crate::jinja::error::error!($($arguments)*))
    };
}

pub(crate) use error;
pub(crate) use fail;
