//! Runs git in a folder, and reads what it prints.

use std::{fmt::Write, path::Path};

use skosh_data::{
    map,
    value::{Map, Value},
};

use crate::{
    job::{JobContext, arguments::text, context::ToolOutput, plain_word},
    modules::program::{Given, Runner, owned, redacted},
    system::{Error, Result, files},
};

/// These are the options that Salt gives ssh with an identity. The key's path stays in its variable,
/// so that git's shell never reads it as a command.
const SSH: &str = "ssh -oStrictHostKeyChecking=no -oPasswordAuthentication=no \
                   -oKbdInteractiveAuthentication=no -i \"$GIT_IDENTITY\"";

#[derive(Clone)]
pub(super) struct Git<'a> {
    pub runner: Runner<'a>,
    /// The words between `git` and its verb.
    pub options: Vec<String>,
    /// The SSH keys to try, in order.
    identities: Vec<String>,
    /// An error names the command that failed. Salt's functions do that, and its states do not.
    pub names_command: bool,
}

impl<'a> Git<'a> {
    pub(super) fn new(job: &'a JobContext, given: Given<'_>) -> Result<Self> {
        if !files::has_program("git") {
            return Err("The program git is not installed, or is not on the PATH".into());
        }
        let mut runner = Runner::new(job, given);
        runner.env.push(("GIT_TERMINAL_PROMPT".into(), "0".into()));
        let mut identities = match given.get("identity") {
            Value::List(_) => given.list("identity"),
            _ => Vec::from_iter(given.text("identity")),
        };
        for path in identities.iter_mut().filter(|path| !path.starts_with("salt://")) {
            let problem = format!("identity '{path}' is not an absolute path");
            *path = files::shown(&files::absolute(path).map_err(|_| problem)?);
        }
        Ok(Self { runner, options: Vec::new(), identities, names_command: false })
    }

    pub(super) fn inside(&self, folder: &str) -> Self {
        let mut git = self.clone();
        git.runner.cwd = Some(folder.into());
        git
    }

    /// Runs git, whatever its exit code.
    pub(super) fn attempt(&self, words: &[&str]) -> Result<ToolOutput> {
        self.runner.run(&self.line(words))
    }

    fn line(&self, words: &[&str]) -> Vec<String> {
        [owned(&["git"]), self.options.clone(), owned(words)].concat()
    }

    pub(super) fn checked(&self, words: &[&str], printed: ToolOutput) -> Result<ToolOutput> {
        let said = if printed.stderr.is_empty() { &printed.stdout } else { &printed.stderr };
        let problem = match printed.code {
            0 => return Ok(printed),
            _ if self.names_command || said.is_empty() => {
                format!("Command '{}' failed: {said}", self.line(words).join(" "))
            }
            _ => said.clone(),
        };
        Err(redacted(problem.trim_end_matches([':', ' '])).into())
    }

    /// The output of a command that must succeed.
    pub(super) fn run(&self, words: &[&str]) -> Result<String> {
        Ok(self.checked(words, self.attempt(words)?)?.stdout)
    }

    /// The output of a command whose failure is an answer too.
    pub(super) fn ask(&self, words: &[&str]) -> Result<Option<String>> {
        let printed = self.attempt(words)?;
        Ok((printed.code == 0).then_some(printed.stdout))
    }

    /// Runs a command that may reach a remote, with each identity until one works.
    pub(super) fn connect(&self, words: &[&str]) -> Result<ToolOutput> {
        if self.identities.is_empty() {
            return self.checked(words, self.attempt(words)?);
        }
        let mut problems = String::from("Unable to authenticate using identity file:\n");
        for identity in &self.identities {
            let is_served = identity.starts_with("salt://");
            let copy = if is_served { self.runner.private_copy(identity)? } else { None };
            let path = copy.as_ref().map_or(Path::new(identity), |copy| &copy.place.path);
            if !path.is_file() {
                let _ = write!(problems, "\nThe identity file {identity} was not found");
                continue;
            }
            let mut git = self.clone();
            git.runner.env.push(("GIT_IDENTITY".into(), files::shown(path)));
            git.runner.env.push(("GIT_SSH_COMMAND".into(), SSH.into()));
            match git.attempt(words)? {
                printed if printed.code == 0 => return Ok(printed),
                printed => drop(write!(problems, "\n{}", redacted(&printed.stderr))),
            }
        }
        Err(problems.into())
    }

    /// The commit that a revision stands for, if this repository has it.
    pub(super) fn commit_of(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")])
    }

    /// The short name of a reference. That of `HEAD` is the current branch.
    pub(super) fn short_name(&self, reference: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--abbrev-ref", reference])
    }

    /// The names below a prefix such as `refs/tags/`.
    pub(super) fn names(&self, prefix: &str) -> Result<Vec<String>> {
        let listing = self.run(&["for-each-ref", "--format=%(refname)", prefix])?;
        Ok(listing.lines().filter_map(|name| name.strip_prefix(prefix)).map(Into::into).collect())
    }

    /// Runs `ls-remote`, and gives each reference's hash by its name.
    pub(super) fn references(&self, words: &[&str]) -> Result<Map> {
        let listing = self.connect(words)?.stdout;
        let pairs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(Map(pairs.map(|(hash, name)| (name.into(), hash.into())).collect()))
    }

    /// The `fetch` and `push` addresses of each remote.
    pub(super) fn remotes(&self, redacts: bool) -> Result<Map> {
        let (listing, mut remotes) = (self.run(&["remote", "--verbose"])?, Map::new());
        for (name, rest) in listing.lines().filter_map(|line| line.split_once('\t')) {
            let Some((url, action)) = rest.rsplit_once(" (") else { continue };
            let url = if redacts { files::redacted(url) } else { url.into() };
            let action = action.split(')').next().unwrap_or(action);
            section(&mut remotes, name, &|urls| urls.insert(action, url.as_str()));
        }
        Ok(remotes)
    }

