//! The repositories of zypper. Its files are only read here, since zypper keeps a cache beside them.

use skosh_data::{
    map,
    value::{Map, Value},
};

use super::{
    Repositories, Request,
    dnf::differences,
    repo_file::{COMMENTS, RepoFile, check_id, is_on},
};
use crate::{
    job::{arguments::text, plain_word},
    system::{Result, packages::Command},
};

const FOLDER: &str = "/etc/zypp/repos.d";
const DEFAULT_PRIORITY: &str = "99";

/// An argument, the option that it sets in the file, and the words that turn that off and on.
const SWITCHES: [(&str, &str, [&str; 2]); 6] = [
    ("enabled", "enabled", ["--disable", "--enable"]),
    ("refresh", "autorefresh", ["--no-refresh", "--refresh"]),
    ("autorefresh", "autorefresh", ["--no-refresh", "--refresh"]),
    ("cache", "keeppackages", ["--no-keep-packages", "--keep-packages"]),
    ("keeppackages", "keeppackages", ["--no-keep-packages", "--keep-packages"]),
    ("gpgcheck", "gpgcheck", ["--no-gpgcheck", "--gpgcheck"]),
];

pub(super) const REPOSITORIES: Repositories = Repositories { list, get, keep, remove };

fn zypper<'a>(words: &[&str]) -> Command<'a> {
    Command::new(&["zypper", "--non-interactive"]).words(words)
}

/// Each repository's options by its alias, typed as Salt gives them.
fn all() -> Result<Map> {
    let mut all = Map::new();
    for (alias, mut options) in
        RepoFile::read_all(&[FOLDER.into()])?.into_iter().flat_map(|it| it.sections)
    {
        options.remove(COMMENTS);
        for (_, value) in &mut options.0 {
            match value.as_str() {
                Some("0" | "1") => *value = is_on(value).into(),
                Some("NONE") => *value = Value::Nil,
                _ => {}
            }
        }
        options.insert("alias", alias.as_str());
        all.insert(alias, options);
    }
    Ok(all)
}

fn options_of(alias: &str) -> Result<Option<Map>> {
    Ok(all()?.get(alias).and_then(Value::as_map).cloned())
}

/// Whether the repository has this address, which zypper may have respelt.
fn has_address(options: &Value, url: &str) -> bool {
    let plain = |url: &str| url.trim_end_matches('/').replace(":///", ":/");
    options.get("baseurl").is_some_and(|own| plain(&text(own)) == plain(url))
}

/// The words for `modifyrepo`, and the options as they will then be.
fn settings(request: &Request<'_>, old: &Map) -> Result<(Vec<String>, Map)> {
    let (mut words, mut new) = (Vec::new(), old.clone());
    for (argument, option, switches) in SWITCHES {
        let Some(is_wanted) = request.choice(argument) else { continue };
        words.push(switches[usize::from(is_wanted)].into());
        // An option that the file lacks has its default.
        if old.get(option).is_some() || is_wanted != matches!(option, "enabled" | "gpgcheck") {
            new.insert(option, is_wanted);
        }
    }
    for option in ["priority", "name"] {
        let Some(value) = request.given.text(option) else { continue };
        if value.contains(char::is_control) || option == "priority" && value.parse::<u32>().is_err()
        {
            return Err(format!("The argument '{option}' is not valid").into());
        }
        words.push(format!("--{option}={value}"));
        let current = match old.get(option) {
            Some(Value::Bool(is_one)) => u8::from(*is_one).to_string(),
            Some(current) => text(current),
            None => if option == "name" { request.name } else { DEFAULT_PRIORITY }.into(),
        };
        if current != value {
            new.insert(option, value);
        }
    }
    Ok((words, new))
}

/// The address to add the repository with, unless it has that one already.
fn new_address(request: &Request<'_>, all: &Map) -> Result<Option<String>> {
    let (alias, own) = (request.name, all.get(request.name));
    let url =
        ["url", "mirrorlist", "baseurl"].into_iter().find_map(|name| request.given.text(name));
    let url = match (url, own) {
        (None, None) => {
            return Err(format!("Repository '{alias}' not found, and neither 'baseurl' nor 'mirrorlist' was specified").into());
        }
        (Some(url), own) if own.is_none_or(|own| !has_address(own, &url)) => url,
        _ => return Ok(None),
    };
    if !plain_word("address", &url)?.contains(":/") {
        return Err(format!("The address of the repository '{alias}' is malformed").into());
    } else if let Some((other, _)) = all.iter().find(|(_, options)| has_address(options, &url)) {
        return Err(format!("Repository '{alias}' already exists as '{}'.", text(other)).into());
    }
    Ok(Some(url))
}

/// zypper cannot change an address, so the repository is added anew. If that fails the old one is
/// put back.
fn add(request: &Request<'_>, url: &str, old: Option<&Map>) -> Result<()> {
    let (job, alias) = (request.job, request.name);
    let Some(old) = old else { return zypper(&["addrepo", url, alias]).run(job) };
    let mut kept = old.clone();
    kept.insert("cache", old.get("keeppackages").is_some_and(is_on));
    kept.remove("keeppackages");
    if old.get("priority") == Some(&true.into()) {
        kept.insert("priority", 1);
    }
    let as_before = Request { given: super::Given(&kept), env: String::new(), ..*request };
    let (words, _) = settings(&as_before, old)?;
    zypper(&["removerepo", alias]).run(job)?;
    let add_at = |url: &str| zypper(&["addrepo"]).words(&words).words([url, alias]).run(job);
    add_at(url).inspect_err(|_| drop(add_at(&old.get("baseurl").map(text).unwrap_or_default())))
}

fn list(_: &Request<'_>) -> Result<Map> {
    all()
}

fn get(request: &Request<'_>) -> Result<Option<Value>> {
    Ok(options_of(request.name)?.map(Into::into))
}

fn keep(request: &Request<'_>) -> Result<Option<Map>> {
    let (job, alias) = (request.job, request.name);
    check_id(alias)?;
    let (url, old) = (new_address(request, &all()?)?, options_of(alias)?);
    let (words, mut new) = settings(request, old.as_ref().unwrap_or(&Map::new()))?;
    url.iter().for_each(|url| new.insert("baseurl", url.as_str()));
    if old.as_ref() == Some(&new) {
        return Ok(None);
    } else if !request.is_test {
        url.iter().try_for_each(|url| add(request, url, old.as_ref()))?;
        if !words.is_empty() {
            zypper(&["modifyrepo"]).words(words).words([alias]).run(job)?;
        }
        if request.given.flag("gpgautoimport") {
            zypper(&["--gpg-auto-import-keys", "refresh", "--force", alias]).run(job)?;
        }
    }
    Ok(Some(old.map_or_else(|| request.added(), |old| differences(&old, &new))))
}

fn remove(request: &Request<'_>) -> Result<Option<Value>> {
    let alias = request.name;
    let Some(options) = options_of(alias)? else { return Ok(None) };
    if !request.is_test {
        zypper(&["removerepo", plain_word("repository", alias)?]).run(request.job)?;
    }
    let label = options.get("name").map_or_else(|| alias.into(), text);
    Ok(Some(map! { alias => true, "message" => format!("Repository '{label}' has been removed.") }))
}
