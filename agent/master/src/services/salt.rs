//! A bridged device's files and pillar, which come from Salt under the device's own id.

use std::{
    collections::VecDeque,
    rc::Rc,
    time::{Duration, Instant},
};

use hex::FromHex;
use sha2::{Digest, Sha256};
use skosh_api::{plan::Hash, requests::Read};
use skosh_data::{
    output::{is_truthy, python_str},
    value::{Map, Value},
};
use skosh_salt::Session;
use skosh_sls::{CallbackError, Files, MAX_TEXT, Minion, Options, Stat};

use super::{Error, Services, main_thread::MainThread};
use crate::bridge::Bridge;

/// How many of Salt's pieces are kept. Each is of its `file_buffer_size`, by default 1 MiB.
const MAX_PIECES: usize = 32;
/// How long they are kept. Nothing checks a piece against its hash, so a wrong one must not last.
const PIECE_LIFETIME: Duration = Duration::from_secs(30);

/// The settings of a Salt master that change what states mean, each with the one value that Skosh
/// implements. `None` stands for empty or false.
const ASSUMED: [(&str, Option<&str>); 9] = [
    ("state_top", Some("top.sls")),
    ("state_top_saltenv", None),
    ("top_file_merging_strategy", Some("merge")),
    ("renderer", Some("jinja|yaml")),
    ("failhard", None),
    ("jinja_env", None),
    ("jinja_sls_env", None),
    ("jinja_trim_blocks", None),
    ("jinja_lstrip_blocks", None),
];

async fn session(services: &Services, id: &str) -> Result<Session, Error> {
    Ok(services.bridge().ok_or(Error::NoBridge)?.session(&id.into()).await?)
}

pub(super) async fn pillar(
    bridge: &Bridge,
    minion: Minion,
    options: Options,
) -> Result<Value, Error> {
    let grains = minion.grains.as_map().cloned().unwrap_or_default();
    let session = bridge.session(&minion.id.into()).await?;
    let pillar = session.pillar_with(grains, options.pillarenv, options.pillar).await;
    pillar.map(Value::Map).map_err(Error::Salt)
}

/// Salt's nodegroups, for top files. Fails if one of its settings cannot be honoured.
pub(super) async fn nodegroups(services: &Services, id: &str) -> Result<Map, Error> {
    let settings = session(services, id).await?.master_options().await?;
    check(&settings)?;
    Ok(settings.get("nodegroups").and_then(Value::as_map).cloned().unwrap_or_default())
}

fn check(settings: &Map) -> Result<(), Error> {
    for (name, built) in ASSUMED {
        let Some(value) = settings.get(name).filter(|value| is_truthy(value)) else { continue };
        let text = python_str(value).replace(' ', "").replace("yaml_jinja", "jinja|yaml");
        if Some(text.trim_start_matches("salt://")) != built {
            return Err(Error::SaltSetting(name, text));
        }
    }
    Ok(())
}

/// Salt's file server, from a thread of a pool.
pub(super) struct SaltFiles(pub MainThread);

impl SaltFiles {
    fn ask<T: Send + 'static>(
        &self,
        [env, path]: [&str; 2],
        ask: impl AsyncFnOnce(Session, String, String) -> Result<T, skosh_salt::Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (id, env, path) = (self.0.minion.clone(), env.to_owned(), path.to_owned());
        self.0.run(async move |services| {
            ask(session(&services, &id).await?, env, path).await.map_err(Error::Salt)
        })
    }

    /// Gives `take` each piece of a file. Returns whether there is such a file.
    fn stream(
        &self,
        file: [&str; 2],
        take: &mut dyn FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        let mut offset = 0;
        loop {
            match self
                .ask(file, async move |salt, env, path| salt.read_file(&env, &path, offset).await)?
            {
                Some(piece) if !piece.is_empty() => {
                    take(&piece)?;
                    offset += piece.len() as u64;
                }
                end => return Ok(end.is_some()),
            }
        }
    }
}

