//! `pkgrepo.managed`, for apt's sources of one line each.

use std::path::Path;

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::{
        Error, files,
        files::{Attributes, Content, Text, hash},
        packages::change,
    },
};

pub(super) const BODIES: StateBodies = &[("pkgrepo.managed", managed)];

/// One line of apt's sources: `deb [options] uri dist comps...`.
#[derive(PartialEq)]
struct Source {
    is_disabled: bool,
    kind: String,
    options: Vec<String>,
    uri: String,
    dist: String,
    comps: Vec<String>,
}

impl Source {
    fn parse(line: &str) -> Option<Self> {
        let bare = line.trim().trim_start_matches(['#', ' ']);
        let (kind, rest) = bare.split('#').next()?.split_once([' ', '\t'])?;
        let (options, rest) = rest
            .trim_start()
            .strip_prefix('[')
            .map_or(Some(("", rest)), |it| it.split_once(']'))?;
        let mut words = rest.split_whitespace().map(String::from);
        ["deb", "deb-src"].contains(&kind).then_some(Self {
            is_disabled: line.trim().starts_with('#'),
            kind: kind.into(),
            options: options.split_whitespace().map(Into::into).collect(),
            uri: words.next()?,
            dist: words.next()?,
            comps: words.collect(),
        })
    }

    fn line(&self) -> String {
        let options = if self.options.is_empty() {
            String::new()
        } else {
            format!(" [{}]", self.options.join(" "))
        };
        let Self { kind, uri, dist, .. } = self;
        let mark = if self.is_disabled { "# " } else { "" };
        format!("{mark}{kind}{options} {uri} {dist} {}", self.comps.join(" ")).trim_end().into()
    }

    /// The components count too, since a distribution lists one address several times with
    /// different ones.
    fn is_same_repository(&self, other: &Self) -> bool {
        (&self.kind, &self.dist) == (&other.kind, &other.dist)
            && self.uri.trim_end_matches('/') == other.uri.trim_end_matches('/')
            && (self.comps.is_empty() || self.comps.iter().any(|it| other.comps.contains(it)))
    }
}

fn wanted(state: &State<'_>) -> Result<Source, Error> {
    let list = |name| state.texts(name).join(",");
    let mut source = Source::parse(state.name).ok_or_else(|| {
        format!(
            "The repository '{}' is not supported by Skosh: write a line of apt's sources.list",
            state.name
        )
    })?;
    source.is_disabled = state.choice("disabled").unwrap_or(!state.allows("enabled"));
    source.dist = state.text("dist").unwrap_or(source.dist);
    if state.has("comps") {
        source.comps = list("comps").split(',').map(|it| it.trim().into()).collect();
    }
    for (name, option) in [("architectures", "arch="), ("signedby", "signed-by=")] {
        if state.has(name) {
            source.options.retain(|other| !other.starts_with(option));
            source.options.push(option.to_owned() + &list(name));
        }
    }
    if source.line().contains(['\n', '\r']) {
        return Err("A repository must be one line".into());
    }
    Ok(source)
}

fn managed(state: &mut State<'_>) -> Verdict {
    let (name, source) = (state.name, wanted(state)?);
    if !files::has_program("apt-get") {
        return Err("pkgrepo.managed is not supported by Skosh without apt".into());
    }
    let path =
        files::absolute(&state.text("file").unwrap_or_else(|| "/etc/apt/sources.list".into()))?;
    if path.extension().is_some_and(|it| it == "sources") {
        return Err("A .sources file is not supported by Skosh: use file.managed".into());
    }
    let old = Text::read(&path, None)?;
    let (mut new, mut previous) = (String::new(), None);
    for line in old.body.lines() {
        match Source::parse(line)
            .filter(|other| previous.is_none() && source.is_same_repository(other))
        {
            Some(other) => {
                new += &if other == source { line.into() } else { source.line() };
                previous = Some(line);
            }
            None if state.flag("clean_file") => continue,
            None => new += line,
        }
        new.push('\n');
    }
    if previous.is_none() {
        new += &(source.line() + "\n");
    }
    let is_changed = !new.lines().eq(old.body.lines());
    let has_new_key = keep_key(state, &source, is_changed)?;
    if !is_changed && !has_new_key {
        return Ok(Done(format!("Package repo '{name}' already configured")));
    }
    if is_changed && !state.test {
        old.write(&path, &new)?;
    }
    match previous.filter(|_| is_changed) {
        Some(line) => state.change("line", change(line, &source.line())),
        None => state.change("repo", name),
    }
    if state.test {
        return Ok(Would(format!(
            "Package repo '{name}' would be configured. This may cause pkg states to behave differently than stated if this action is repeated without test=True, due to the differences in the configured repositories."
        )));
    }
    state.run.is_refreshed.set(false);
    if state.allows("refresh") && state.allows("refresh_db") {
        crate::system::packages::Manager::find()?.refresh(state.job)?;
        state.run.is_refreshed.set(true);
    }
    Ok(Done(format!("Configured package repo '{name}'")))
}

/// Fetches the key if it is missing or the repository changes, and says whether it did or would.
fn keep_key(state: &State<'_>, source: &Source, is_changed: bool) -> Result<bool, Error> {
    let path = match source.options.iter().find_map(|option| option.strip_prefix("signed-by=")) {
        _ if !state.has("key_url") && !state.has("key_text") => return Ok(false),
        Some(path) => files::absolute(path)?,
        None => {
            let tag = hex::encode(&hash::sha256(source.uri.as_bytes())[..8]);
            Path::new("/etc/apt/trusted.gpg.d").join(format!("skosh-{tag}.gpg"))
        }
    };
    if state.test || path.exists() && !is_changed {
        return Ok(!path.exists());
    }
    let mut key = match state.text("key_url") {
        Some(url) => state.content(&url)?.read(state.job)?,
        None => state.required("key_text")?.into(),
    };
    // apt tells an armoured key from a binary one by the file's extension.
    if path.extension().is_none_or(|it| it != "asc") {
        key = str::from_utf8(&key).ok().and_then(unarmoured).unwrap_or(key);
    }
    files::make_folders(files::parent(&path), &Attributes::default())?;
    Content::Bytes(key).save(
        state.job,
        &path,
        None,
        &Attributes::default().with_mode(Some(0o644)),
    )?;
    Ok(true)
}

/// Decodes OpenPGP's ASCII armour, which is Base64 between marks, after headers and before a
/// checksum.
fn unarmoured(text: &str) -> Option<Vec<u8>> {
    const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut bytes = Vec::new();
    for block in text.split("-----BEGIN PGP PUBLIC KEY BLOCK-----").skip(1) {
        let lines = block.lines().map(str::trim).filter(|line| !line.contains(':'));
        let (mut bits, mut count) = (0, 0);
        for digit in lines
            .take_while(|line| !line.starts_with(['=', '-']))
            .flat_map(|it| it.trim_end_matches('=').chars())
        {
            (bits, count) = (bits << 6 & 0xfff | DIGITS.find(digit)?, count + 6);
            if count >= 8 {
                count -= 8;
                bytes.push((bits >> count) as u8);
            }
        }
    }
    Some(bytes).filter(|bytes| !bytes.is_empty())
}
