//! Salt's file server, and the master's settings that bear on states.

use skosh_data::{
    map,
    value::{Map, Value},
};

use crate::{Error, Session};

/// A file's hash, by the Salt master's `hash_type`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileHash {
    /// The name of the hash, such as `sha256`, which is the default.
    pub kind: String,
    pub hex: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStat {
    /// `None` from a back end such as gitfs, which tells only the mode.
    pub size: Option<u64>,
    /// Permission bits.
    pub mode: u32,
}

impl Session {
    pub async fn file_envs(&self) -> Result<Vec<String>, Error> {
        names(self.ask("_file_envs", map! {}).await?)
    }

    /// The paths in `saltenv` that begin with `prefix`.
    pub async fn file_list(&self, saltenv: &str, prefix: &str) -> Result<Vec<String>, Error> {
        names(self.ask("_file_list", map! { "saltenv" => saltenv, "prefix" => prefix }).await?)
    }

    /// As [`Self::file_list`], for folders, the empty ones too.
    pub async fn dir_list(&self, saltenv: &str, prefix: &str) -> Result<Vec<String>, Error> {
        names(self.ask("_dir_list", map! { "saltenv" => saltenv, "prefix" => prefix }).await?)
    }

    /// As [`Self::file_list`], for symbolic links, each with its target.
    pub async fn symlink_list(
        &self,
        saltenv: &str,
        prefix: &str,
    ) -> Result<Vec<(String, String)>, Error> {
        let load = map! { "saltenv" => saltenv, "prefix" => prefix };
        let answer = self.ask("_symlink_list", load).await?;
        let links = answer.as_map().ok_or(Error::Malformed("list of links"))?.iter();
        let texts = links.filter_map(|(path, target)| path.as_str().zip(target.as_str()));
        Ok(texts.map(|(path, target)| (path.into(), target.into())).collect())
    }

    /// `None` if there is no such file.
    pub async fn file_hash(&self, saltenv: &str, path: &str) -> Result<Option<FileHash>, Error> {
        let answer = self.ask("_file_hash", map! { "saltenv" => saltenv, "path" => path }).await?;
        let text = |name| Some(answer.get(name)?.as_str()?.to_owned());
        Ok(text("hash_type").zip(text("hsum")).map(|(kind, hex)| FileHash { kind, hex }))
    }

    /// `None` if there is no such file, or if the back end that holds it does not say.
    pub async fn file_stat(&self, saltenv: &str, path: &str) -> Result<Option<FileStat>, Error> {
        let answer = self.ask("_file_find", map! { "saltenv" => saltenv, "path" => path }).await?;
        // The fields are those of Python's `os.stat`.
        let field = |index: usize| answer.get("stat")?.as_list()?.get(index)?.as_int();
        let size = field(6).map(|size| size as u64);
        Ok(field(0).map(|mode| FileStat { size, mode: mode as u32 & 0o7777 }))
    }

    /// Reads up to the master's `file_buffer_size` bytes from `offset`. The result is empty at the
    /// end of the file, and `None` if there is no such file.
    pub async fn read_file(
        &self,
        saltenv: &str,
        path: &str,
        offset: u64,
    ) -> Result<Option<Vec<u8>>, Error> {
        let load = map! { "saltenv" => saltenv, "path" => path, "loc" => offset as i64 };
        let answer = self.ask("_serve_file", load).await?;
        let field = |name| answer.get(name).and_then(Value::as_bytes);
        let (dest, data) = field("dest").zip(field("data")).ok_or(Error::Malformed("file"))?;
        Ok((!dest.is_empty()).then(|| data.to_vec()))
    }

    /// The SLS names that the master's `master_tops` give, by environment. `opts` stands for the
    /// minion's settings, with its `id` and its `grains` among them.
    pub async fn master_tops(&self, opts: Map) -> Result<Map, Error> {
        match self.ask("_master_tops", map! { "opts" => opts }).await? {
            Value::Map(tops) => Ok(tops),
            _ => Err(Error::Malformed("answer of master_tops")),
        }
    }

    /// The master's settings, such as `state_top`, `renderer` and `nodegroups`.
    pub async fn master_options(&self) -> Result<Map, Error> {
        match self.ask("_master_opts", map! {}).await? {
            Value::Map(options) => Ok(options),
            _ => Err(Error::Malformed("list of settings")),
        }
    }
}

/// A name that is not UTF-8 cannot be asked for again, and is left out.
fn names(answer: Value) -> Result<Vec<String>, Error> {
    let names = answer.as_list().ok_or(Error::Malformed("list of names"))?;
    Ok(names.iter().filter_map(Value::as_str).map(String::from).collect())
}
