//! Reads a template with minijinja's lexer and parser.
//!
//! `scan` cuts the source into text and tags, `respell` writes the few forms that the parser lacks
//! in forms that it has, and `lower` turns its syntax tree into the `tree` that is rendered.

mod lower;
mod respell;
mod scan;
pub(crate) mod tree;

use std::sync::Arc;

use minijinja::machinery;

use super::{
    JinjaOptions,
    error::{Error, Result, error},
};

/// `first_line` is the number that the source's first line has in its file.
pub(crate) fn parse(
    path: &Arc<str>,
    source: &str,
    first_line: usize,
    options: &JinjaOptions,
) -> Result<tree::Template> {
    let outline = scan::outline(path, source, first_line, options)?;
    let parsed = machinery::parse(&outline.source, path, Default::default());
    lower::template(path, &parsed.map_err(|error| syntax_error(path, &error, 1))?, &outline)
}

fn syntax_error(path: &Arc<str>, error: &minijinja::Error, first_line: usize) -> Error {
    let reason = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    error!("syntax error: {reason}").at(path, error.line().unwrap_or(1) + first_line - 1)
}
