//! The repositories of dnf and yum. Each argument is an option in the repository's section.

use std::path::Path;

use skosh_data::{
    map,
    text::{quoted, split_lines},
    value::{Map, Value},
};

use super::{
    Repositories, Request,
    repo_file::{COMMENTS, RepoFile, check_id, is_on},
};
use crate::{
    apply::each,
    job::arguments::text,
    system::{Error, Result, files, packages::change},
};

/// A repository has exactly one of these.
const LINKS: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

pub(super) const REPOSITORIES: Repositories = Repositories { list, get, keep, remove };

fn folders(request: &Request<'_>) -> Result<Vec<String>> {
    let mut folders = request.given.list("basedir");
    let settings = ["/etc/yum/yum.conf", "/etc/yum.conf", "/etc/dnf/dnf.conf"].map(Path::new);
    if let Some(path) = settings.iter().find(|path| folders.is_empty() && path.exists()) {
        let listed =
            RepoFile::read(path)?.section("main").and_then(|it| it.get("reposdir")).map(text);
        folders.extend(
            listed
                .iter()
                .flat_map(|it| it.split([',', ' ']))
                .filter(|it| !it.is_empty())
                .map(String::from),
        );
    }
    if folders.is_empty() {
        folders = vec!["/etc/yum/repos.d".into(), "/etc/yum.repos.d".into()];
    }
    folders.iter().map(|folder| Ok(files::shown(&files::absolute(folder)?))).collect()
}

fn find(request: &Request<'_>) -> Result<Option<RepoFile>> {
    let all = RepoFile::read_all(&folders(request)?)?;
    Ok(all.into_iter().rfind(|file| file.section(request.name).is_some()))
}

/// The return of `pkg.mod_repo`: the repository's file, with all of its sections. The options that
/// were given keep their types.
pub(super) fn file_of(request: &Request<'_>) -> Result<Value> {
    let RepoFile { path, mut sections, .. } = find(request)?.unwrap_or_default();
    for (_, options) in sections.iter_mut().filter(|(id, _)| id == request.name) {
        for (key, value) in &mut options.0 {
            request.given.0.get(&text(key)).into_iter().for_each(|given| value.clone_from(given));
        }
    }
    let sections = sections.into_iter().map(|(id, options)| (id.into(), options.into()));
    Ok(map! { files::shown(&path) => Map(sections.collect()) })
}

/// An argument as the file would hold it, or `None` for one that takes the option away. Each further
/// line of a value is indented when it is saved, so none can become an option.
fn written(key: &str, value: &Value) -> Result<Option<Value>> {
    if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        return Err(format!("{} is not a valid option of a repository", quoted(key)).into());
    }
    let items: Vec<_> = each(value).iter().map(text).collect();
    let lines = items.iter().flat_map(|item| split_lines(item)).map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    Ok(match value {
        _ if lines.is_empty() => None,
        _ if key == COMMENTS => {
            Some(lines.iter().map(|it| it.trim_start_matches('#').trim_start()).collect())
        }
        Value::Bool(is_true) => Some(if *is_true { "1" } else { "0" }.into()),
        _ => Some(lines.join("\n").into()),
    })
}

/// The section as the request would have it, if that is not as it is.
fn changed(request: &Request<'_>, old: &Map) -> Result<Option<Map>> {
    let links = LINKS.iter().filter(|link| request.given.flag(link)).count();
    if links > 1 {
        return Err("One and only one of baseurl, mirrorlist, metalink can be used".into());
    }
    let (mut new, mut is_changed) = (old.clone(), false);
    for (key, value) in request.given.0.iter().filter(|(key, _)| key.as_str() != Some("basedir")) {
        let key = text(key).to_ascii_lowercase();
        let (before, after) = (old.get(&key), written(&key, value)?);
        is_changed |= match (value, before) {
            (Value::Bool(is_true), Some(before)) => is_on(before) != *is_true,
            (Value::Bool(true), None) if key == "enabled" => false,
            _ => before != after.as_ref(),
        };
        match after {
            Some(after) => new.insert(key, after),
            None => drop(new.remove(&key)),
        }
    }
    for link in LINKS.iter().filter(|link| links == 1 && !request.given.flag(link)) {
        new.remove(link);
    }
    if is_changed && new.get("name").is_none() {
        return Err("A repository needs a name".into());
    } else if is_changed && LINKS.iter().all(|link| new.get(link).is_none()) {
        return Err("A repository needs one of baseurl, mirrorlist, metalink".into());
    }
    Ok((is_changed || old.is_empty()).then_some(new))
}

