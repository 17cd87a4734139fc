//! `git.latest`: what its `rev` stands for in the remote, and the first clone.

use skosh_data::value::{Map, Value};

use super::{
    checkout::{Checkout, is_hash, manage},
    update::{update, update_bare},
};
use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    system::Result,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// The remote's `HEAD`.
    Head,
    Branch,
    Tag,
    Hash,
}

/// The revision that the checkout is to have.
pub(super) struct Revision {
    pub name: String,
    pub kind: Kind,
    /// Its hash, or the start of it if the state gives no more.
    pub commit: String,
    /// The remote's branch that the local one is to track, such as `origin/main`.
    pub upstream: Option<String>,
    /// Its name in a comment.
    pub label: String,
    /// The local branch, if the state names one.
    pub branch: Option<String>,
    /// Every reference that the remote has.
    pub references: Map,
}

pub(super) fn short(hash: &str) -> &str {
    hash.get(..7).unwrap_or(hash)
}

impl Revision {
    /// Gives `None` for the `HEAD` of a remote that has no commit.
    fn find(checkout: &Checkout<'_, '_>, name: &str, references: Map) -> Result<Option<Self>> {
        let listed = [
            (Kind::Head, name.into()),
            (Kind::Branch, format!("refs/heads/{name}")),
            (Kind::Tag, format!("refs/tags/{name}^{{}}")),
            (Kind::Tag, format!("refs/tags/{name}")),
        ];
        let listed = if name == "HEAD" { &listed[..1] } else { &listed[1..] };
        let found = listed.iter().find_map(|(kind, it)| Some((*kind, text(references.get(it)?))));
        let (kind, commit) = match found {
            Some(found) => found,
            None if name == "HEAD" => return Ok(None),
            None if is_hash(name) => (Kind::Hash, name.to_ascii_lowercase()),
            None => {
                let problem =
                    format!("No revision matching '{name}' exists in the remote repository");
                return Err(problem.into());
            }
        };
        let upstream = (kind == Kind::Branch).then(|| format!("{}/{name}", checkout.remote));
        let label = match kind {
            Kind::Head => format!("remote HEAD ({})", short(&commit)),
            Kind::Hash => short(&commit).into(),
            _ => format!("{} ({})", upstream.as_deref().unwrap_or(name), short(&commit)),
        };
        let branch = checkout.given.word("branch")?;
        Ok(Some(Self { name: name.into(), kind, commit, upstream, label, branch, references }))
    }

    pub(super) fn is_at(&self, commit: Option<&str>) -> bool {
        commit.is_some_and(|commit| commit.starts_with(&self.commit))
    }

    /// What a new local branch starts from.
    pub(super) fn start(&self) -> &str {
        self.upstream.as_ref().unwrap_or(&self.commit)
    }

    /// The change that a branch needs which tracks `current`: a verb for the comment, and git's option.
    pub(super) fn tracking(&self, current: Option<&str>) -> Option<(String, String)> {
        match (self.upstream.as_deref(), current) {
            (Some(wanted), _) if Some(wanted) != current => {
                let verb = if current.is_some() { "updated" } else { "set" };
                Some((format!("{verb} to {wanted}"), format!("--set-upstream-to={wanted}")))
            }
            (None, Some(_)) if self.kind != Kind::Head => {
                Some(("unset".into(), "--unset-upstream".into()))
            }
            _ => None,
        }
    }

    /// Makes the current branch track the revision's branch, or none.
    pub(super) fn track(&self, checkout: &mut Checkout<'_, '_>) -> Result<()> {
        if let Some((verb, option)) =
            self.tracking(checkout.git.short_name("@{upstream}")?.as_deref())
        {
            checkout.git.run(&["branch", &option])?;
            checkout.step(format!("Tracking branch was {verb}"));
        }
        Ok(())
    }
}

/// The end of a comment about a `HEAD` that names no branch.
pub(super) const NO_BRANCH_ADVICE: &str = "If you are unable to fix the remote repository, you can \
    work around this by setting the 'branch' argument (which will ensure that the named branch is \
    created if it does not already exist).";

pub(super) fn latest(state: &mut State<'_>) -> Verdict {
    state.refuse_empty("rev")?;
    manage(state, |checkout| {
        let given = checkout.given;
        let name = given.word("rev")?.unwrap_or_else(|| "HEAD".into());
        let is_bare = given.flag("bare") || given.flag("mirror");
        let reset = given.get("force_reset");
        if !matches!(reset, Value::Nil | Value::Bool(_)) && text(reset) != "remote-changes" {
            return Err("'force_reset' must be one of True, False, or 'remote-changes'".into());
        } else if is_bare && name != "HEAD" {
            return Err("'rev' is not compatible with the 'mirror' and 'bare' arguments".into());
        }
        let references = checkout.outside().references(&["ls-remote", &checkout.url]);
        let references = references.map_err(|it| format!("Failed to check remote refs: {it}"))?;
        let revision = Revision::find(checkout, &name, references)?.filter(|_| !is_bare);
        let is_named =
            revision.as_ref().is_some_and(|it| matches!(it.kind, Kind::Branch | Kind::Tag));
        if checkout.state.count("depth")?.is_some() && !is_named {
            return Err(
                "When 'depth' is used, 'rev' must be set to the name of a branch or tag on \
                        the remote repository"
                    .into(),
            );
        }
        match revision {
            _ if !checkout.exists(if is_bare { "refs" } else { ".git" })? => {
                first_clone(checkout, revision.as_ref())
            }
            Some(revision) => update(checkout, &revision),
            None => update_bare(checkout, is_bare),
        }
    })
}

fn first_clone(checkout: &mut Checkout<'_, '_>, revision: Option<&Revision>) -> Verdict {
    if let Some(forecast) = checkout.make_room()? {
        checkout.report_new();
        return Ok(Would(forecast));
    }
    match (revision, checkout.given.text("depth")) {
        _ if checkout.given.flag("mirror") => checkout.clone_with(&["--mirror"], " as mirror"),
        _ if checkout.given.flag("bare") => checkout.clone_with(&["--bare"], " as bare repository"),
        (Some(revision), Some(depth)) => {
            checkout.clone_with(&["--depth", &depth, "--branch", &revision.name], "")
        }
        _ => checkout.clone_with(&[], ""),
    }?;
    checkout.report_new();
    if let Some(revision) = revision {
        move_new_clone(checkout, revision)?;
        checkout.update_submodules()?;
    }
    if let Some(commit) = checkout.git.commit_of("HEAD")? {
        checkout.report_move("revision", None, Some(&commit));
    }
    Ok(Done(checkout.comment()))
}

fn move_new_clone(checkout: &mut Checkout<'_, '_>, revision: &Revision) -> Result<()> {
    let Revision { label, commit, .. } = revision;
    if let Some(branch) = &revision.branch
        && !checkout.git.names("refs/heads/")?.contains(branch)
    {
        checkout.git.connect(&["checkout", "-b", branch, revision.start()])?;
        checkout.step(format!("Branch '{branch}' checked out, with {label} as a starting point"));
    }
    let head = checkout.git.commit_of("HEAD")?;
    if head.is_none() {
        return Err(format!(
            "Remote HEAD refers to a ref that does not exist. This can happen when the default \
             branch on the remote repository is renamed or deleted. {NO_BRANCH_ADVICE}"
        )
        .into());
    } else if !revision.is_at(head.as_deref()) {
        checkout.git.connect(&["reset", "--hard", commit])?;
        checkout.step(format!("Repository was reset to {label}"));
    }
    revision.track(checkout)
}
