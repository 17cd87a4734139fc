//! The options of a Jinja environment, from the settings or from a template's `#jinja2:` line.

use minijinja::syntax::SyntaxConfig;
use skosh_data::{
    json,
    output::{is_truthy, python_repr, python_str},
    value::{Map, Value},
};

use crate::error::{Error, invalid};

/// Salt's settings for Jinja.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JinjaSettings {
    /// `jinja_sls_env`, for the SLS files of states and pillar.
    pub sls: JinjaOptions,
    /// `jinja_env`, for top files and for the templates that states name.
    pub files: JinjaOptions,
    /// `allow_undefined`: an undefined name is empty and false, and not an error.
    pub allow_undefined: bool,
}

/// How the text of a template is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct JinjaOptions {
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub keep_trailing_newline: bool,
    pub(super) newline: &'static str,
    pub(super) block: Delimiters,
    pub(super) variable: Delimiters,
    pub(super) comment: Delimiters,
    pub(super) line_statement_prefix: Option<String>,
    pub(super) line_comment_prefix: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Delimiters {
    pub(super) start: String,
    pub(super) end: String,
}

impl Default for JinjaOptions {
    fn default() -> Self {
        let pair = |start: &str, end: &str| Delimiters { start: start.into(), end: end.into() };
        Self {
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline: "\n",
            block: pair("{%", "%}"),
            variable: pair("{{", "}}"),
            comment: pair("{#", "#}"),
            line_statement_prefix: None,
            line_comment_prefix: None,
        }
    }
}

impl JinjaOptions {
    /// Reads the value of `jinja_env` or `jinja_sls_env`. An option that is not supported is an
    /// error that names it.
    pub fn from_map(map: &Map) -> Result<Self, Error> {
        let mut options = Self::default();
        for (name, value) in map.iter() {
            let name = python_str(name);
            if !options.set(&name, value)? {
                return Err(invalid!("the Jinja option '{name}' is not supported"));
            }
        }
        options.syntax()?;
        Ok(options)
    }

    /// Applies a template's `#jinja2:` line, and returns the source without it. The line is the
    /// first, or follows one that names the renderers. If it holds no JSON object it is only text.
    pub(super) fn take_header(&mut self, source: &str) -> Result<Option<String>, Error> {
        let names_renderers = source.starts_with("#!") && !source.starts_with("#!/");
        let start = source.find('\n').filter(|_| names_renderers).map_or(0, |end| end + 1);
        let (before, rest) = source.split_at(start);
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        let Some(Ok(Value::Map(header))) = line.strip_prefix("#jinja2:").map(json::parse) else {
            return Ok(None);
        };
        for (name, value) in header.iter() {
            self.set(&python_str(name), value)?;
        }
        Ok(Some([before, after].concat()))
    }

    /// Returns whether Jinja has an option of this name.
    fn set(&mut self, name: &str, value: &Value) -> Result<bool, Error> {
        let wrong =
            || invalid!("{} is not supported as the Jinja option '{name}'", python_repr(value));
        let text = value.as_str().filter(|text| text.starts_with(|c: char| !c.is_whitespace()));
        let delimiter = || text.map(str::to_owned).ok_or_else(wrong);
        // The lexer skips spaces before it looks for the end of a tag.
        let is_solid = |text: &&str| !text.contains(char::is_whitespace);
        let end = || text.filter(is_solid).map(str::to_owned).ok_or_else(wrong);
        let prefix = || if *value == Value::Nil { Ok(None) } else { delimiter().map(Some) };
        match &*name.to_lowercase() {
            "trim_blocks" => self.trim_blocks = is_truthy(value),
            "lstrip_blocks" => self.lstrip_blocks = is_truthy(value),
            "keep_trailing_newline" => self.keep_trailing_newline = is_truthy(value),
            "newline_sequence" => {
                let mut known = ["\n", "\r\n", "\r"].into_iter();
                self.newline = known.find(|it| value.as_str() == Some(it)).ok_or_else(wrong)?;
            }
            "block_start_string" => self.block.start = delimiter()?,
            "block_end_string" => self.block.end = end()?,
            "variable_start_string" => self.variable.start = delimiter()?,
            "variable_end_string" => self.variable.end = end()?,
            "comment_start_string" => self.comment.start = delimiter()?,
            "comment_end_string" => self.comment.end = end()?,
            "line_statement_prefix" => self.line_statement_prefix = prefix()?,
            "line_comment_prefix" => self.line_comment_prefix = prefix()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn syntax(&self) -> Result<SyntaxConfig, Error> {
        SyntaxConfig::builder()
            .trim_blocks(self.trim_blocks)
            .lstrip_blocks(self.lstrip_blocks)
            .keep_trailing_newline(self.keep_trailing_newline)
            .block_delimiters(self.block.start.clone(), self.block.end.clone())
            .variable_delimiters(self.variable.start.clone(), self.variable.end.clone())
            .comment_delimiters(self.comment.start.clone(), self.comment.end.clone())
            .line_statement_prefix(self.line_statement_prefix.clone().unwrap_or_default())
            .line_comment_prefix(self.line_comment_prefix.clone().unwrap_or_default())
            .build()
            .map_err(|_| invalid!("the Jinja options give two kinds of tag the same start"))
    }
}