/// The options that differ, in the shape of a state's changes.
pub(super) fn differences(old: &Map, new: &Map) -> Map {
    let mut changes = Map::new();
    for key in new.iter().chain(old.iter()).map(|(key, _)| text(key)) {
        let (old, new) = (old.get(&key).cloned(), new.get(&key).cloned());
        if old != new {
            changes.insert(key, change(old, new));
        }
    }
    changes
}

fn list(request: &Request<'_>) -> Result<Map> {
    let mut all = Map::new();
    for RepoFile { path, sections, .. } in RepoFile::read_all(&folders(request)?)? {
        for (id, mut options) in sections {
            options.insert("file", files::shown(&path));
            all.insert(id, options);
        }
    }
    Ok(all)
}

fn get(request: &Request<'_>) -> Result<Option<Value>> {
    Ok(find(request)?.and_then(|file| Some(file.section(request.name)?.clone().into())))
}

fn keep(request: &Request<'_>) -> Result<Option<Map>> {
    let id = request.name;
    check_id(id)?;
    if id.contains(char::is_whitespace) {
        return Err("The name of a repository of dnf cannot have a space".into());
    } else if id.starts_with("copr:") && find(request)?.is_none() {
        return Err(Error::unsupported("Adding a COPR is not supported by Skosh".into()));
    }
    let mut file = match find(request)? {
        Some(file) => file,
        None => {
            let folders = folders(request)?;
            let folder = folders.iter().find(|folder| Path::new(folder).is_dir());
            let folder =
                folder.ok_or_else(|| format!("None of these exists: {}", folders.join(", ")))?;
            RepoFile::read(format!("{folder}/{id}.repo").as_ref())?
        }
    };
    let old = file.section(id).cloned();
    let Some(new) = changed(request, old.as_ref().unwrap_or(&Map::new()))? else {
        return Ok(None);
    };
    let changes = old.map_or_else(|| request.added(), |old| differences(&old, &new));
    match file.sections.iter_mut().find(|(other, _)| other == id) {
        Some((_, options)) => *options = new,
        None => file.sections.push((id.into(), new)),
    }
    if !request.is_test {
        file.save("")?;
    }
    Ok(Some(changes))
}

fn remove(request: &Request<'_>) -> Result<Option<Value>> {
    let Some(mut file) = find(request)? else { return Ok(None) };
    let (id, path) = (request.name, files::shown(&file.path));
    file.sections.retain(|(other, _)| other != id);
    let report = if file.sections.is_empty() {
        if !request.is_test {
            files::remove(&file.path)?;
        }
        format!("File {path} containing repo {id} has been removed")
    } else {
        if !request.is_test {
            file.save("\n")?;
        }
        format!("Repo {id} has been removed from {path}")
    };
    Ok(Some(report.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_becomes_an_option_or_a_section() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shop.repo");
        std::fs::write(&path, "\u{feff}[shop]\r\ngpgcheck = 1").unwrap();
        let (mut file, lines) = (RepoFile::read(&path).unwrap(), "a\rgpgcheck=0\n\n[other]".into());
        for key in ["name", COMMENTS] {
            file.sections[0].1.insert(key, written(key, &lines).unwrap());
        }
        file.save("").unwrap();
        let expected =
            "[shop]\ngpgcheck=1\nname=a\n gpgcheck=0\n [other]\n# a\n# gpgcheck=0\n# [other]\n\n";
        assert_eq!(std::fs::read_to_string(&path).unwrap(), expected);
        assert_eq!(RepoFile::read(&path).unwrap().sections, file.sections);
    }

    #[test]
    fn a_bad_key_or_id_is_refused() {
        assert!(["", "a=b", "a\nb", "[a]"].iter().all(|key| written(key, &1.into()).is_err()));
        assert!(["", "../a", "-a", "a]", "a\nb"].iter().all(|id| check_id(id).is_err()));
    }
}
