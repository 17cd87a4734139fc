//! Resolves on the master everything that a state takes from files, templates, pillar and grains.

mod accumulators;
mod configparser;
mod contents;
mod deferral;
mod directory;
mod hashes;
mod serialize;

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use skosh_api::{
    catalogue::{CATALOGUE, TEMPLATE_ARGUMENTS},
    plan::{File, Hash, LowState},
};
use skosh_data::{
    output::python_str,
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

/// A source as it was read, with the environment and the path that its imports start from.
struct Loaded {
    env: String,
    path: String,
    bytes: Vec<u8>,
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
        let appends = contents::takes_text(state);
        let mut variables =
            if CATALOGUE.is_templated(state) { variables(low, appends)? } else { None };
        match state {
            "file.recurse" => return self.directory(low, &variables),
            _ if appends => return self.text(low, &variables),
            "file.serialize" => return self.serialize(low),
            "file.decode" => return self.decode(low),
            "file.cached" => return self.source_hash(low),
            "file.managed" => {
                self.inline_contents(low, &variables)?;
                variables.iter_mut().for_each(|it| self.add_accumulator(it, &low.name));
            }
            "cron.file" => low.arguments.insert("source", &*low.name),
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
        let (env, offered) =
            (env_of(low), each(low.arguments.get("source").filter(|it| !render::is_empty(it))));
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
        let from_minion = self.minion_files.as_ref().and_then(|files| files.get(url)?.as_bytes());
        let bytes = match from_minion {
            Some(bytes) => bytes.to_vec(),
            None => self.tree.files.download(url).map_err(Error::Callback)?,
        };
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
                let Some(text) = self.rendered_file(url, env, variables)? else { return Ok(None) };
                let keeps_mode = |(_, mode): &(Value, Value)| mode.as_str() == Some("keep");
                let mode =
                    match stored.filter(|_| variables.iter().flat_map(Map::iter).any(keeps_mode)) {
                        Some((env, path)) => self.tree.hash(&env, &path)?.map(|stat| stat.mode),
                        None => None,
                    };
                let (hash, size) = (Sha256::digest(&text).into(), text.len() as u64);
                (crate::Stat { hash, size, mode: mode.unwrap_or(0o644) }, Content::Rendered(text))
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
        let file = self.load(url, env)?;
        file.map(|file| self.render_loaded(url, &file, variables)).transpose()
    }

    fn load(&mut self, url: &str, env: &str) -> Result<Option<Loaded>, Error> {
        let (env, path, bytes) = match tree::parse_salt_url(url, env).transpose()? {
            Some((env, path)) => {
                let read = self.tree.files.read(&env, &path).map_err(Error::Callback)?;
                let Some(bytes) = read else { return Ok(None) };
                (env, path, bytes)
            }
            None if is_web(url) => {
                (env.to_owned(), tree::base_name(url).to_owned(), self.download(url)?)
            }
            None => {
                let Some(bytes) = self.minion_file(url)? else { return Ok(None) };
                (env.to_owned(), tree::base_name(url).to_owned(), bytes)
            }
        };
        Ok(Some(Loaded { env, path, bytes }))
    }

    fn render_loaded(
        &mut self,
        url: &str,
        file: &Loaded,
        variables: &Variables,
    ) -> Result<String, Error> {
        let text = tree::decode(&file.path, &file.bytes)?;
        let Some(mut variables) = variables.clone() else { return Ok(text) };
        if variables.get("source").is_none() {
            variables.insert("source", url);
        }
        self.render(&file.env, &file.path, &text, &variables)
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
        let work = tree::begin(&*self.tree.files, path);
        let rendered = work.and_then(|_work| self.jinja.render(env, path, text, variables));
        let text =
            rendered.map_err(|error| error.context("Unable to render the template".into()))?.text;
        self.rendered_bytes += text.len();
        if self.rendered_bytes > MAX_RENDERED { Err(Limit::RenderedTotal.into()) } else { Ok(text) }
    }
}

fn remove_template_arguments(low: &mut LowState) {
    if CATALOGUE.is_templated(&low.full_name()) {
        contents::remove_variables(low);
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
    let mut variables = contents::argument_variables(low);
    for (key, value) in given.0 {
        variables.insert(key, value);
    }
    Ok(Some(variables))
}
