//! `git.latest` on a clone that exists.

use skosh_data::value::Value;

use super::{
    checkout::Checkout,
    latest::{Kind, NO_BRANCH_ADVICE, Revision, short},
};
use crate::{
    apply::{Done, Success, Verdict, Would},
    job::arguments::text,
    system::{Error, Result, files},
};

/// The clone as it was found, beside the revision that it is to have.
struct Local<'r> {
    revision: &'r Revision,
    head: Option<String>,
    branch: Option<String>,
    /// The branch to check out, if it is not the current one, and whether it must be made.
    switch: Option<(&'r str, bool)>,
    /// The commit that the update starts from, once that branch is checked out.
    base: Option<String>,
    tags: Vec<String>,
    /// Whether there are changes that were not committed.
    is_dirty: bool,
    is_current: bool,
    /// Whether the revision is here already, under the name that the remote has for it.
    has_revision: bool,
    /// This is `None` while the revision has yet to be fetched.
    is_fast_forward: Option<bool>,
}

pub(super) fn update(checkout: &mut Checkout<'_, '_>, revision: &Revision) -> Verdict {
    let mut local = Local::read(checkout, revision)?;
    let force = checkout.given.get("force_reset");
    if local.is_dirty && local.is_current {
        if *force != Value::Bool(true) {
            let more = ", but with uncommitted changes. Set 'force_reset' to True to purge \
                        uncommitted changes.";
            return Ok(up_to_date(checkout, more));
        } else if checkout.state.test {
            checkout.state.change("forced update", true);
            return Ok(Would(format!(
                "{} is up-to-date, but with uncommitted changes. Since 'force_reset' is set to \
                 True, these local changes would be reset. To only reset when there are changes in \
                 the remote repository, set 'force_reset' to 'remote-changes'.",
                checkout.target
            )));
        }
    }
    local.has_revision = local.has_revision(checkout)?;
    if local.has_revision && local.stays(checkout) {
        return Ok(local.left_alone());
    } else if local.is_dirty && force.as_str().is_none() {
        local.is_fast_forward = Some(false);
    } else if local.has_revision {
        local.is_fast_forward = Some(local.is_behind(checkout)?);
    }
    local.check_force(checkout)?;
    let url = checkout.git.fetch_url(&checkout.remote)?;
    match checkout.state.test {
        true => local.forecast(checkout, url),
        false => local.apply(checkout, url),
    }
}

/// A bare repository is only fetched. The clone of an empty one has nothing to fetch.
pub(super) fn update_bare(checkout: &mut Checkout<'_, '_>, is_bare: bool) -> Verdict {
    let (old, target) = (checkout.git.commit_of("HEAD")?, checkout.target.clone());
    if !is_bare && old.is_some() {
        let problem =
            "Remote repository is empty, cannot update from a non-empty to an empty repository";
        return Err(problem.into());
    } else if is_bare && checkout.state.test {
        checkout.step(format!("Bare repository at {target} would be fetched"));
    } else if is_bare {
        let more = if fetch(checkout)? { ", resulting in updated refs" } else { "" };
        checkout.step(format!("Bare repository at {target} was fetched{more}"));
    }
    let new = checkout.git.commit_of("HEAD")?;
    Ok(conclude(checkout, old.as_deref(), new.as_deref()))
}

fn conclude(checkout: &mut Checkout<'_, '_>, old: Option<&str>, new: Option<&str>) -> Success {
    if old == new {
        return up_to_date(checkout, "");
    }
    checkout.report_move("revision", old, new);
    Done(checkout.comment())
}

fn up_to_date(checkout: &Checkout<'_, '_>, more: &str) -> Success {
    let mut comment = format!("Repository {} is up-to-date{more}", checkout.target);
    if !checkout.steps.is_empty() {
        let tense = if checkout.state.test { "that would be " } else { "" };
        comment += &format!("\n\nChanges {tense}made: {}", checkout.comment());
    }
    Done(comment)
}

