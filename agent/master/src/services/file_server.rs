//! Where a minion's `salt://` leads, or its pillar's files: to local folders, or to Salt.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use skosh_sls::{CallbackError, Files, Link, Roots, Stat};

use super::{
    Error, Services, Setup,
    disk::{self, Disk},
    salt::SaltFiles,
};
use crate::hub::SaltMaster;

/// The folders of `file_roots` or of `pillar_roots`.
pub(super) struct LocalTree {
    /// No other tree has it, not even the same setting's after a reload.
    number: u64,
    setting: &'static str,
    environments: Vec<String>,
    roots: Arc<Roots>,
}

impl LocalTree {
    pub(super) fn new(setting: &'static str, folders: &[(String, Vec<PathBuf>)]) -> Self {
        static TREES: AtomicU64 = AtomicU64::new(0);
        let environments = folders.iter().map(|(env, _)| env.clone()).collect();
        Self {
            number: TREES.fetch_add(1, Relaxed),
            setting,
            environments,
            roots: Roots::new(folders.into()).watched(disk::touch).into(),
        }
    }

    pub(super) fn environments(&self) -> &[String] {
        &self.environments
    }

    /// Does `work` on a thread, with the environment and the path that are given here.
    pub(super) async fn call<T: Send + 'static>(
        &self,
        disk: &Disk,
        [env, path]: [&str; 2],
        work: impl FnOnce(&Roots, &str, &str) -> Result<T, CallbackError> + Send + 'static,
    ) -> Result<T, Error> {
        // A minion can name any environment, and one that the settings lack has no folder to read.
        if !self.environments.iter().any(|known| known == env) {
            return work(&self.roots, env, path).map_err(Error::Files);
        }
        let (roots, own) = (self.roots.clone(), [env, path].map(String::from));
        let work = move || work(&roots, &own[0], &own[1]).map_err(Error::Files);
        disk.run(&format!("{} {env}", self.setting), path, work).await
    }
}

/// Its methods are those of [`Files`].
pub(super) enum FileServer<'a> {
    Local(&'a Disk, &'a LocalTree),
    Salt(SaltFiles<'a>),
}

impl<'a> FileServer<'a> {
    pub(super) fn of_states(
        services: &'a Services,
        setup: &'a Setup,
        minion: &'a str,
        salt_master: Option<SaltMaster>,
    ) -> Self {
        match services.bridge() {
            Some(_) => Self::Salt(SaltFiles { services, minion, salt_master }),
            None => Self::Local(&services.disk, &setup.file_roots),
        }
    }

    /// The number of a tree that is the same for every minion. Salt's need not be.
    pub(super) fn common_tree(&self) -> Option<u64> {
        if let Self::Local(_, tree) = self { Some(tree.number) } else { None }
    }

    pub(super) fn salt_master(&self) -> Option<SaltMaster> {
        if let Self::Salt(salt) = self { salt.salt_master } else { None }
    }

    pub(super) async fn environments(&self) -> Result<Vec<String>, Error> {
        match self {
            Self::Local(_, tree) => Ok(tree.environments.clone()),
            Self::Salt(salt) => salt.environments().await,
        }
    }

    pub(super) async fn list(&self, env: &str) -> Result<Vec<String>, Error> {
        match self {
            Self::Local(disk, tree) => tree.call(disk, [env, ""], |it, env, _| it.list(env)).await,
            Self::Salt(salt) => salt.list(env).await,
        }
    }

    pub(super) async fn links(&self, env: &str, directory: &str) -> Result<Vec<Link>, Error> {
        match self {
            Self::Local(disk, tree) => tree.call(disk, [env, directory], Roots::links).await,
            Self::Salt(salt) => salt.links(env, directory).await,
        }
    }

    pub(super) async fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, Error> {
        match self {
            Self::Local(disk, tree) => tree.call(disk, [env, path], Roots::read).await,
            Self::Salt(salt) => salt.read(env, path).await,
        }
    }

    pub(super) async fn read_start(
        &self,
        env: &str,
        path: &str,
        len: usize,
    ) -> Result<Vec<u8>, Error> {
        match self {
            Self::Local(disk, tree) => {
                tree.call(disk, [env, path], move |it, env, path| it.read_start(env, path, len))
                    .await
            }
            Self::Salt(salt) => salt.read_start(env, path, len).await,
        }
    }

    pub(super) async fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, Error> {
        match self {
            Self::Local(disk, tree) => tree.call(disk, [env, path], Roots::hash).await,
            Self::Salt(salt) => salt.hash(env, path).await,
        }
    }
}
