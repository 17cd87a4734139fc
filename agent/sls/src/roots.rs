//! Local `file_roots` or `pillar_roots`. Only regular files inside a root can be reached.

use std::{
    collections::HashMap,
    fs::{self, File, Metadata},
    io::{self, Read},
    path::{Component, Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::{Duration, SystemTime},
};

use sha2::{Digest, Sha256};
use skosh_api::listed;

use crate::{
    CallbackError, Files, Link, MAX_FILES, MAX_FOLDER_DEPTH, MAX_TEXT, Stat,
    error::{Error, Limit},
    tree,
};

/// The hash of a file younger than this is not cached, since another write could leave it with the
/// same time.
const MIN_CACHE_AGE: Duration = Duration::from_secs(2);

/// Serves files from local folders. Keep one until the settings change, since it caches up to
/// [`MAX_FILES`] hashes.
#[derive(Debug)]
pub struct Roots {
    environments: Vec<(String, Vec<PathBuf>)>,
    hashes: Mutex<HashMap<PathBuf, (Version, Stat)>>,
    touch: fn(&Path),
}

/// The metadata that shows whether a file has changed since it was hashed.
#[derive(Debug, PartialEq)]
struct Version {
    size: u64,
    changed: SystemTime,
    inode: u64,
    mode: u32,
}

impl Version {
    #[cfg(unix)]
    fn of(metadata: &Metadata) -> io::Result<Self> {
        use std::os::unix::fs::MetadataExt;
        // This uses ctime because `rsync -t` can set the time of modification back.
        let since = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        let (changed, mode) = (SystemTime::UNIX_EPOCH + since, metadata.mode() & 0o7777);
        Ok(Self { size: metadata.len(), changed, inode: metadata.ino(), mode })
    }

    #[cfg(not(unix))]
    fn of(metadata: &Metadata) -> io::Result<Self> {
        Ok(Self { size: metadata.len(), changed: metadata.modified()?, inode: 0, mode: 0o644 })
    }
}

impl Roots {
    /// Each environment with its directories. Where two hold the same path, the first wins.
    pub fn new(environments: Vec<(String, Vec<PathBuf>)>) -> Self {
        Self { environments, hashes: Mutex::default(), touch: |_| {} }
    }

    /// Has `touch` called before each step on the disk, with the path that the step uses.
    pub fn watched(self, touch: fn(&Path)) -> Self {
        Self { touch, ..self }
    }

    /// The real path of a file, for streaming it. A symbolic link may lead into any root of its
    /// environment. A later root is looked at only if it is needed, since it may hang.
    pub fn locate(&self, env: &str, path: &str) -> Result<Option<PathBuf>, Error> {
        let Some(path) = tree::normalise(path).and_then(|it| listed::to_path(&it)) else {
            return Ok(None);
        };
        for root in self.roots(env) {
            let Some(real) = self.real(&root.join(&path))? else { continue };
            if real.starts_with(root) || self.is_inside(env, &real)? {
                (self.touch)(&real);
                if real.is_file() {
                    return Ok(Some(real));
                }
            }
        }
        Ok(None)
    }

    fn roots(&self, env: &str) -> impl Iterator<Item = &PathBuf> {
        self.environments.iter().filter(move |(name, _)| name == env).flat_map(|(_, roots)| roots)
    }

    fn is_inside(&self, env: &str, real: &Path) -> Result<bool, Error> {
        for root in self.roots(env) {
            if self.real(root)?.is_some_and(|root| real.starts_with(root)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A mount that has failed is an error. To take its files for absent would give a minion an
    /// empty pillar, or another root's file.
    fn real(&self, path: &Path) -> Result<Option<PathBuf>, Error> {
        use io::ErrorKind::*;
        const EIO: i32 = 5;
        const EHOSTDOWN: i32 = 112;
        let is_lost = |error: &io::Error| {
            matches!(
                error.kind(),
                NotConnected | ConnectionAborted | StaleNetworkFileHandle | TimedOut
            ) || cfg!(unix) && matches!(error.raw_os_error(), Some(EIO | EHOSTDOWN))
        };
        (self.touch)(path);
        match path.canonicalize() {
            Err(cause) if is_lost(&cause) => {
                Err(Error::Read { path: path.display().to_string(), cause })
            }
            real => Ok(real.ok()),
        }
    }

    fn real_roots(&self, env: &str) -> Result<Vec<PathBuf>, Error> {
        self.roots(env).filter_map(|root| self.real(root).transpose()).collect()
    }

    fn inside(&self, roots: &[PathBuf], path: &Path) -> Result<Option<PathBuf>, Error> {
        Ok(self.real(path)?.filter(|real| roots.iter().any(|root| real.starts_with(root))))
    }

    fn stat(&self, real: PathBuf) -> io::Result<Stat> {
        let hashes = || self.hashes.lock().unwrap_or_else(PoisonError::into_inner);
        let mut file = File::open(&real)?;
        let version = Version::of(&file.metadata()?)?;
        if let Some((_, stat)) = hashes().get(&real).filter(|(known, _)| *known == version) {
            return Ok(*stat);
        }
        let is_cacheable = version.changed.elapsed().is_ok_and(|age| age > MIN_CACHE_AGE);
        let (mut hasher, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 64 << 10]);
        while let len @ 1.. = file.read(&mut buffer)? {
            (self.touch)(&real);
            hasher.update(&buffer[..len]);
            size += len as u64;
        }
        let stat = Stat { hash: hasher.finalize().into(), size, mode: version.mode };
        if is_cacheable {
            let mut hashes = hashes();
            if hashes.len() >= MAX_FILES {
                hashes.clear();
            }
            hashes.insert(real, (version, stat));
        }
        Ok(stat)
    }
}

/// `path` is for the message.
fn read_up_to(real: &Path, path: &str, len: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    File::open(real)
        .and_then(|file| file.take(len as u64).read_to_end(&mut bytes))
        .map_err(|cause| Error::Read { path: path.into(), cause })?;
    Ok(bytes)
}

/// What a walk of the roots finds, by [`listed`] paths.
#[derive(Default)]
struct Listing {
    paths: Vec<String>,
    /// Each link's listed path, and where it really is.
    links: Vec<(String, PathBuf)>,
}

/// Lists the last directory in `ancestors`. The earlier ones are those above it, by which a loop of
/// symbolic links is detected.
fn walk(
    tree: &Roots,
    roots: &[PathBuf],
    ancestors: &mut Vec<PathBuf>,
    prefix: &str,
    found: &mut Listing,
) -> Result<(), Error> {
    let Some(directory) = ancestors.last().cloned() else { return Ok(()) };
    let failed = |cause| Error::List { path: directory.clone(), cause };
    if ancestors.len() > MAX_FOLDER_DEPTH {
        return Err(Limit::FolderDepth.into());
    }
    let before = found.paths.len();
    (tree.touch)(&directory);
    for entry in fs::read_dir(&directory).map_err(failed)? {
        (tree.touch)(&directory);
        let entry = entry.map_err(failed)?;
        let path = format!("{prefix}{}", listed::escape(entry.file_name().as_encoded_bytes()));
        let (mut real, mut kind) = (entry.path(), entry.file_type().map_err(failed)?);
        if kind.is_symlink() {
            found.links.push((path.clone(), real.clone()));
            if let Some(target) = tree.inside(roots, &real)? {
                kind = target.metadata().map_err(failed)?.file_type();
                real = target;
            }
        }
        if kind.is_file() {
            found.paths.push(path);
        } else if kind.is_dir() && !ancestors.contains(&real) {
            ancestors.push(real);
            walk(tree, roots, ancestors, &(path + "/"), found)?;
            ancestors.pop();
        }
        if found.paths.len().max(found.links.len()) > MAX_FILES {
            return Err(Limit::FilesInRoots.into());
        }
    }
    if found.paths.len() == before && !prefix.is_empty() {
        found.paths.push(prefix.to_owned());
    }
    Ok(())
}

/// Whether Salt takes a link to lead out of its root. It reads a target that starts with `..` from
/// the link itself, and so allows it one folder more.
fn leads_outside(root: &Path, link: &Path, target: &Path) -> bool {
    let mut end = link.to_owned();
    if !target.starts_with("..") {
        end.pop();
    }
    for part in target.components() {
        match part {
            Component::ParentDir => drop(end.pop()),
            part => end.push(part),
        }
    }
    !end.canonicalize().unwrap_or(end).starts_with(root)
}

impl Files for Roots {
    fn environments(&self) -> Result<Vec<String>, CallbackError> {
        Ok(self.environments.iter().map(|(name, _)| name.clone()).collect())
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallbackError> {
        let (roots, mut found) = (self.real_roots(env)?, Listing::default());
        for root in &roots {
            walk(self, &roots, &mut vec![root.clone()], "", &mut found)?;
        }
        found.paths.sort();
        found.paths.dedup();
        Ok(found.paths)
    }

    fn links(&self, env: &str, directory: &str) -> Result<Vec<Link>, CallbackError> {
        let (roots, mut links) = (self.real_roots(env)?, Vec::new());
        let Some(directory) = listed::to_path(directory) else { return Ok(links) };
        for root in &roots {
            let top = self.inside(&roots, &root.join(&directory))?.filter(|top| top.is_dir());
            let mut found = Listing::default();
            walk(self, &roots, &mut top.into_iter().collect(), "", &mut found)?;
            for (path, real) in found.links {
                (self.touch)(&real);
                let target = fs::read_link(&real);
                let target = target.map_err(|cause| Error::Read { path: path.clone(), cause })?;
                let leads_outside = leads_outside(root, &real, &target);
                let target = listed::escape(target.as_os_str().as_encoded_bytes());
                links.push(Link { path, target, leads_outside });
            }
        }
        Ok(links)
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallbackError> {
        let Some(real) = self.locate(env, path)? else { return Ok(None) };
        let bytes = read_up_to(&real, path, MAX_TEXT + 1)?;
        if bytes.len() > MAX_TEXT {
            return Err(Error::from(Limit::FileLength(path.into())).into());
        }
        Ok(Some(bytes))
    }

    fn read_start(&self, env: &str, path: &str, len: usize) -> Result<Vec<u8>, CallbackError> {
        let start = self.locate(env, path)?.map(|real| read_up_to(&real, path, len));
        Ok(start.transpose()?.unwrap_or_default())
    }

    fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, CallbackError> {
        let stat = self.locate(env, path)?.map(|real| self.stat(real));
        Ok(stat.transpose().map_err(|cause| Error::Read { path: path.into(), cause })?)
    }
}
