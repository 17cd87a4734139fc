//! Settles on the master all that a chunk takes from files, templates, pillar and grains.

mod directory;
mod hashes;

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use skosh_api::plan::{File, Hash, LowState};
use skosh_data::{
    output::python_str,
    traverse,
    value::{Map, Value},
};

use crate::{
    Content, MAX_RENDERED,
    jinja::Jinja,
    render::{self, entry},
    tree::{self, Tree},
};

/// The states whose `template` is rendered here.
pub(crate) const TEMPLATED: [&str; 6] = [
    "file.managed",
    "file.recurse",
    "file.append",
    "file.prepend",
    "cmd.script",
    "cmd.wait_script",
];

/// The arguments of those states that never reach the minion.
pub(crate) const USED_UP: [&str; 6] =
    ["template", "context", "defaults", "contents_pillar", "contents_grains", "contents_delimiter"];

pub(crate) struct Sources<'a> {
    tree: &'a mut Tree,
    jinja: &'a mut Jinja,
    pub(crate) contents: HashMap<Hash, Content>,
    rendered_bytes: usize,
    listed_files: usize,
    /// The latest download and its URL.
    downloaded: Option<(String, Vec<u8>)>,
}

/// What a chunk's templates are rendered with, if it has any.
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

fn env_of(chunk: &LowState) -> String {
    chunk.arguments.get("saltenv").and_then(Value::as_str).unwrap_or(&chunk.env).to_owned()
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
        }
    }

    /// A failure is that chunk's alone.
    pub(crate) fn settle(&mut self, chunk: &mut LowState) {
        let state = format!("{}.{}", chunk.state, chunk.function);
        if chunk.error.is_none() {
            chunk.error = self.try_settle(chunk, &state).err();
        }
        if TEMPLATED.contains(&&*state) {
            USED_UP.iter().for_each(|key| drop(chunk.arguments.remove(key)));
        }
    }

    fn try_settle(&mut self, chunk: &mut LowState, state: &str) -> Result<(), String> {
        let appends = ["file.append", "file.prepend"].contains(&state);
        let variables = if TEMPLATED.contains(&state) { variables(chunk, appends)? } else { None };
        match state {
            "file.recurse" => return self.directory(chunk, &variables),
            _ if appends => return self.text(chunk, &variables),
            "file.managed" => self.inline_contents(chunk, &variables)?,
            "cmd.script" | "cmd.wait_script" if chunk.arguments.get("source").is_none() => {
                chunk.arguments.insert("source", chunk.name.split_whitespace().next());
            }
            _ => {}
        }
        self.source(chunk, &variables)?;
        self.source_hash(chunk)?;
        // Packages, and a repository's key: each is needed, where a `source` list offers a choice.
        for item in
            [each(chunk.arguments.get("sources")), each(chunk.arguments.get("key_url"))].concat()
        {
            let url = entry(&item).map_or(&item, |(_, url)| url).as_str().unwrap_or_default();
            if url.starts_with("salt://") {
                let env = env_of(chunk);
                chunk.files.push(self.file(url, &env, &None)?.ok_or_else(|| not_found(url, &env))?);
            }
        }
        Ok(())
    }

    fn source(&mut self, chunk: &mut LowState, variables: &Variables) -> Result<(), String> {
        let (env, offered) = (env_of(chunk), each(chunk.arguments.get("source")));
        let mut kept = Vec::new();
        for item in &offered {
            let (url, hash) = entry(item)
                .map_or((item.as_str().unwrap_or_default(), None), |(url, hash)| (url, Some(hash)));
            if url.starts_with("salt://") || variables.is_some() {
                if is_web(url) {
                    self.verify_template(chunk, url, hash)?;
                }
                let Some(file) = self.file(url, &env, variables)? else { continue };
                chunk.files.push(file);
                kept.push(url.into());
                break;
            }
            match hash.filter(|_| offered.len() == 1) {
                Some(hash) => {
                    chunk.arguments.insert("source_hash", hash.clone());
                    kept.push(url.into());
                }
                None => kept.push(item.clone()),
            }
        }
        match (&offered[..], &kept[..]) {
            ([], _) => {}
            ([only], []) => return Err(not_found(&python_str(only), &env)),
            (_, []) => {
                return Err(
                    "Unable to manage file: none of the specified sources were found".to_owned()
                );
            }
            (_, [only]) => chunk.arguments.insert("source", only.clone()),
            _ => chunk.arguments.insert("source", kept),
        }
        Ok(())
    }

    /// Once for each URL, so that what is verified is what is rendered.
    fn download(&mut self, url: &str) -> Result<Vec<u8>, String> {
        match &self.downloaded {
            Some((known, bytes)) if known == url => Ok(bytes.clone()),
            _ => Ok(self
                .downloaded
                .insert((url.to_owned(), self.tree.files.download(url)?))
                .1
                .clone()),
        }
    }

    fn file(
        &mut self,
        url: &str,
        env: &str,
        variables: &Variables,
    ) -> Result<Option<File>, String> {
        let (stat, content) = match (tree::salt_url(url, env).transpose()?, variables) {
            (Some((env, path)), None) => {
                let Some(stat) = self.tree.files.hash(&env, &path)? else { return Ok(None) };
                (stat, Content::Stored { env, path })
            }
            (place, _) => {
                let Some(mut text) = self.read(url, env, variables)? else { return Ok(None) };
                if self.jinja.world.is_windows() {
                    text = text.replace("\r\n", "\n").replace('\n', "\r\n");
                }
                let keeps_mode = |(_, mode): &(Value, Value)| mode.as_str() == Some("keep");
                let mode = match place
                    .filter(|_| variables.iter().flat_map(Map::iter).any(keeps_mode))
                {
                    Some((env, path)) => self.tree.files.hash(&env, &path)?.map(|stat| stat.mode),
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
    ) -> Result<Option<String>, String> {
        let (env, path, text) = match tree::salt_url(url, env).transpose()? {
            Some((env, path)) => {
                let Some(text) = tree::read_text(&*self.tree.files, &env, &path)? else {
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
                return Err(format!(
                    "The source {url} is on the minion, but it is read on the master: move it to salt://"
                ));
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
    ) -> Result<String, String> {
        let full = || format!("The templates render to more than {MAX_RENDERED} bytes in all");
        if self.rendered_bytes > MAX_RENDERED {
            return Err(full());
        }
        let rendered = self.jinja.render(env, path, text, variables);
        let text =
            rendered.map_err(|error| format!("Unable to render the template: {error}"))?.text;
        self.rendered_bytes += text.len();
        if self.rendered_bytes > MAX_RENDERED { Err(full()) } else { Ok(text) }
    }

    /// `contents`, from wherever it is to come.
    fn inline_contents(
        &mut self,
        chunk: &mut LowState,
        variables: &Variables,
    ) -> Result<(), String> {
        let given = |key: &&str| chunk.arguments.get(key).is_some_and(|value| *value != Value::Nil);
        let ways: Vec<&str> =
            ["contents", "contents_pillar", "contents_grains"].into_iter().filter(given).collect();
        let world = &self.jinja.world;
        let (title, place) = match ways[..] {
            [] => return Ok(()),
            _ if given(&"source") => {
                return Err("'source' cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'".to_owned());
            }
            ["contents"] => ("", None),
            ["contents_pillar"] => ("Pillar", Some(&world.plain_pillar)),
            ["contents_grains"] => ("Grain", Some(&world.site.minion.grains)),
            _ => {
                return Err(
                    "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"
                        .to_owned(),
                );
            }
        };
        let written = chunk.arguments.get(ways[0]).cloned().unwrap_or_default();
        let delimiter =
            chunk.arguments.get("contents_delimiter").and_then(Value::as_str).unwrap_or(":");
        let look_up = |place, key: &Value| {
            let key = python_str(key);
            traverse::get(place, &key, delimiter)
                .cloned()
                .ok_or_else(|| format!("{title} {key} does not exist"))
        };
        let mut contents = match (place, written) {
            (None, written) => written,
            (Some(place), Value::List(keys)) => {
                keys.iter().map(|key| look_up(place, key)).collect::<Result<_, _>>()?
            }
            (Some(place), key) => look_up(place, &key)?,
        };
        if let (Some(variables), Value::Str(_) | Value::List(_)) = (variables, &contents) {
            let lines: Vec<String> = each(Some(&contents)).iter().map(python_str).collect();
            contents =
                self.render(&env_of(chunk), "contents", &lines.join("\n"), variables)?.into();
        }
        // To the minion a `contents` of nothing would mean that none was asked for.
        if contents == Value::Nil {
            return Err(format!("The value that {} names is empty", ways[0]));
        }
        chunk.arguments.insert("contents", contents);
        Ok(())
    }

    /// The sources of `file.append` become its `text`.
    fn text(&mut self, chunk: &mut LowState, variables: &Variables) -> Result<(), String> {
        let (env, mut texts) = (env_of(chunk), Vec::new());
        let [one, many, hash, hashes] = ["source", "sources", "source_hash", "source_hashes"]
            .map(|key| each(chunk.arguments.remove(key).as_ref()));
        let hashes = [hash, hashes].concat();
        for (index, url) in [one, many].concat().iter().map(python_str).enumerate() {
            if is_web(&url) {
                self.verify_template(chunk, &url, hashes.get(index))?;
            }
            texts.push(self.read(&url, &env, variables)?.ok_or_else(|| not_found(&url, &env))?);
        }
        if !texts.is_empty() {
            chunk.arguments.insert("text", Value::from_iter(texts));
        }
        Ok(())
    }
}

fn not_found(url: &str, env: &str) -> String {
    format!("Source file {url} not found in saltenv '{env}'")
}

/// A template sees the state's arguments, then `defaults`, then `context`.
fn variables(chunk: &LowState, by_default: bool) -> Result<Variables, String> {
    match chunk.arguments.get("template") {
        None if by_default => {}
        Some(engine) if engine.as_str() == Some("jinja") => {}
        Some(engine) if !render::is_empty(engine) => {
            return Err(format!("The template engine '{}' is not supported", python_str(engine)));
        }
        _ => return Ok(None),
    }
    let mut given = Map::new();
    for (key, title) in [("defaults", "Defaults"), ("context", "Context")] {
        match chunk.arguments.get(key) {
            Some(Value::Map(map)) => render::merge(&mut given, map.clone()),
            None | Some(Value::Nil) => {}
            Some(_) => return Err(format!("{title} must be formed as a dict")),
        }
    }
    let mut variables = Map(["user", "group", "mode"].map(|key| (key.into(), Value::Nil)).into());
    variables.insert("name", chunk.name.as_str());
    let arguments = chunk.arguments.iter().filter(|(key, _)| key.as_str() != Some("source"));
    for (key, value) in arguments.cloned().chain(given.0) {
        variables.insert(key, value);
    }
    Ok(Some(variables))
}
