//! Resolves on the master everything that a state takes from files, templates, pillar and grains.

mod deferral;
mod directory;
mod hashes;

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use skosh_api::{
    catalogue::{CATALOGUE, TEMPLATE_ARGUMENTS},
    plan::{File, Hash, LowState},
};
use skosh_data::{
    output::python_str,
    traverse,
    value::{Map, Value},
};

use crate::{
    Content, MAX_RENDERED,
    error::{Error, Limit, invalid},
    jinja::Jinja,
    render::{self, entry},
    tree::{self, Tree},
};

pub(crate) struct Sources<'a> {
    tree: &'a mut Tree,
    jinja: &'a mut Jinja,
    pub(crate) contents: HashMap<Hash, Content>,
    rendered_bytes: usize,
    listed_files: usize,
    /// The latest download and its URL.
    downloaded: Option<(String, Vec<u8>)>,
    /// The files that the minion has sent for this state, by their entries in its arguments. There
    /// are none to be had before the state's turn.
    pub(crate) minion_files: Option<Map>,
}

/// The variables for a state's templates. `None` if its sources are not templates.
type Variables = Option<Map>;

fn is_web(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

/// One value or a list of them, as a list.
fn each(value: Option<&Value>) -> Vec<Value> {
    match value {
        None | Some(Value::Nil) => Vec::new(),
        Some(Value::List(items)) => items.clone(),
        Some(one) => vec![one.clone()],
    }
}

fn env_of(low: &LowState) -> String {
    low.arguments.get("saltenv").and_then(Value::as_str).unwrap_or(&low.env).to_owned()
}

impl<'a> Sources<'a> {
    pub(crate) fn new(tree: &'a mut Tree, jinja: &'a mut Jinja) -> Self {
        Self {
            tree,
            jinja,
            contents: HashMap::new(),
            rendered_bytes: 0,
            listed_files: 0,
            downloaded: None,
            minion_files: None,
        }
    }

    /// A failure is recorded in the state, and does not affect the others.
    pub(crate) fn resolve(&mut self, low: &mut LowState) {
        if low.error.is_none() {
            low.error = self.try_resolve(low).err().map(|error| error.to_string());
        }
        remove_template_arguments(low);
    }

    fn try_resolve(&mut self, low: &mut LowState) -> Result<(), Error> {
        let state = &*low.full_name();
        let appends = ["file.append", "file.prepend"].contains(&state);
        let variables = if CATALOGUE.is_templated(state) { variables(low, appends)? } else { None };
        match state {
            "file.recurse" => return self.directory(low, &variables),
            _ if appends => return self.text(low, &variables),
            "file.managed" => self.inline_contents(low, &variables)?,
            "cmd.script" | "cmd.wait_script" if low.arguments.get("source").is_none() => {
                low.arguments.insert("source", low.name.split_whitespace().next());
            }
            _ => {}
        }
        self.source(low, &variables)?;
        self.source_hash(low)?;
        // Every package in `sources` is needed, as is a repository's key. In a `source` list the
        // first that exists is enough.
        for item in
            [each(low.arguments.get("sources")), each(low.arguments.get("key_url"))].concat()
        {
            let url = entry(&item).map_or(&item, |(_, url)| url).as_str().unwrap_or_default();
            if url.starts_with("salt://") {
                let env = env_of(low);
                low.files.push(self.file(url, &env, &None)?.ok_or_else(|| not_found(url, &env))?);
            }
        }
        Ok(())
    }

    fn source(&mut self, low: &mut LowState, variables: &Variables) -> Result<(), Error> {
        let (env, offered) = (env_of(low), each(low.arguments.get("source")));
        let mut kept = Vec::new();
        for item in &offered {
            let (url, hash) = entry(item)
                .map_or((item.as_str().unwrap_or_default(), None), |(url, hash)| (url, Some(hash)));
            if url.starts_with("salt://") || variables.is_some() {
                if is_web(url) {
                    self.verify_template(low, url, hash)?;
                }
                let Some(file) = self.file(url, &env, variables)? else { continue };
                low.files.push(file);
                kept.push(url.into());
                break;
            }
            match hash.filter(|_| offered.len() == 1) {
                Some(hash) => {
                    low.arguments.insert("source_hash", hash.clone());
                    kept.push(url.into());
                }
                None => kept.push(item.clone()),
            }
        }
        match (&offered[..], &kept[..]) {
            ([], _) => {}
            ([only], []) => return Err(not_found(&python_str(only), &env)),
            (_, []) => {
                return Err(invalid!(
                    "Unable to manage file: none of the specified sources were found"
                ));
            }
            (_, [only]) => low.arguments.insert("source", only.clone()),
            _ => low.arguments.insert("source", kept),
        }
        Ok(())
    }

    /// The latest download is reused, so that the bytes which were verified are the ones rendered.
    fn download(&mut self, url: &str) -> Result<Vec<u8>, Error> {
        if let Some((_, bytes)) = self.downloaded.as_ref().filter(|(known, _)| known == url) {
            return Ok(bytes.clone());
        }
        let bytes = self.tree.files.download(url).map_err(Error::Callback)?;
        self.downloaded = Some((url.to_owned(), bytes.clone()));
        Ok(bytes)
    }

    /// A path on the minion is only a name here. It is never opened.
    fn minion_file(&self, path: &str) -> Result<Option<Vec<u8>>, Error> {
        if path.contains("://") && !path.starts_with("file://") {
            return Err(invalid!("The source {path} has a scheme that Skosh does not support"));
        }
        let files = self.minion_files.as_ref().ok_or_else(|| {
            invalid!("The source {path} is on the minion, which cannot send it: update the minion")
        })?;
        Ok(files.get(path).and_then(Value::as_bytes).map(<[u8]>::to_vec))
    }

    fn file(&mut self, url: &str, env: &str, variables: &Variables) -> Result<Option<File>, Error> {
        let (stat, content) = match (tree::parse_salt_url(url, env).transpose()?, variables) {
            (Some((env, path)), None) => {
                let Some(stat) = self.tree.hash(&env, &path)? else { return Ok(None) };
                (stat, Content::Stored { env, path })
            }
            (stored, _) => {
                let Some(mut text) = self.read(url, env, variables)? else { return Ok(None) };
                if self.jinja.globals.is_windows() {
                    text = text.replace("\r\n", "\n").replace('\n', "\r\n");
                }
                let keeps_mode = |(_, mode): &(Value, Value)| mode.as_str() == Some("keep");
                let mode =
                    match stored.filter(|_| variables.iter().flat_map(Map::iter).any(keeps_mode)) {
                        Some((env, path)) => self.tree.hash(&env, &path)?.map(|stat| stat.mode),
                        None => None,
                    };
                let (hash, size) = (Sha256::digest(&text).into(), text.len() as u64);
                (
                    crate::Stat { hash, size, mode: mode.unwrap_or(0o644) },
                    Content::Rendered(text.into()),
                )
            }
        };
        self.contents.entry(stat.hash).or_insert(content);
        let crate::Stat { hash, size, mode } = stat;
        Ok(Some(File { source: url.to_owned(), path: String::new(), hash, size, mode }))
    }

    /// The text at a URL, rendered if there are variables.
    fn read(
        &mut self,
        url: &str,
        env: &str,
        variables: &Variables,
    ) -> Result<Option<String>, Error> {
        let (env, path, text) = match tree::parse_salt_url(url, env).transpose()? {
            Some((env, path)) => {
                let Some(text) = tree::read_decoded(&*self.tree.files, &env, &path)? else {
                    return Ok(None);
                };
                (env, path, text)
            }
            None if is_web(url) => (
                env.to_owned(),
                tree::base_name(url).to_owned(),
                tree::decode(url, &self.download(url)?)?,
            ),
            None => {
                let Some(bytes) = self.minion_file(url)? else { return Ok(None) };
                (env.to_owned(), tree::base_name(url).to_owned(), tree::decode(url, &bytes)?)
            }
        };
        let Some(mut variables) = variables.clone() else { return Ok(Some(text)) };
        if variables.get("source").is_none() {
            variables.insert("source", url);
        }
        self.render(&env, &path, &text, &variables).map(Some)
    }

    fn render(
        &mut self,
        env: &str,
        path: &str,
        text: &str,
        variables: &Map,
    ) -> Result<String, Error> {
        if self.rendered_bytes > MAX_RENDERED {
            return Err(Limit::RenderedTotal.into());
        }
        let rendered = self.jinja.render(env, path, text, variables);
        let text =
            rendered.map_err(|error| error.context("Unable to render the template".into()))?.text;
        self.rendered_bytes += text.len();
        if self.rendered_bytes > MAX_RENDERED { Err(Limit::RenderedTotal.into()) } else { Ok(text) }
    }

    /// Fills in `contents`, from the state itself, from pillar or from grains.
    fn inline_contents(&mut self, low: &mut LowState, variables: &Variables) -> Result<(), Error> {
        let given = |key: &&str| low.arguments.get(key).is_some_and(|value| *value != Value::Nil);
        let ways: Vec<&str> =
            ["contents", "contents_pillar", "contents_grains"].into_iter().filter(given).collect();
        let globals = &self.jinja.globals;
        let (title, data) = match ways[..] {
            [] => return Ok(()),
            _ if given(&"source") => {
                return Err(invalid!(
                    "'source' cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'"
                ));
            }
            ["contents"] => ("", None),
            ["contents_pillar"] => ("Pillar", Some(&globals.plain_pillar)),
            ["contents_grains"] => ("Grain", Some(&globals.site.minion.grains)),
            _ => {
                return Err(invalid!(
                    "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"
                ));
            }
        };
        let written = low.arguments.get(ways[0]).cloned().unwrap_or_default();
        let delimiter =
            low.arguments.get("contents_delimiter").and_then(Value::as_str).unwrap_or(":");
        let look_up = |data, key: &Value| {
            let key = python_str(key);
            traverse::get(data, &key, delimiter)
                .cloned()
                .ok_or_else(|| invalid!("{title} {key} does not exist"))
        };
        let mut contents = match (data, written) {
            (None, written) => written,
            (Some(data), Value::List(keys)) => {
                keys.iter().map(|key| look_up(data, key)).collect::<Result<_, _>>()?
            }
            (Some(data), key) => look_up(data, &key)?,
        };
        if let (Some(variables), Value::Str(_) | Value::List(_)) = (variables, &contents) {
            let lines: Vec<String> = each(Some(&contents)).iter().map(python_str).collect();
            contents = self.render(&env_of(low), "contents", &lines.join("\n"), variables)?.into();
        }
        // The minion would take a nil `contents` to mean that none was given.
        if contents == Value::Nil {
            return Err(invalid!("The value that {} names is empty", ways[0]));
        }
        low.arguments.insert("contents", contents);
        Ok(())
    }

    /// The sources of `file.append` become its `text`.
    fn text(&mut self, low: &mut LowState, variables: &Variables) -> Result<(), Error> {
        let (env, mut texts) = (env_of(low), Vec::new());
        let [one, many, hash, hashes] = ["source", "sources", "source_hash", "source_hashes"]
            .map(|key| each(low.arguments.remove(key).as_ref()));
        let hashes = [hash, hashes].concat();
        for (index, url) in [one, many].concat().iter().map(python_str).enumerate() {
            if is_web(&url) {
                self.verify_template(low, &url, hashes.get(index))?;
            }
            texts.push(self.read(&url, &env, variables)?.ok_or_else(|| not_found(&url, &env))?);
        }
        if !texts.is_empty() {
            low.arguments.insert("text", Value::from_iter(texts));
        }
        Ok(())
    }
}

fn remove_template_arguments(low: &mut LowState) {
    if CATALOGUE.is_templated(&low.full_name()) {
        TEMPLATE_ARGUMENTS.iter().for_each(|key| drop(low.arguments.remove(key)));
    }
}

fn not_found(url: &str, env: &str) -> Error {
    if !url.starts_with("salt://") {
        return invalid!("Local file source {url} does not exist");
    }
    Error::MissingSource { url: url.into(), env: env.into() }
}

/// A template sees the state's arguments, then `defaults`, then `context`. Each replaces whole
/// variables: maps are not merged.
fn variables(low: &LowState, by_default: bool) -> Result<Variables, Error> {
    match low.arguments.get("template") {
        None if by_default => {}
        Some(engine) if engine.as_str() == Some("jinja") => {}
        Some(engine) if !render::is_empty(engine) => {
            return Err(invalid!("The template engine '{}' is not supported", python_str(engine)));
        }
        _ => return Ok(None),
    }
    let mut given = Map::new();
    for (key, title) in [("defaults", "Defaults"), ("context", "Context")] {
        match low.arguments.get(key) {
            Some(Value::Map(map)) => given.0.extend_from_slice(&map.0),
            Some(other) if !render::is_empty(other) => {
                return Err(invalid!("{title} must be formed as a dict"));
            }
            _ => {}
        }
    }
    let mut variables = Map(["user", "group", "mode"].map(|key| (key.into(), Value::Nil)).into());
    variables.insert("name", low.name.as_str());
    let arguments = low.arguments.iter().filter(|(key, _)| key.as_str() != Some("source"));
    for (key, value) in arguments.cloned().chain(given.0) {
        variables.insert(key, value);
    }
    Ok(Some(variables))
}
