//! The repositories of apt.

use std::path::Path;

use skosh_data::value::{Map, Value};

use super::{
    Repositories, Request, key,
    source::Source,
    source_files::{Entry, MAIN_FILE, SourceFiles},
};
use crate::{
    job::{arguments::text, plain_word},
    system::{
        Error, Result, files, packages,
        packages::{Command, Options, change},
    },
};

pub(super) const REPOSITORIES: Repositories = Repositories { list, get, keep, remove };

/// Fetches the package lists, unless the arguments say not to. Says whether it did.
pub(super) fn refresh(request: &Request<'_>) -> Result<bool> {
    let is_default = request.given.0.get("refresh").is_none();
    let is_wanted =
        request.choice("refresh_db").unwrap_or(is_default || request.given.flag("refresh"));
    if is_wanted {
        packages::manager()?.refresh(request.job, &Options::default())?;
    }
    Ok(is_wanted)
}

fn named(request: &Request<'_>) -> Result<Source> {
    Source::parse(request.name).ok_or_else(|| {
        Error::unsupported(format!(
            "The repository '{}' is not supported by Skosh: write a line of apt's sources.list",
            request.name
        ))
    })
}

/// The `OWNER/NAME` of an archive on Launchpad, if the request is for one.
fn ppa(request: &Request<'_>) -> Result<Option<String>> {
    let named = request.name.starts_with("ppa:").then(|| request.name.into());
    let Some(name) = request.given.text("ppa").or(named) else { return Ok(None) };
    let name = plain_word("PPA", name.trim_start_matches("ppa:"))?;
    Ok(Some(if name.contains('/') { name.into() } else { format!("{name}/ppa") }))
}

fn is_of_ppa(source: &Source, ppa: &str) -> bool {
    let parts =
        source.uri.split_once("://ppa.launchpad").and_then(|(_, it)| it.split_once(".net/"));
    parts.is_some_and(|(_, path)| path.trim_end_matches('/').strip_suffix("/ubuntu") == Some(ppa))
}

/// Only Ubuntu's own tool can ask Launchpad for an archive's key. Says whether there was anything to do.
fn set_ppa(request: &Request<'_>, ppa: &str, is_wanted: bool) -> Result<bool> {
    let found =
        SourceFiles::read(MAIN_FILE.as_ref())?.find(&|it| is_of_ppa(it, ppa) && !it.is_disabled);
    if found.is_some() == is_wanted {
        return Ok(false);
    } else if !request.is_test {
        if !files::has_program("apt-add-repository") {
            let problem = "A PPA is not supported by Skosh without apt-add-repository, which is in \
                           the package software-properties-common";
            return Err(Error::unsupported(problem.into()));
        }
        let command =
            Command::new(&["apt-add-repository", "-y"]).words((!is_wanted).then_some("--remove"));
        command.words([format!("ppa:{ppa}")]).run(request.job)?;
    }
    Ok(true)
}

fn is_disabled(request: &Request<'_>) -> bool {
    request.choice("disabled").unwrap_or(request.choice("enabled") == Some(false))
}

/// The source in the request's name, with what the other arguments change in it.
fn wanted(request: &Request<'_>, named: &Source) -> Result<Source> {
    let given = request.given;
    let list = |name| -> Vec<String> {
        let joined = given.list(name).join(",");
        joined.split([',', ' ']).filter(|item| !item.is_empty()).map(Into::into).collect()
    };
    let mut source = named.clone();
    source.is_disabled = is_disabled(request);
    source.dist = given.text("dist").unwrap_or(source.dist);
    if request.choice("comps").is_some() {
        source.comps = list("comps");
    }
    if request.choice("comments").is_some() {
        let comments: Vec<_> = crate::apply::each(given.get("comments")).iter().map(text).collect();
        source.comment = comments.join(" ").trim().into();
    }
    source.set_option("arch", &list("architectures").join(","));
    source.set_option("signed-by", &given.list("signedby").join(","));
    source.set_option("trusted", if given.flag("trusted") { "yes" } else { "" });
    if source.to_string().contains(['\n', '\r']) {
        return Err("A repository must be one line".into());
    }
    Ok(source)
}

