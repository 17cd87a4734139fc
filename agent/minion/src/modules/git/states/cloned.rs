//! `git.cloned`.

use std::path::Path;

use super::checkout::{Checkout, manage};
use crate::apply::{Done, State, Verdict, Would};

pub(super) fn cloned(state: &mut State<'_>) -> Verdict {
    manage(state, |checkout| {
        let branch = checkout.given.word("branch")?;
        match Path::new(&checkout.target).exists() {
            true => keep_branch(checkout, branch),
            false => first_clone(checkout, branch),
        }
    })
}

fn first_clone(checkout: &mut Checkout<'_, '_>, branch: Option<String>) -> Verdict {
    let how = branch.as_ref().map(|branch| format!(" with branch '{branch}'")).unwrap_or_default();
    if checkout.state.test {
        checkout.report_new();
        return Ok(Would(format!("{} would be cloned to {}{how}", checkout.name, checkout.target)));
    }
    let option = branch.map(|branch| format!("--branch={branch}"));
    checkout.clone_with(option.as_deref().as_slice(), &how)?;
    checkout.report_new();
    Ok(Done(checkout.comment()))
}

fn keep_branch(checkout: &mut Checkout<'_, '_>, branch: Option<String>) -> Verdict {
    checkout.git.run(&["rev-parse", "--git-dir"])?;
    let exists = format!("Repository already exists at {}", checkout.target);
    let Some(branch) = branch else { return Ok(Done(exists)) };
    let current = checkout.git.short_name("HEAD")?;
    if current.as_ref() == Some(&branch) {
        return Ok(Done(format!("{exists} and is checked out to branch '{branch}'")));
    } else if !checkout.state.test {
        let switched = match checkout.git.commit_of(&branch)? {
            Some(_) => checkout.git.connect(&["checkout", &branch]),
            None => checkout.git.connect(&["checkout", "-b", &branch, &format!("origin/{branch}")]),
        };
        switched.map_err(|problem| format!("Failed to change branch to '{branch}': {problem}"))?;
    }
    checkout.report_move("branch", current.as_deref(), Some(&branch));
    Ok(match checkout.state.test {
        true => Would(format!("Branch would be changed to '{branch}'")),
        false => Done(format!("Branch changed to '{branch}'")),
    })
}
