//! A user's `authorized_keys`. Changes are made in memory, and saved together.

use std::path::Path;

use skosh_os::machine::Account;

pub(in crate::modules) use super::key::Key;
use super::{
    key::{first_word, full_kind},
    key_file::KeyFile,
};
use crate::{
    job::JobContext,
    system::{Result, files::Content},
};

pub(in crate::modules) const INVALID: &str =
    "Invalid public ssh key, most likely has spaces or invalid syntax";

/// How a file stands to a key that is wanted in it. The later one prevails among several keys.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(in crate::modules) enum Status {
    Exists,
    Add,
    Update,
}

impl Status {
    pub(in crate::modules) fn word(self) -> &'static str {
        ["exists", "add", "update"][self as usize]
    }
}

/// There is no file for a user who does not exist.
pub(in crate::modules) struct Authorized(Option<KeyFile>);

/// Fills in the tokens of sshd's `AuthorizedKeysFile`.
fn expand(config: &str, user: &Account) -> Result<String> {
    let (mut letters, mut path) = (config.chars(), String::new());
    while let Some(letter) = letters.next() {
        match (letter == '%').then(|| letters.next()) {
            None | Some(Some('%')) => path.push(letter),
            Some(Some('u')) => path += &user.name,
            Some(Some('h')) => path += &user.home,
            Some(_) => {
                return Err(
                    format!("The path {config} has a token other than %u, %h and %%").into()
                );
            }
        }
    }
    Ok(path)
}

impl Key {
    /// Reads a bare key or a whole line. What the text itself has prevails over the other arguments.
    pub(in crate::modules) fn given(
        text: &str,
        kind: Option<&str>,
        comment: &str,
        options: &[String],
    ) -> Result<Self> {
        let (data, own_comment) = first_word(text.trim());
        let bare = || Self { data: data.into(), comment: own_comment.into(), ..Self::default() };
        let mut key = Self::parse(text).unwrap_or_else(bare);
        if key.kind.is_empty() {
            let kind = kind.map(Into::into).or_else(|| key.own_kind());
            key.kind = kind.unwrap_or_else(|| "ssh-rsa".into());
        }
        key.kind = full_kind(&key.kind)?.into();
        if key.comment.is_empty() {
            key.comment = comment.trim_end_matches('\n').into();
        }
        if key.prefix.is_empty() {
            key.prefix = options.join(",");
        }
        if key.is_valid() { Ok(key) } else { Err(INVALID.into()) }
    }

    /// The keys in a source. Any `options` replace their own.
    pub(in crate::modules) fn all_in(
        job: &JobContext,
        source: &Content,
        url: &str,
        options: &[String],
    ) -> Result<Vec<Self>> {
        let bytes = source.read(job)?;
        let mut keys: Vec<Self> = Vec::new();
        for mut key in skosh_data::encoding::decode(&bytes)?.lines().filter_map(Self::parse) {
            key.comment = Vec::from_iter(key.comment.split_whitespace()).join(" ");
            if !options.is_empty() {
                key.prefix = options.join(",");
            }
            if !key.is_valid() {
                return Err(INVALID.into());
            }
            match keys.iter_mut().find(|earlier| earlier.data == key.data) {
                Some(earlier) => *earlier = key,
                None => keys.push(key),
            }
        }
        if keys.is_empty() {
            let url = crate::system::files::redacted(url);
            return Err(format!("No keys detected in {url}. Is file properly formatted?").into());
        }
        Ok(keys)
    }
}

impl Authorized {
    pub(in crate::modules) fn read(user: &str, config: Option<&str>) -> Result<Self> {
        let Some(user) = Account::named(user) else { return Ok(Self(None)) };
        let config = expand(config.unwrap_or(".ssh/authorized_keys"), &user)?;
        let path = Path::new("/").join(&user.home).join(config);
        Ok(Self(Some(KeyFile::read(path, Some(user))?)))
    }

    pub(super) fn exists(&self) -> bool {
        self.0.as_ref().is_some_and(|file| file.path.is_file())
    }

    pub(in crate::modules) fn keys(&self) -> Vec<Key> {
        self.0.iter().flat_map(|file| &file.lines).filter_map(|line| Key::parse(line)).collect()
    }

    /// As in Salt, the last line with a key is the one that is compared.
    pub(in crate::modules) fn status(&self, wanted: &Key) -> Status {
        match self.keys().iter().rfind(|key| key.data == wanted.data) {
            None => Status::Add,
            Some(key) if key.line().split_whitespace().eq(wanted.line().split_whitespace()) => {
                Status::Exists
            }
            Some(_) => Status::Update,
        }
    }

    /// Replaces or removes each line with this key. As in Salt, blank lines and indents go too.
    fn replace(&mut self, data: &str, new: Option<&Key>) {
        let Some(file) = &mut self.0 else { return };
        for line in &mut file.lines {
            *line = match Key::parse(line).is_some_and(|key| key.data == data) {
                true => new.map(Key::line).unwrap_or_default(),
                false => line.trim().into(),
            };
        }
        file.lines.retain(|line| !line.is_empty());
    }

    /// Returns how the file stood before.
    pub(in crate::modules) fn set(&mut self, key: &Key) -> Status {
        let status = self.status(key);
        match (status, &mut self.0) {
            (Status::Add, Some(file)) => file.lines.push(key.line()),
            (Status::Update, _) => self.replace(&key.data, Some(key)),
            _ => {}
        }
        status
    }

    /// Returns whether the key was there.
    pub(in crate::modules) fn remove(&mut self, data: &str) -> bool {
        let is_there = self.keys().iter().any(|key| key.data == data);
        if is_there {
            self.replace(data, None);
        }
        is_there
    }

    pub(in crate::modules) fn save(&self, job: &JobContext) -> Result<()> {
        self.0.as_ref().ok_or("The user does not exist")?.save(job, false)
    }
}
