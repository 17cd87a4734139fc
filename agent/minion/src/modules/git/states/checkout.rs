//! A folder that is, or is to be, a clone of the repository that a state names.

use std::{fs, path::Path};

use skosh_data::map;

use super::sentences;
use crate::{
    apply::{State, StateError, Verdict},
    modules::{
        git::repository::{Git, LOGIN, address},
        program::Given,
    },
    system::{Result, files, files::At},
};

pub(super) struct Checkout<'s, 'a> {
    pub state: &'s mut State<'a>,
    pub given: Given<'a>,
    /// It runs in the target.
    pub git: Git<'a>,
    /// The repository as the state names it, and with its login.
    pub name: &'a str,
    pub url: String,
    pub target: String,
    pub remote: String,
    /// What has been done so far, or in a dry run what would be.
    pub steps: Vec<String>,
}

/// Runs `work` on the state's checkout. A failure's comment tells what was done before it.
pub(super) fn manage(state: &mut State<'_>, work: fn(&mut Checkout<'_, '_>) -> Verdict) -> Verdict {
    let (given, name) = (Given(&state.low.arguments), state.name);
    let target = state.required("target")?;
    if !Path::new(&target).has_root() {
        return Err(format!("target '{target}' is not an absolute path").into());
    } else if Path::new(&target).is_file() {
        return Err(
            format!("Target '{target}' exists and is a regular file, cannot proceed").into()
        );
    }
    let (git, url) = (super::git_for(state)?.inside(&target), address(name, given, LOGIN)?);
    let remote = given.word("remote")?.unwrap_or_else(|| "origin".into());
    let mut checkout = Checkout { state, given, git, name, url, target, remote, steps: Vec::new() };
    work(&mut checkout).map_err(|error| match &checkout.steps[..] {
        [] => error,
        steps => StateError::from(format!("{error}\n\nChanges already made: {}", sentences(steps))),
    })
}

impl<'a> Checkout<'_, 'a> {
    pub(super) fn step(&mut self, step: String) {
        self.steps.push(step);
    }

    pub(super) fn comment(&self) -> String {
        sentences(&self.steps)
    }

    pub(super) fn report_move(&mut self, key: &str, old: Option<&str>, new: Option<&str>) {
        self.state.change(key, map! { "old" => old, "new" => new });
    }

    pub(super) fn report_new(&mut self) {
        self.state.change("new", format!("{} => {}", self.name, self.target));
    }

    /// Git for a command that must work before the target exists.
    pub(super) fn outside(&self) -> Git<'a> {
        let mut git = self.git.clone();
        git.runner.cwd = None;
        git
    }

    /// Whether the target is a repository, which has a folder named `sign` unless it is a worktree.
    pub(super) fn exists(&self, sign: &str) -> Result<bool> {
        Ok(Path::new(&self.target).join(sign).is_dir() || self.git.is_worktree(&self.target)?)
    }

    /// Empties a target that is no repository, if `force_clone` allows it. In a dry run it changes
    /// nothing, and gives the comment.
    pub(super) fn make_room(&mut self) -> Result<Option<String>> {
        let (name, target) = (self.name, &self.target);
        let folder = Path::new(target);
        if folder.is_dir() && self.given.flag("force_clone") {
            if fs::canonicalize(folder).at(folder)?.parent().is_none() {
                return Err(format!("Refusing to empty \"{target}\"").into());
            }
            self.state.change("forced clone", true);
            if self.state.test {
                return Ok(Some(format!(
                    "Target directory {target} exists. Since force_clone=True, the contents of \
                     {target} would be deleted, and {name} would be cloned into this directory."
                )));
            }
            for entry in fs::read_dir(folder).at(folder)? {
                files::remove(&entry.at(folder)?.path())?;
            }
        } else if has_entries(folder) {
            return Err(format!(
                "Target '{target}' exists, is non-empty and is not a git repository. Set the \
                 'force_clone' option to True to remove this directory's contents and proceed with \
                 cloning the remote repository"
            )
            .into());
        }
        Ok(self.state.test.then(|| format!("Repository {name} would be cloned to {target}")))
    }

    /// Clones into the target. `how` ends the step's sentence.
    pub(super) fn clone_with(&mut self, options: &[&str], how: &str) -> Result<()> {
        let origin: &[&str] =
            if self.remote == "origin" { &[] } else { &["--origin", &self.remote] };
        let words = [&["clone"], options, origin, &["--", &self.url, &self.target]].concat();
        self.outside().connect(&words).map_err(|problem| format!("Clone failed: {problem}"))?;
        self.step(format!("{} cloned to {}{how}", self.name, self.target));
        Ok(())
    }

    /// The refspecs that fetch the branches and the tags that match these globs.
    pub(super) fn refspecs(&self, branches: &str, tags: &str) -> [String; 2] {
        [
            format!("refs/heads/{branches}:refs/remotes/{}/{branches}", self.remote),
            format!("+refs/tags/{tags}:refs/tags/{tags}"),
        ]
    }

    /// Says whether `submodules` asked for that.
    pub(super) fn update_submodules(&self) -> Result<bool> {
        let is_asked = self.given.flag("submodules");
        if is_asked {
            let updated = self.git.connect(&["submodule", "update", "--init", "--recursive"]);
            updated.map_err(|problem| format!("Failed to update submodules: {problem}"))?;
        }
        Ok(is_asked)
    }

    /// Runs git's `checkout`, which discards local changes if `force_checkout` says so.
    pub(super) fn switch(&self, words: &[&str]) -> Result<()> {
        let force: &[&str] = if self.given.flag("force_checkout") { &["--force"] } else { &[] };
        self.git.connect(&[&["checkout"], force, words].concat()).map(drop)
    }
}

pub(super) fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// Whether a revision could be a commit's hash, or the start of one.
pub(super) fn is_hash(revision: &str) -> bool {
    revision.len() <= 64 && revision.bytes().all(|digit| digit.is_ascii_hexdigit())
}
