//! `pkgrepo`: package repositories, with the bodies of the functions that `pkg` has for them.
//!
//! `apt` keeps sources, with `source`, `source_files` and `key`. `dnf` and `zypper` both have files
//! that `repo_file` reads. Each of the three has its [`Repositories`].

mod apt;
#[cfg(feature = "rpm-repos")]
mod dnf;
pub(super) mod functions;
mod key;
#[cfg(feature = "rpm-repos")]
mod repo_file;
mod source;
mod source_files;
mod states;
#[cfg(feature = "rpm-repos")]
mod zypper;

use skosh_data::value::{Map, Value};

use super::{program::Given, registry::Module};
use crate::{
    job::JobContext,
    system::{
        Result,
        packages::{self, Kind},
    },
};

pub(super) const MODULE: Module = Module { states: states::BODIES, ..Module::named("pkgrepo") };

/// One repository as a state or a function names it, with the other arguments.
struct Request<'a> {
    job: &'a JobContext,
    name: &'a str,
    given: Given<'a>,
    /// The environment of `salt://` files.
    env: String,
    is_test: bool,
}

/// How one package manager's repositories are read and changed.
struct Repositories {
    /// The return of `pkg.list_repos`.
    list: fn(&Request<'_>) -> Result<Map>,
    /// The repository's fields, if there is such a one.
    get: fn(&Request<'_>) -> Result<Option<Value>>,
    /// Adds or changes the repository, and gives the state's changes. `None` if it needs nothing.
    keep: fn(&Request<'_>) -> Result<Option<Map>>,
    /// Removes the repository, and gives the return of `pkg.del_repo`. `None` if there is none.
    remove: fn(&Request<'_>) -> Result<Option<Value>>,
}

fn repositories() -> Result<(Kind, Repositories)> {
    let manager = packages::manager()?;
    let repositories = match manager.kind() {
        Kind::Apt => apt::REPOSITORIES,
        #[cfg(feature = "rpm-repos")]
        Kind::Dnf => dnf::REPOSITORIES,
        #[cfg(feature = "rpm-repos")]
        Kind::Zypper => zypper::REPOSITORIES,
        _ => return Err(manager.lacks("Managing repositories")),
    };
    Ok((manager.kind(), repositories))
}

impl Request<'_> {
    /// Reads a boolean, or `None` if it was not given.
    fn choice(&self, name: &str) -> Option<bool> {
        (*self.given.get(name) != Value::Nil).then(|| self.given.flag(name))
    }

    /// The changes for a repository that is new.
    fn added(&self) -> Map {
        Map(vec![("repo".into(), self.name.into())])
    }
}