/// Says whether any reference has moved.
fn fetch(checkout: &Checkout<'_, '_>) -> Result<bool> {
    let glob = |name| checkout.given.text(name).unwrap_or_else(|| "*".into());
    let [branches, tags] = checkout.refspecs(&glob("refspec_branch"), &glob("refspec_tag"));
    let mut words = vec!["fetch"];
    words.extend(checkout.given.flag("force_fetch").then_some("--force"));
    words.push(&checkout.remote);
    if checkout.state.allows("fetch_tags") {
        words.extend([branches.as_str(), &tags]);
    }
    let moved = checkout.git.fetch(&words).map_err(|problem| {
        format!(
            "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to \
             not being able to fast-forward. Output of the fetch command follows:\n\n{problem}"
        )
    })?;
    Ok(!moved.is_empty())
}

fn shown(hash: &Option<String>) -> &str {
    hash.as_deref().map_or("None", short)
}

impl<'r> Local<'r> {
    fn read(checkout: &Checkout<'_, '_>, revision: &'r Revision) -> Result<Self> {
        let git = &checkout.git;
        let (branches, tags) = (git.names("refs/heads/")?, git.names("refs/tags/")?);
        let (head, branch) = (git.commit_of("HEAD")?, git.short_name("HEAD")?);
        let wanted = revision.branch.as_ref().filter(|_| revision.branch != branch);
        let switch = wanted.map(|name| (name.as_str(), !branches.contains(name)));
        let base = match switch {
            Some((_, true)) => Some(revision.commit.clone()),
            Some((name, false)) => git.commit_of(&format!("refs/heads/{name}"))?,
            None => head.clone(),
        };
        Ok(Self {
            is_dirty: git.attempt(&["diff", "--quiet", "HEAD", "--"])?.code == 1,
            is_current: revision.is_at(head.as_deref()),
            has_revision: false,
            is_fast_forward: None,
            revision,
            head,
            branch,
            switch,
            base,
            tags,
        })
    }

    fn has_revision(&self, checkout: &Checkout<'_, '_>) -> Result<bool> {
        let Revision { name, kind, commit, upstream, .. } = self.revision;
        if checkout.git.commit_of(commit)?.is_none() {
            return Ok(false);
        }
        let own = match (kind, upstream) {
            (_, Some(upstream)) => checkout.git.commit_of(&format!("refs/remotes/{upstream}"))?,
            (Kind::Tag, _) => checkout.git.commit_of(&format!("refs/tags/{name}"))?,
            _ => return Ok(true),
        };
        let is_same = own.as_ref() == Some(commit);
        if *kind == Kind::Tag && own.is_some() && !is_same && !checkout.given.flag("force_reset") {
            return Err(format!(
                "'{name}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local \
                 SHA1 ({}). Set 'force_reset' to True to force this update.",
                short(commit),
                shown(&own)
            )
            .into());
        }
        Ok(is_same)
    }

    fn is_behind(&self, checkout: &Checkout<'_, '_>) -> Result<bool> {
        let Some(base) = &self.base else { return Ok(true) };
        Ok(checkout
            .git
            .ask(&["merge-base", "--is-ancestor", base, &self.revision.commit])?
            .is_some())
    }

    /// Whether `update_head` keeps the checkout from moving.
    fn stays(&self, checkout: &Checkout<'_, '_>) -> bool {
        !self.is_current && self.switch.is_none() && !checkout.state.allows("update_head")
    }

    fn left_alone(&self) -> Success {
        Done(format!(
            "{} is already present and local HEAD ({}) does not match, but update_head=False. HEAD \
             has not been updated locally.",
            self.revision.label.replace("remote HEAD", "Remote head"),
            shown(&self.head)
        ))
    }

    /// Fails if the update would lose commits or changes, and `force_reset` does not allow that.
    fn check_force(&self, checkout: &Checkout<'_, '_>) -> Result<()> {
        if self.is_fast_forward != Some(false) || checkout.given.flag("force_reset") {
            return Ok(());
        }
        let (old, new) = (shown(&self.base), short(&self.revision.commit));
        let from = if self.is_dirty && old != new { format!("from {old} ") } else { String::new() };
        let after =
            self.switch.map(|(name, _)| format!(" (after checking out local branch '{name}')"));
        let why = match self.is_dirty {
            true => {
                "there are uncommitted changes. Set 'force_reset' to True (or 'remote-changes') to \
                 force this update and discard these changes"
            }
            false => {
                "this is not a fast-forward merge. Set 'force_reset' to True to force this update"
            }
        };
        let (after, advice) = (after.unwrap_or_default(), self.advice().unwrap_or_default());
        Err(format!("Repository would be updated {from}to {new}{after}, but {why}.{advice}").into())
    }

