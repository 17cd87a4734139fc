//! `git.present`.

use super::{checkout::has_entries, sentences};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::program::Given,
    system::files,
};

pub(super) fn present(state: &mut State<'_>) -> Verdict {
    let (git, name, path) = (super::git_for(state)?, state.name, state.path()?);
    let (folder, is_bare) = (files::shown(&path), state.allows("bare"));
    let exists = match is_bare {
        true => path.join("HEAD").is_file(),
        false => path.join(".git").is_dir() || git.is_worktree(&folder)?,
    };
    let (kind, replaces) =
        (if is_bare { "bare " } else { "" }, path.is_dir() && state.flag("force"));
    if exists {
        return Ok(Done(String::new()));
    } else if replaces {
        if !state.test {
            files::remove(&path)?;
        }
        state.change("forced init", true);
    } else if has_entries(&path) {
        return Err(format!(
            "Target '{name}' exists, is non-empty, and is not a git repository. Set the 'force' \
             option to True to remove this directory's contents and proceed with initializing a \
             repository"
        )
        .into());
    }
    if state.test {
        state.change("new", name);
        return Ok(Would(match replaces {
            true => format!(
                "Target directory {name} exists. Since force=True, the contents of {name} would be \
                 deleted, and a {kind}repository would be initialized in its place."
            ),
            false => format!("New {kind}repository would be created"),
        }));
    }
    git.init(&folder, Given(&state.low.arguments), is_bare.then_some("--bare").as_slice())?;
    state.change("new", name);
    let mut steps = vec![format!("Initialized {kind}repository in {name}")];
    steps.extend(state.text("template").map(|path| format!("Template directory set to {path}")));
    steps.extend(state.text("separate_git_dir").map(|path| format!("Gitdir set to {path}")));
    Ok(Done(sentences(&steps)))
}
