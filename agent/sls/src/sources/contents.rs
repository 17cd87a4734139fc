//! What the master does for the states that write a file: their `contents`, the text that they
//! append, the variables that their templates see, and the encoding that a template keeps.

use skosh_api::{
    catalogue::{CATALOGUE, TEMPLATE_ARGUMENTS},
    contents::{self, Layout},
    plan::LowState,
};
use skosh_data::{
    encoding::Encoding,
    output::{is_truthy, python_str},
    traverse,
    value::{Map, Value},
};

use super::{Sources, Variables, each, env_of, is_web, not_found};
use crate::error::{Error, invalid};

/// How much of a file Salt examines to tell whether it is binary.
pub(super) const SAMPLE_LEN: usize = 2048;

/// Whether the state's sources are templates by default, whose text goes into a file that exists.
pub(super) fn takes_text(state: &str) -> bool {
    ["file.append", "file.blockreplace", "file.prepend"].contains(&state)
}

pub(super) fn argument<'a>(low: &'a LowState, name: &str) -> &'a Value {
    low.arguments.get(name).unwrap_or(&Value::Nil)
}

impl Sources<'_> {
    /// Fills in `contents`, from the state itself, from pillar or from grains.
    pub(super) fn inline_contents(
        &mut self,
        low: &mut LowState,
        variables: &Variables,
    ) -> Result<(), Error> {
        let (encoding, _) = match self.given_contents(low)? {
            Value::Nil => return Ok(()),
            contents => {
                low.arguments.insert("contents", contents);
                contents::encoding(argument(low, "encoding"))
                    .map_err(|error| invalid!("{error}"))?
            }
        };
        // Bytes that are text are treated as text.
        if let Value::Bytes(bytes) = argument(low, "contents") {
            match encoding.decode(bytes) {
                Some(text) => low.arguments.insert("contents", text),
                None if variables.is_none() => return Ok(()),
                None => {
                    return Err(invalid!(
                        "Contents specified by contents/contents_pillar/contents_grains appears to \
                         be binary data, and as will not be able to be treated as a Jinja template."
                    ));
                }
            }
        }
        // The tables of code pages are large, so most minions are built without them.
        if variables.is_some() || matches!(encoding, Encoding::Page(_)) {
            let finished = self.finish_contents(low, variables)?;
            low.arguments.insert("contents", Value::Bytes(finished));
            // That has been checked, and a template may render to nothing.
            low.arguments.remove("allow_empty");
        }
        Ok(())
    }

    fn given_contents(&self, low: &LowState) -> Result<Value, Error> {
        let ways = ["contents", "contents_pillar", "contents_grains"];
        let ways: Vec<&str> =
            ways.into_iter().filter(|way| *argument(low, way) != Value::Nil).collect();
        let globals = &self.jinja.globals;
        let (title, data) = match ways[..] {
            [] => return Ok(Value::Nil),
            _ if is_truthy(argument(low, "source")) => {
                return Err(invalid!(
                    "'source' cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'"
                ));
            }
            ["contents"] => return Ok(argument(low, "contents").clone()),
            ["contents_pillar"] => ("Pillar", &globals.plain_pillar),
            ["contents_grains"] => ("Grain", &globals.site.minion.grains),
            _ => {
                return Err(invalid!(
                    "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"
                ));
            }
        };
        let delimiter = argument(low, "contents_delimiter").as_str().unwrap_or(":");
        let look_up = |key: &Value| {
            let key = python_str(key);
            traverse::get(data, &key, delimiter)
                .ok_or_else(|| invalid!("{title} {key} does not exist"))
        };
        match argument(low, ways[0]) {
            Value::List(keys) => {
                let text = |value| contents::text_of(value).map_err(|error| invalid!("{error}"));
                let parts = keys.iter().map(|key| text(look_up(key)?));
                Ok(parts.collect::<Result<Vec<_>, _>>()?.join("\n").into())
            }
            key => look_up(key).cloned(),
        }
    }

    /// The lines are laid out before they are rendered, and not again after it.
    fn finish_contents(&mut self, low: &LowState, variables: &Variables) -> Result<Vec<u8>, Error> {
        let allows = |name| low.arguments.get(name).is_none_or(is_truthy);
        let layout = Layout {
            may_be_empty: allows("allow_empty"),
            ends_in_newline: allows("contents_newline"),
            is_windows: false,
        };
        let mut text =
            layout.text(argument(low, "contents")).map_err(|error| invalid!("{error}"))?;
        if let Some(variables) = variables {
            text = self.render(&env_of(low), "contents", &text, variables)?;
        }
        let [encoding, errors] = ["encoding", "encoding_errors"].map(|name| argument(low, name));
        contents::encode(&self.with_line_ends(text), encoding, errors)
            .map_err(|error| invalid!("{error}"))
    }

    /// The sources of `file.append` become its `text`. Those of `file.blockreplace` become bytes in
    /// its `sources`.
    pub(super) fn text(&mut self, low: &mut LowState, variables: &Variables) -> Result<(), Error> {
        let (env, mut texts) = (env_of(low), Vec::new());
        let [one, many, hash, hashes] = ["source", "sources", "source_hash", "source_hashes"]
            .map(|key| each(low.arguments.remove(key).filter(is_truthy).as_ref()));
        if !one.is_empty() && !many.is_empty() {
            return Err(invalid!("source and sources are mutually exclusive"));
        } else if !hash.is_empty() && !hashes.is_empty() {
            return Err(invalid!("source_hash and source_hashes are mutually exclusive"));
        }
        let hashes = [hash, hashes].concat();
        for (index, url) in [one, many].concat().iter().map(python_str).enumerate() {
            if let Some(hash) = hashes.get(index).filter(|hash| is_web(&url) && is_truthy(hash)) {
                self.verify_template(low, &url, Some(hash))?;
            }
            let text = self.read(&url, &env, variables)?.ok_or_else(|| not_found(&url, &env))?;
            if text.is_empty() {
                return Err(invalid!("Failed to read rendered template file {url}: it is empty"));
            }
            texts.push(text);
        }
        if low.function == "blockreplace" {
            low.arguments.insert("sources", Value::Bytes(texts.concat().into()));
        } else if !texts.is_empty() {
            low.arguments.insert("text", Value::from_iter(texts));
        }
        Ok(())
    }

    /// What a template renders to, in the template's own encoding. A binary file stays as it is.
    pub(super) fn rendered_file(
        &mut self,
        url: &str,
        env: &str,
        variables: &Variables,
    ) -> Result<Option<Vec<u8>>, Error> {
        let Some(template) = self.load(url, env)? else { return Ok(None) };
        let marked = Encoding::marked(&template.bytes);
        let is_template = match marked {
            Some(Encoding::Utf32Le | Encoding::Utf32Be) => false,
            Some(encoding) if encoding.decode(&template.bytes).is_some() => true,
            _ => str::from_utf8(&template.bytes).is_ok() || !looks_binary(&template.bytes),
        };
        if !is_template {
            return Ok(Some(template.bytes));
        }
        let text = self.render_loaded(url, &template, variables)?;
        let encoded =
            marked.unwrap_or_default().encode(&self.with_line_ends(text), marked.is_some());
        encoded.map(Some).map_err(|error| invalid!("{error}"))
    }

    pub(super) fn with_line_ends(&self, text: String) -> String {
        match self.jinja.globals.is_windows() {
            true => text.replace("\r\n", "\n").replace('\n', "\r\n"),
            false => text,
        }
    }
}

