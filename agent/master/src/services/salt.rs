//! A bridged device's files and pillar, which come from Salt under the device's own id.

use std::{
    collections::VecDeque,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use hex::FromHex;
use sha2::{Digest, Sha256};
use skosh_api::{plan::Hash, requests::Read};
use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};
use skosh_salt::{FileHash, PillarRequest, Session};
use skosh_sls::{Link, MAX_TEXT, Minion, Options, Stat};

use super::{Error, Services, setup::TreeSettings};
use crate::hub::{MinionRequest, SaltMaster};

/// How many of Salt's pieces are kept. Each is of its `file_buffer_size`, by default 1 MiB.
const MAX_PIECES: usize = 32;
/// How long they are kept. Nothing checks a piece against its hash, so a wrong one must not last.
const PIECE_LIFETIME: Duration = Duration::from_secs(30);

/// How many of the files that had to be read for their size are remembered.
const MAX_SIZES: usize = 4096;

async fn ask<T>(
    services: &Services,
    salt_master: Option<SaltMaster>,
    id: &str,
    request: impl AsyncFnOnce(Session) -> Result<T, skosh_salt::Error>,
) -> Result<T, Error> {
    Ok(services.bridge().ok_or(Error::NoBridge)?.ask(&id.into(), salt_master, request).await?)
}

pub(super) async fn pillar(
    services: &Services,
    salt_master: Option<SaltMaster>,
    minion: &Minion,
    options: &Options,
) -> Result<Value, Error> {
    let request = PillarRequest {
        grains: minion.grains.as_map().cloned().unwrap_or_default(),
        saltenv: options.saltenv.clone(),
        pillarenv: options.pillarenv.clone(),
        overrides: options.pillar.clone(),
        clean_cache: false,
    };
    ask(services, salt_master, &minion.id, async |salt| salt.pillar(request).await.map(Value::Map))
        .await
}

/// The settings that a Salt minion takes from its master for a state run.
pub(super) async fn tree_settings(
    services: &Services,
    salt_master: Option<SaltMaster>,
    minion: &Minion,
) -> Result<Arc<TreeSettings>, Error> {
    let settings =
        ask(services, salt_master, &minion.id, async |salt| salt.master_options().await).await?;
    if settings.get("state_events").is_some_and(is_truthy) {
        log::warn!("Salt's master has `state_events` set, but Skosh sends no event for each state");
    }
    let nodegroups = settings.get("nodegroups").and_then(Value::as_map).cloned();
    TreeSettings::read(settings, nodegroups.unwrap_or_default()).map_err(Error::SaltSetting)
}

pub(super) async fn master_tops(
    services: &Services,
    salt_master: Option<SaltMaster>,
    minion: &Minion,
    options: &Options,
) -> Result<Map, Error> {
    let mut opts = options.opts(minion);
    opts.insert("grains", minion.grains.clone());
    ask(services, salt_master, &minion.id, async |salt| salt.master_tops(opts).await).await
}

/// Salt's file server, as one device sees it.
pub(super) struct SaltFiles<'a> {
    pub(super) services: &'a Services,
    pub(super) minion: &'a str,
    pub(super) salt_master: Option<SaltMaster>,
}