impl Files for SaltFiles {
    fn environments(&self) -> Result<Vec<String>, CallbackError> {
        Ok(self.ask(["", ""], async |salt, _, _| salt.file_envs().await)?)
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallbackError> {
        let (mut paths, folders) = self.ask([env, ""], async |salt, env, all| {
            Ok((salt.file_list(&env, &all).await?, salt.dir_list(&env, &all).await?))
        })?;
        paths.extend(
            folders.iter().filter(|folder| *folder != ".").map(|folder| format!("{folder}/")),
        );
        // Sorting puts a folder's contents right after it, so this keeps only the empty folders.
        paths.sort();
        paths.reverse();
        paths.dedup_by(|folder, next| folder.ends_with('/') && next.starts_with(&folder[..]));
        paths.reverse();
        Ok(paths)
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallbackError> {
        let mut bytes = Vec::new();
        let found = self.stream([env, path], &mut |piece| {
            bytes.extend_from_slice(piece);
            if bytes.len() > MAX_TEXT { Err(Error::TextTooLong(path.into())) } else { Ok(()) }
        })?;
        Ok(found.then_some(bytes))
    }

    fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, CallbackError> {
        let found = self.ask([env, path], async |salt, env, path| {
            let Some(hash) = salt.file_hash(&env, &path).await? else { return Ok(None) };
            Ok(Some((hash, salt.file_stat(&env, &path).await?)))
        })?;
        let Some((hash, stat)) = found else { return Ok(None) };
        let mode = stat.map_or(0o644, |stat| stat.mode);
        if let Some((hash, stat)) =
            Hash::from_hex(&hash.hex).ok().filter(|_| hash.kind == "sha256").zip(stat)
        {
            return Ok(Some(Stat { hash, size: stat.size, mode }));
        }
        // Salt has another `hash_type`, or a back end such as gitfs that tells no size.
        let (mut hasher, mut size) = (Sha256::new(), 0);
        let found = self.stream([env, path], &mut |piece| {
            hasher.update(piece);
            size += piece.len() as u64;
            Ok(())
        })?;
        Ok(found.then(|| Stat { hash: hasher.finalize().into(), size, mode }))
    }
}

/// Salt's latest pieces. They are larger than a minion's, and a site's minions often ask together.
#[derive(Default)]
pub(super) struct Pieces(VecDeque<(Instant, Hash, u64, Rc<[u8]>)>);

impl Pieces {
    fn get(&mut self, hash: Hash, offset: u64) -> Option<(usize, Rc<[u8]>)> {
        self.0.retain(|(fetched, ..)| fetched.elapsed() < PIECE_LIFETIME);
        self.0.iter().filter(|(_, held, ..)| *held == hash).find_map(|(_, _, start, bytes)| {
            let skipped = usize::try_from(offset.checked_sub(*start)?).ok()?;
            (skipped < bytes.len()).then(|| (skipped, bytes.clone()))
        })
    }

    fn put(&mut self, hash: Hash, offset: u64, bytes: Rc<[u8]>) {
        if self.0.len() == MAX_PIECES {
            self.0.pop_front();
        }
        self.0.push_back((Instant::now(), hash, offset, bytes));
    }
}

/// Reads part of a file from Salt. `None` if the file is gone.
pub(super) async fn piece(
    services: &Services,
    id: &str,
    [env, path]: [&str; 2],
    read: &Read,
) -> Result<Option<Vec<u8>>, Error> {
    let (salt, pieces, mut bytes) = (session(services, id).await?, &services.pieces, Vec::new());
    while bytes.len() < read.length {
        let offset = read.offset + bytes.len() as u64;
        let held = pieces.borrow_mut().get(read.hash, offset);
        if let Some((skipped, piece)) = held {
            bytes.extend(piece[skipped..].iter().take(read.length - bytes.len()));
            continue;
        }
        match salt.read_file(env, path, offset).await? {
            Some(piece) if piece.is_empty() => break,
            Some(piece) => pieces.borrow_mut().put(read.hash, offset, piece.into()),
            None => return Ok(None),
        }
    }
    Ok(Some(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_of_salts_that_would_change_the_states_is_refused_by_name() {
        let with = |name: &str, value: Value| check(&Map(vec![(name.into(), value)]));
        assert!(with("state_top", "salt://top.sls".into()).is_ok());
        assert!(with("renderer", "jinja | yaml".into()).is_ok());
        assert!(with("failhard", false.into()).is_ok());
        assert!(with("failhard", true.into()).unwrap_err().to_string().contains("`failhard`"));
        assert!(
            with("state_top", "other.sls".into()).unwrap_err().to_string().contains("other.sls")
        );
    }

    #[test]
    fn pieces_are_found_by_any_offset_within_and_are_bounded() {
        let mut pieces = Pieces::default();
        (0..=MAX_PIECES as u64).for_each(|n| pieces.put([1; 32], n * 4, [0; 4].into()));
        let mut skipped = |hash, offset| pieces.get([hash; 32], offset).map(|(skipped, _)| skipped);
        assert_eq!([skipped(1, 3), skipped(1, 7), skipped(2, 7)], [None, Some(3), None]);
    }
}
