//! `git.detached`.

use super::checkout::{Checkout, is_hash, manage};
use crate::{
    apply::{Done, State, Verdict, Would},
    system::{Result, files},
};

pub(super) fn detached(state: &mut State<'_>) -> Verdict {
    manage(state, |checkout| {
        let rev = checkout.given.word("rev")?.ok_or("The argument 'rev' is required")?;
        let exists = checkout.exists(".git")?;
        let old = if exists { checkout.git.commit_of("HEAD")? } else { None };
        match obtain(checkout, &rev, exists)? {
            Some(forecast) => Ok(Would(forecast)),
            None => check_out(checkout, &rev, old),
        }
    })
}

/// Clones or fetches what the revision needs. A dry run that would have to gives its comment.
fn obtain(checkout: &mut Checkout<'_, '_>, rev: &str, exists: bool) -> Result<Option<String>> {
    let (name, remote, is_test) = (checkout.name, checkout.remote.clone(), checkout.state.test);
    if !exists {
        if let Some(forecast) = checkout.make_room()? {
            checkout.state.changes.0.clear();
            return Ok(Some(forecast));
        }
        checkout.clone_with(&["--no-checkout"], "")?;
    } else if is_hash(rev) && checkout.git.commit_of(rev)?.is_some() {
        return Ok(None);
    } else {
        let old = checkout.git.fetch_url(&remote)?;
        if old.as_ref() != Some(&checkout.url) {
            if is_test {
                return Ok(Some(format!("Remote {remote} would be set to {name}")));
            }
            checkout.git.set_remote(&remote, &checkout.url)?;
            let old = files::redacted(old.as_deref().unwrap_or("None"));
            checkout.step(format!("Remote {remote} updated from '{old}' to '{name}'"));
        }
    }
    if checkout.state.choice("fetch_remote") == Some(false) {
        return Ok(None);
    } else if is_test {
        return Ok(Some(format!("Repository remote {remote} would be fetched")));
    }
    let [branches, tags] = checkout.refspecs("*", "*");
    let moved = checkout.git.fetch(&["fetch", "--force", &remote, &branches, &tags]);
    if !moved.map_err(|problem| format!("Fetch failed:\n\n{problem}"))?.is_empty() {
        checkout.step(format!("Remote {remote} was fetched, resulting in updated refs"));
    }
    Ok(None)
}

fn find_commit(checkout: &Checkout<'_, '_>, rev: &str) -> Result<String> {
    let branch = format!("refs/remotes/{}/{rev}", checkout.remote);
    let hash = if is_hash(rev) { rev } else { &branch };
    for name in [hash, &branch, &format!("refs/tags/{rev}")] {
        if let Some(commit) = checkout.git.commit_of(name)? {
            return Ok(commit);
        }
    }
    Err(format!("Revision '{rev}' does not exist").into())
}

fn check_out(checkout: &mut Checkout<'_, '_>, rev: &str, old: Option<String>) -> Verdict {
    let (commit, target) = (find_commit(checkout, rev)?, checkout.target.clone());
    let (is_test, is_there) = (checkout.state.test, old.as_ref() == Some(&commit));
    if checkout.given.flag("hard_reset") {
        if is_test {
            return Ok(Would(format!("Hard reset to HEAD would be performed on {target}")));
        }
        checkout.git.connect(&["reset", "--hard", "HEAD"])?;
        checkout.step("Repository was reset to HEAD before checking out revision".into());
    }
    if !is_there {
        if !is_test {
            checkout.switch(&[&commit])?;
            checkout.step(format!("Commit ID {commit} was checked out at {target}"));
        }
        checkout.report_move("HEAD", old.as_deref(), Some(&commit));
        if is_test {
            return Ok(Would(format!("Commit ID {commit} would be checked out at {target}")));
        }
    }
    if !is_test && checkout.update_submodules()? {
        checkout.step("Submodules were updated".into());
    }
    if is_there {
        checkout.step("Already checked out at correct revision".into());
    }
    Ok(Done(checkout.comment()))
}