    pub(super) fn fetch_url(&self, remote: &str) -> Result<Option<String>> {
        Ok(self.remotes(false)?.get(remote).and_then(|urls| urls.get("fetch")).map(text))
    }

    /// As in Salt the remote is made anew, which forgets the branches that the old one had.
    pub(super) fn set_remote(&self, remote: &str, url: &str) -> Result<()> {
        if self.fetch_url(remote)?.is_some() {
            self.run(&["remote", "rm", remote])?;
        }
        self.run(&["remote", "add", remote, url]).map(drop)
    }

    /// Runs `fetch`, and gives the references that are new or have moved.
    pub(super) fn fetch(&self, words: &[&str]) -> Result<Map> {
        Ok(parse_fetch(&self.connect(words)?.stderr))
    }

    /// Whether the folder is in a tree that `git worktree` has added to another repository.
    pub(super) fn is_worktree(&self, folder: &str) -> Result<bool> {
        if !Path::new(folder).is_dir() {
            return Ok(false);
        }
        let top = self.inside(folder).ask(&["rev-parse", "--show-toplevel"])?;
        let link = top.and_then(|top| files::read(&Path::new(&top).join(".git")).ok());
        let link = String::from_utf8(link.unwrap_or_default()).unwrap_or_default();
        Ok(link.strip_prefix("gitdir: ").is_some_and(|path| Path::new(path).is_absolute()))
    }

    /// Runs `init` on a folder, with the options among the arguments and then `more`.
    pub(super) fn init(&self, folder: &str, given: Given<'_>, more: &[&str]) -> Result<String> {
        let shared = match given.get("shared") {
            Value::Nil => None,
            // YAML has read the digits of an octal mode as a number.
            Value::Int(mode) => Some(format!("0{mode}")),
            other => Some(text(other).to_ascii_lowercase()),
        };
        let options = [
            given.text("template").map(|path| format!("--template={path}")),
            given.text("separate_git_dir").map(|path| format!("--separate-git-dir={path}")),
            shared.map(|shared| format!("--shared={shared}")),
        ];
        let mut words = vec!["init"];
        words.extend(options.iter().filter_map(Option::as_deref));
        self.run(&[&words, more, &[folder]].concat())
    }
}

/// Changes the map under `key`, which is made if there is none.
fn section(map: &mut Map, key: &str, change: &dyn Fn(&mut Map)) {
    let mut inner = map.get(key).and_then(Value::as_map).cloned().unwrap_or_default();
    change(&mut inner);
    map.insert(key, inner);
}

/// Adds an item to the list under `key`, which is made if there is none.
pub(super) fn append(map: &mut Map, key: &str, item: &str) {
    match map.0.iter_mut().rfind(|(other, _)| other.as_str() == Some(key)) {
        Some((_, Value::List(items))) => items.push(item.into()),
        _ => map.0.push((key.into(), vec![item.into()].into())),
    }
}

fn parse_fetch(report: &str) -> Map {
    const KINDS: [(&str, &str); 3] = [
        ("* [new tag]", "new tags"),
        ("* [new branch]", "new branches"),
        ("t [tag update]", "updated tags"),
    ];
    let mut changes = Map::new();
    for (event, _) in report.lines().filter_map(|line| line.split_once(" -> ")) {
        let Some((what, name)) = event.trim().rsplit_once(' ') else { continue };
        let what = what.trim_end();
        if let Some((_, kind)) = KINDS.iter().find(|(sign, _)| *sign == what) {
            append(&mut changes, kind, name);
        } else if let Some((old, new)) = what.split_once("..").filter(|_| !what.contains(' ')) {
            let add = |moved: &mut Map| moved.insert(name, map! { "old" => old, "new" => new });
            section(&mut changes, "updated branches", &add);
        }
    }
    changes
}

/// The address of a repository, with the user and the password of the two named arguments in it.
pub(super) fn address(url: &str, given: Given<'_>, login: [&str; 2]) -> Result<String> {
    plain_word("repository", url)?;
    let [user, password] = login.map(|name| given.text(name));
    if user.is_none() && password.is_none() {
        return Ok(url.into());
    }
    let rest = url.strip_prefix("https://").ok_or("Basic Auth only supported for HTTPS")?;
    let user = user.ok_or_else(|| Error::from(format!("{} needs {}", login[1], login[0])))?;
    let password = password.map(|password| format!(":{}", escaped(&password)));
    Ok(format!("https://{}{}@{rest}", escaped(&user), password.unwrap_or_default()))
}

/// The arguments that give the login for fetching.
pub(super) const LOGIN: [&str; 2] = ["https_user", "https_pass"];

fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            true => escaped.push(byte.into()),
            false => drop(write!(escaped, "%{byte:02X}")),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_escaped_and_goes_only_over_https() {
        let login = map! { "https_user" => "a b", "https_pass" => "p@/:" };
        let with_login =
            |url| address(url, Given(login.as_map().unwrap()), LOGIN).map_err(|it| it.to_string());
        let url = with_login("https://host/r.git").unwrap();
        assert_eq!(url, "https://a%20b:p%40%2F%3A@host/r.git");
        assert_eq!(redacted(&format!("no '{url}'")), "no 'https://<redacted>@host/r.git'");
        assert_eq!(with_login("http://host/r").unwrap_err(), "Basic Auth only supported for HTTPS");
    }
}