    /// How the `branch` argument might spare a forced update.
    fn advice(&self) -> Option<String> {
        let Revision { name, kind, commit, references, branch: None, .. } = self.revision else {
            return None;
        };
        let local = self.branch.as_deref()?;
        if *kind != Kind::Head {
            return (local != name).then(|| {
                format!(
                    " The desired rev ({name}) differs from the name of the local branch ({local}), \
                     if the desired rev is a branch name then a forced update could possibly be \
                     avoided by setting the 'branch' argument to '{name}' instead."
                )
            });
        }
        let mut at_head = references.iter().filter(|(_, hash)| hash.as_str() == Some(commit));
        let default = at_head.find_map(|(name, _)| name.as_str()?.strip_prefix("refs/heads/"))?;
        (local != default).then(|| {
            format!(
                " The default remote branch ({default}) differs from the local branch ({local}). To \
                 follow it with no forced update, set the 'branch' argument to '{default}'."
            )
        })
    }

    fn forecast(&self, checkout: &mut Checkout<'_, '_>, url: Option<String>) -> Verdict {
        let Revision { label, commit, .. } = self.revision;
        let (remote, old, new) = (checkout.remote.clone(), shown(&self.head), short(commit));
        let is_moved = url.as_ref() != Some(&checkout.url);
        if is_moved {
            let change = url_change(url.as_deref().unwrap_or("None"), &checkout.url);
            checkout.step(format!("Remote '{remote}' would be {change}"));
        }
        if !self.has_revision {
            checkout.step(format!("Remote '{remote}' would be fetched"));
        }
        let verb = match self.is_fast_forward {
            Some(true) => "fast-forwarded",
            Some(false) => "hard-reset",
            None => "updated",
        };
        let stays = self.stays(checkout);
        checkout.steps.extend(match self.switch {
            Some((name, true)) => Some(format!(
                "New branch '{name}' would be checked out, with {label} as a starting point"
            )),
            Some((name, false)) => Some(format!("Branch '{name}' would be checked out and {verb} to {new}")),
            None if stays => Some(format!(
                "Local HEAD ({old}) does not match {label} but update_head=False, HEAD would not be \
                 updated locally"
            )),
            None if self.is_current => None,
            None => Some(format!("Repository would be {verb} from {old} to {new}")),
        });
        let branch = self.switch.map_or("", |(name, _)| name);
        let upstream = checkout.git.short_name(&format!("{branch}@{{upstream}}"))?;
        if let Some((verb, _)) = self.revision.tracking(upstream.as_deref()) {
            checkout.step(format!("Tracking branch would be {verb}"));
        }
        if self.is_current {
            return Ok(up_to_date(checkout, ""));
        } else if stays {
            return Ok(Done(checkout.comment()));
        }
        checkout.report_move("revision", self.head.as_deref(), Some(commit));
        if is_moved && self.is_fast_forward == Some(false) {
            checkout.state.change("forced update", true);
        }
        Ok(Would(checkout.comment()))
    }

    fn apply(&mut self, checkout: &mut Checkout<'_, '_>, url: Option<String>) -> Verdict {
        let (name, remote) = (checkout.name, checkout.remote.clone());
        if self.branch.is_none() && self.switch.is_none() && self.revision.upstream.is_some() {
            return Err(format!(
                "Cannot set/unset upstream tracking branch, local HEAD refers to nonexistent \
                 branch. This may have been caused by cloning a remote repository for which the \
                 default branch was renamed or deleted. {NO_BRANCH_ADVICE}"
            )
            .into());
        }
        if url.as_ref() != Some(&checkout.url) {
            checkout.git.set_remote(&remote, &checkout.url)?;
            // The old remote's branches went with it.
            self.has_revision = false;
            let change = match url {
                Some(old) => url_change(&old, &checkout.url),
                None => {
                    checkout.state.change("new", format!("{name} => {remote}"));
                    format!("set to {}", files::redacted(&checkout.url))
                }
            };
            checkout.step(format!("Remote '{remote}' {change}"));
        }
        if self.sync_tags(checkout)? || !self.has_revision {
            self.fetch_revision(checkout)?;
            if self.stays(checkout) {
                return Ok(self.left_alone());
            }
            self.is_fast_forward = Some(self.is_behind(checkout)?);
            self.check_force(checkout)?;
        }
        self.switch_branch(checkout)?;
        self.move_head(checkout)?;
        checkout.update_submodules()?;
        let new = checkout.git.commit_of("HEAD")?;
        if !self.revision.is_at(new.as_deref()) {
            return Err("Failed to update repository".into());
        }
        Ok(conclude(checkout, self.head.as_deref(), new.as_deref()))
    }