/// The fields that a state compares, as Salt names them.
fn fields(source: &Source, line: &str) -> Map {
    let Source { comps, is_disabled, dist, uri, .. } = source;
    let architectures = source.option("arch").into_iter().flat_map(|list| list.split(','));
    let fields = [
        ("comps", Value::from_iter(comps.iter().map(String::as_str))),
        ("disabled", (*is_disabled).into()),
        ("dist", dist.as_str().into()),
        ("suites", Value::from_iter([dist.as_str()])),
        ("uri", uri.as_str().into()),
        ("uris", Value::from_iter([uri.as_str()])),
        ("line", line.into()),
        ("architectures", architectures.collect()),
        ("signedby", source.option("signed-by").unwrap_or_default().into()),
    ];
    Map(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

fn changes(old: &Entry, new: &Source) -> Map {
    let pairs = fields(&old.source, &old.text).0.into_iter().zip(fields(new, &new.to_string()).0);
    let differing = pairs.filter(|(old, new)| old != new);
    Map(differing.map(|((key, old), (_, new))| (key, change(old, new))).collect())
}

fn described(Entry { source, text, path, .. }: &Entry) -> Value {
    let mut all = fields(source, text);
    all.insert("file", files::shown(path));
    all.insert("enabled", !source.is_disabled);
    all.insert("type", source.kind.as_str());
    all.insert("types", Value::from_iter([source.kind.as_str()]));
    all.into()
}

fn keep_source(request: &Request<'_>) -> Result<Option<Map>> {
    let (given, named) = (request.given, named(request)?);
    let (has_comments, is_clean) = (request.choice("comments").is_some(), given.flag("clean_file"));
    let (mut source, file) = (wanted(request, &named)?, given.text("file"));
    let path = files::absolute(file.as_deref().unwrap_or(MAIN_FILE))?;
    let mut sources = SourceFiles::read(&path)?;
    let names = [source.clone(), named];
    let is_entry = |other: &Source| names.iter().any(|name| other.is_entry_for(name));
    let old = sources.find(&is_entry);
    let is_listed = old.as_ref().is_some_and(|old| {
        old.source.means_the_same(&source)
            && (!has_comments || old.source.comment.trim() == source.comment)
            && !(is_clean && sources.has_others(&path, old))
    });
    let key_path = key::path(request, &source)?;
    if is_listed && key_path.as_deref().is_none_or(Path::exists) {
        return Ok(None);
    }

    if !is_listed {
        if is_clean {
            sources.clear(&path)?;
        }
        let replaced = sources.find(&is_entry);
        if let Some(replaced) = replaced.as_ref().filter(|_| !has_comments) {
            source.comment.clone_from(&replaced.source.comment);
        }
        // Without `file`, a source stays in the file that has it.
        let home = replaced.as_ref().filter(|_| file.is_none()).map_or(&path, |it| &it.path);
        sources.set(replaced.as_ref(), source.clone(), home)?;
    }
    if request.is_test {
        // Salt's dry run tells of the new line without its comment.
        source.comment.clear();
    } else {
        key_path.iter().try_for_each(|path| key::fetch(request, path))?;
        sources.save(&path)?;
    }
    Ok(Some(
        old.filter(|_| !is_listed).map_or_else(|| request.added(), |old| changes(&old, &source)),
    ))
}

fn list(_: &Request<'_>) -> Result<Map> {
    let mut by_address = Map::new();
    for entry in SourceFiles::read(MAIN_FILE.as_ref())?.entries() {
        let earlier = by_address.get(&entry.source.uri).and_then(Value::as_list);
        let all = [earlier.unwrap_or_default(), &[described(&entry)]].concat();
        by_address.insert(entry.source.uri, all);
    }
    Ok(by_address)
}

fn get(request: &Request<'_>) -> Result<Option<Value>> {
    let sources = SourceFiles::read(MAIN_FILE.as_ref())?;
    let found = match ppa(request)? {
        Some(ppa) => sources.find(&|source| is_of_ppa(source, &ppa)),
        None => {
            let named = named(request)?;
            sources.find(&|source| source.is_entry_for(&named) || source.is_for_any_of(&named))
        }
    };
    Ok(found.as_ref().map(described))
}

fn keep(request: &Request<'_>) -> Result<Option<Map>> {
    match ppa(request)? {
        Some(ppa) => Ok(set_ppa(request, &ppa, !is_disabled(request))?.then(|| request.added())),
        None => keep_source(request),
    }
}

/// As in Salt, a source loses only the components that are named, and must have the same
/// architectures.
fn remove(request: &Request<'_>) -> Result<Option<Value>> {
    let name = request.name;
    if let Some(ppa) = ppa(request)? {
        let report = format!("Repo 'ppa:{ppa}' has been removed.");
        return Ok(set_ppa(request, &ppa, false)?.then(|| report.into()));
    }
    let (named, mut sources) = (named(request)?, SourceFiles::read(MAIN_FILE.as_ref())?);
    let is_named = |source: &Source| {
        source.is_entry_for(&named)
            && source.comps.is_empty() == named.comps.is_empty()
            && source.option("arch") == named.option("arch")
    };
    let mut paths = Vec::new();
    while let Some(entry) = sources.find(&is_named) {
        let mut rest = entry.source.clone();
        rest.comps.retain(|comp| !named.comps.contains(comp));
        match rest.comps.is_empty() {
            true => sources.remove(&entry)?,
            false => sources.set(Some(&entry), rest, &entry.path)?,
        }
        paths.push(entry.path);
    }
    paths.dedup();
    let mut report = String::new();
    if !request.is_test {
        sources.save(MAIN_FILE.as_ref())?;
    }
    for path in &paths {
        let is_left_empty = path != MAIN_FILE && sources.entries().all(|it| it.path != *path);
        report += &match is_left_empty && !request.is_test && files::remove(path)? {
            true => {
                format!("File {} containing repo '{name}' has been removed.", path.display())
            }
            false => format!("Repo '{name}' has been removed from {}.\n", path.display()),
        };
    }
    Ok((!paths.is_empty()).then(|| report.into()))
}