/// Salt's guess, for a file that is not UTF-8: its start has a NUL, or over 30% of other bytes that
/// are not text.
pub(super) fn looks_binary(bytes: &[u8]) -> bool {
    let sample = &bytes[..bytes.len().min(SAMPLE_LEN)];
    let is_utf8 = str::from_utf8(sample).map_or_else(|error| error.error_len().is_none(), |_| true);
    let is_text = |byte: &&u8| match byte {
        b' '..=b'~' | b'\n' | b'\r' | b'\t' | b'\x0c' | b'\x08' => true,
        _ => is_utf8 && !byte.is_ascii(),
    };
    let others = sample.len() - sample.iter().filter(is_text).count();
    sample.contains(&0) || others * 10 > sample.len() * 3
}

/// The variables that a state's own arguments give its template.
pub(super) fn argument_variables(low: &LowState) -> Map {
    let is_inline = ["contents", "contents_pillar", "contents_grains"]
        .iter()
        .any(|way| *argument(low, way) != Value::Nil);
    if is_inline || takes_text(&low.full_name()) {
        return Map::new();
    }
    let mut variables = Map::new();
    variables.insert("name", low.name.as_str());
    for name in ["user", "group", "attrs"] {
        variables.insert(name, argument(low, name).clone());
    }
    let mode = Some(argument(low, if low.function == "recurse" { "file_mode" } else { "mode" }))
        .filter(|mode| **mode != Value::Nil)
        .map(python_str);
    let four_digits =
        |mode: String| format!("{:0>4}", mode.replace("0o", "").trim_start_matches('0'));
    variables.insert("mode", mode.map(|mode| four_digits(mode.to_lowercase())));
    // Salt hands on only the arguments that `file.managed` itself does not take.
    let managed = CATALOGUE.state(&low.full_name()).filter(|entry| entry.name == "file.managed");
    let is_taken = |name: &str| {
        let groups = managed.iter().flat_map(|entry| entry.arguments);
        let is_listed = groups.flat_map(|group| group.names()).any(|listed| *listed == name);
        name == "source" || is_listed && name != "owner" || TEMPLATE_ARGUMENTS.contains(&name)
    };
    for (name, value) in low.arguments.iter().filter(|(name, _)| !is_taken(&python_str(name))) {
        variables.insert(name.clone(), value.clone());
    }
    variables
}

/// Removes the arguments that are only variables of the template, or the minion would warn of them.
pub(super) fn remove_variables(low: &mut LowState) {
    let is_rendered =
        is_truthy(argument(low, "template")) && *argument(low, "contents") == Value::Nil;
    if let Some(entry) = CATALOGUE.state(&low.full_name()).filter(|_| is_rendered) {
        low.arguments.0.retain(|(name, _)| entry.argument(&python_str(name)).is_some());
    }
}