    fn fetch_revision(&self, checkout: &mut Checkout<'_, '_>) -> Result<()> {
        let (url, rev) = (checkout.name, &self.revision.name);
        if fetch(checkout)? {
            checkout.step(format!("{url} was fetched, resulting in updated refs"));
        }
        let missing =
            || Error::from(format!("Fetch did not successfully retrieve rev '{rev}' from {url}"));
        checkout.git.commit_of(&self.revision.commit)?.map(drop).ok_or_else(missing)
    }

    /// Deletes the tags that the remote no longer has. Says whether the two had different tags.
    fn sync_tags(&self, checkout: &mut Checkout<'_, '_>) -> Result<bool> {
        let references = self.revision.references.iter().map(|(name, _)| text(name));
        let tag = |name: String| Some(name.strip_prefix("refs/tags/")?.to_owned());
        let theirs: Vec<_> = references.filter_map(tag).filter(|it| !it.ends_with("^{}")).collect();
        let (new, gone) = (absent_from(&theirs, &self.tags), absent_from(&self.tags, &theirs));
        if !new.is_empty() {
            checkout.state.change("new_tags", Value::from_iter(new.clone()));
        }
        if !gone.is_empty() && checkout.state.allows("sync_tags") {
            checkout.git.run(&[&["tag", "--delete", "--"], &gone[..]].concat())?;
            checkout.state.change("deleted_tags", Value::from_iter(gone.clone()));
            let names = gone.join(", ");
            checkout
                .step(format!("The following tags were removed from the local checkout: {names}"));
        }
        Ok(!new.is_empty() || !gone.is_empty())
    }

    fn switch_branch(&self, checkout: &mut Checkout<'_, '_>) -> Result<()> {
        let (Some((name, is_new)), label) = (self.switch, &self.revision.label) else {
            return Ok(());
        };
        if self.is_dirty && !checkout.given.flag("force_checkout") {
            return Err(format!(
                "Local branch '{}' has uncommitted changes. Set 'force_checkout' to True to discard \
                 them and proceed.",
                self.branch.as_deref().unwrap_or_default()
            )
            .into());
        } else if is_new {
            checkout.switch(&["-b", name, self.revision.start()])?;
            checkout.step(format!(
                "New branch '{name}' was checked out, with {label} as a starting point"
            ));
        } else {
            checkout.switch(&[name, "--"])?;
            checkout.step(format!("'{name}' was checked out"));
        }
        Ok(())
    }

    fn move_head(&self, checkout: &mut Checkout<'_, '_>) -> Result<()> {
        let Revision { name, kind, commit, label, .. } = self.revision;
        let is_forced = self.is_fast_forward == Some(false);
        if is_forced || self.is_dirty {
            checkout.git.connect(&["reset", "--hard", if is_forced { commit } else { "HEAD" }])?;
        }
        if self.is_dirty {
            checkout.step("Uncommitted changes were discarded".into());
        }
        if is_forced {
            checkout.state.change("forced update", true);
            checkout.step(format!("Repository was hard-reset to {label}"));
        }
        self.revision.track(checkout)?;
        if is_forced || self.revision.is_at(self.base.as_deref()) {
            return Ok(());
        } else if matches!(kind, Kind::Tag | Kind::Hash) {
            checkout.git.connect(&["reset", "--hard", commit])?;
            checkout.step(format!("Repository was reset to {name} (fast-forward)"));
        } else {
            let branch = checkout.git.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
            branch.ok_or("Unable to fast-forward, HEAD is detached")?;
            checkout.git.connect(&["merge", "--ff-only", commit])?;
            checkout.step(format!("Repository was fast-forwarded to {label}"));
        }
        Ok(())
    }
}

fn url_change(old: &str, new: &str) -> String {
    format!("changed from {} to {}", files::redacted(old), files::redacted(new))
}

fn absent_from<'n>(names: &'n [String], others: &[String]) -> Vec<&'n str> {
    names.iter().filter(|name| !others.contains(name)).map(String::as_str).collect()
}
