//! The argument `contents`.

use skosh_api::contents::{self, Layout};
use skosh_data::value::Value;

use crate::{apply::State, system::Error};

pub(super) enum Inline<'a> {
    Text(String),
    /// Binary data, or what the master has rendered and encoded.
    Bytes(&'a [u8]),
}

pub(super) fn given<'a>(state: &State<'a>) -> Result<Option<Inline<'a>>, Error> {
    let layout = Layout {
        may_be_empty: state.allows("allow_empty"),
        ends_in_newline: state.allows("contents_newline"),
        is_windows: cfg!(windows),
    };
    Ok(match state.get("contents") {
        Value::Nil => None,
        Value::Bytes(bytes) => Some(Inline::Bytes(bytes)),
        value => Some(Inline::Text(layout.text(value)?)),
    })
}

impl Inline<'_> {
    pub(super) fn encode(self, state: &State<'_>) -> Result<Vec<u8>, Error> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.into()),
            Self::Text(text) => {
                Ok(contents::encode(&text, state.get("encoding"), state.get("encoding_errors"))?)
            }
        }
    }
}