impl SaltFiles<'_> {
    async fn ask<T>(
        &self,
        request: impl AsyncFnOnce(Session) -> Result<T, skosh_salt::Error>,
    ) -> Result<T, Error> {
        ask(self.services, self.salt_master, self.minion, request).await
    }

    /// The SHA-256 and the size of a file that Salt knows by another `hash_type`, or keeps in a back
    /// end such as gitfs that tells no size. The file is read only the first time.
    async fn measure(
        &self,
        [env, path]: [&str; 2],
        salts: FileHash,
    ) -> Result<Option<(Hash, u64)>, Error> {
        if let Some(known) = self.services.sizes.borrow().get(&salts) {
            return Ok(Some(known));
        }
        let (mut hasher, mut size) = (Sha256::new(), 0);
        let take = &mut |piece: &[u8]| {
            hasher.update(piece);
            size += piece.len() as u64;
            Ok(())
        };
        let found = self.stream([env, path], take).await?;
        let measured = (hasher.finalize().into(), size);
        // A file that changed while it was read must not be remembered under its old hash.
        let now = self.ask(async |salt| salt.file_hash(env, path).await).await?;
        if found && now.as_ref() == Some(&salts) {
            self.services.sizes.borrow_mut().put(salts, measured);
        }
        Ok(found.then_some(measured))
    }

    /// Gives `take` each piece of a file. Returns whether there is such a file.
    async fn stream(
        &self,
        [env, path]: [&str; 2],
        take: &mut dyn FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        let mut offset = 0;
        loop {
            match self.ask(async |salt| salt.read_file(env, path, offset).await).await? {
                Some(piece) if !piece.is_empty() => {
                    take(&piece)?;
                    offset += piece.len() as u64;
                }
                end => return Ok(end.is_some()),
            }
        }
    }

    pub(super) async fn environments(&self) -> Result<Vec<String>, Error> {
        self.ask(async |salt| salt.file_envs().await).await
    }

    pub(super) async fn list(&self, env: &str) -> Result<Vec<String>, Error> {
        let mut paths = self.ask(async |salt| salt.file_list(env, "").await).await?;
        let folders = self.ask(async |salt| salt.dir_list(env, "").await).await?;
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

    pub(super) async fn links(&self, env: &str, directory: &str) -> Result<Vec<Link>, Error> {
        let links = self.ask(async |salt| salt.symlink_list(env, directory).await).await?;
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        let below = |(path, target): (String, String)| {
            let path = path.strip_prefix(&prefix)?.to_owned();
            Some(Link { path, target, leads_outside: false })
        };
        Ok(links.into_iter().filter_map(below).collect())
    }

    pub(super) async fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let mut bytes = Vec::new();
        let take = &mut |piece: &[u8]| {
            bytes.extend_from_slice(piece);
            if bytes.len() > MAX_TEXT { Err(Error::TextTooLong(path.into())) } else { Ok(()) }
        };
        Ok(self.stream([env, path], take).await?.then_some(bytes))
    }

    pub(super) async fn read_start(
        &self,
        env: &str,
        path: &str,
        len: usize,
    ) -> Result<Vec<u8>, Error> {
        let piece = self.ask(async |salt| salt.read_file(env, path, 0).await).await?;
        Ok(piece.into_iter().flatten().take(len).collect())
    }

    pub(super) async fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, Error> {
        let Some(hash) = self.ask(async |salt| salt.file_hash(env, path).await).await? else {
            return Ok(None);
        };
        let stat = self.ask(async |salt| salt.file_stat(env, path).await).await?;
        let mode = stat.map_or(0o644, |stat| stat.mode);
        let sha256 = Hash::from_hex(&hash.hex).ok().filter(|_| hash.kind == "sha256");
        let measured = match sha256.zip(stat.and_then(|stat| stat.size)) {
            Some(told) => Some(told),
            None => self.measure([env, path], hash).await?,
        };
        Ok(measured.map(|(hash, size)| Stat { hash, size, mode }))
    }
}

/// The SHA-256 and the size for each of Salt's own hashes, oldest first.
#[derive(Default)]
pub(super) struct Sizes(VecDeque<(FileHash, (Hash, u64))>);

impl Sizes {
    fn get(&self, salts: &FileHash) -> Option<(Hash, u64)> {
        self.0.iter().find(|(known, _)| known == salts).map(|&(_, measured)| measured)
    }

    fn put(&mut self, salts: FileHash, measured: (Hash, u64)) {
        if self.0.len() == MAX_SIZES {
            self.0.pop_front();
        }
        self.0.push_back((salts, measured));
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
    asked: &MinionRequest,
    [env, path]: [&str; 2],
    read: &Read,
) -> Result<Option<Vec<u8>>, Error> {
    let (salt_master, pieces, mut bytes) =
        (services.salt_master(asked), &services.pieces, Vec::new());
    while bytes.len() < read.length {
        let offset = read.offset + bytes.len() as u64;
        let held = pieces.borrow_mut().get(read.hash, offset);
        if let Some((skipped, piece)) = held {
            bytes.extend(piece[skipped..].iter().take(read.length - bytes.len()));
            continue;
        }
        let request = async |salt: Session| salt.read_file(env, path, offset).await;
        match ask(services, salt_master, &asked.minion, request).await? {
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
    fn the_oldest_size_is_forgotten_at_the_bound() {
        let hash = |number: usize| FileHash { kind: "md5".into(), hex: number.to_string() };
        let mut sizes = Sizes::default();
        (0..=MAX_SIZES).for_each(|number| sizes.put(hash(number), ([0; 32], 7)));
        assert_eq!([sizes.get(&hash(0)), sizes.get(&hash(1))], [None, Some(([0; 32], 7))]);
    }

    #[test]
    fn pieces_are_found_by_any_offset_within_and_are_bounded() {
        let mut pieces = Pieces::default();
        (0..=MAX_PIECES as u64).for_each(|n| pieces.put([1; 32], n * 4, [0; 4].into()));
        let mut skipped = |hash, offset| pieces.get([hash; 32], offset).map(|(skipped, _)| skipped);
        assert_eq!([skipped(1, 3), skipped(1, 7), skipped(2, 7)], [None, Some(3), None]);
    }
}
