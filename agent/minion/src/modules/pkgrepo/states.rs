//! `pkgrepo.managed`, for apt.

use std::path::Path;

use skosh_data::value::{Map, Value};

use super::{
    key,
    source::Source,
    source_files::{Entry, MAIN_FILE, SourceFiles},
};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::{
        Error, files, packages,
        packages::{Options, change},
    },
};

pub(super) const BODIES: StateBodies = &[("pkgrepo.managed", managed)];

/// The source in the state's name, with what the other arguments change in it.
fn wanted(state: &State<'_>, named: &Source) -> Result<Source, Error> {
    if state.has("enabled") && state.has("disabled") {
        return Err("Only one of enabled/disabled is allowed".into());
    }
    let list = |name| -> Vec<String> {
        let joined = state.texts(name).join(",");
        joined.split([',', ' ']).filter(|item| !item.is_empty()).map(Into::into).collect()
    };
    let mut source = named.clone();
    source.is_disabled = state.choice("disabled").unwrap_or(state.choice("enabled") == Some(false));
    source.dist = state.text("dist").unwrap_or(source.dist);
    if state.has("comps") {
        source.comps = list("comps");
    }
    if state.has("comments") {
        source.comment = state.texts("comments").join(" ").trim().into();
    }
    source.set_option("arch", &list("architectures").join(","));
    source.set_option("signed-by", &state.texts("signedby").join(","));
    source.set_option("trusted", if state.flag("trusted") { "yes" } else { "" });
    if source.to_string().contains(['\n', '\r']) {
        return Err("A repository must be one line".into());
    }
    Ok(source)
}

/// The fields that differ, as Salt names them.
fn changes(old: &Entry, new: &Source) -> Map {
    let fields = |source: &Source, line: &str| {
        let Source { comps, is_disabled, dist, uri, .. } = source;
        let architectures = source.option("arch").into_iter().flat_map(|list| list.split(','));
        [
            ("comps", Value::from_iter(comps.iter().map(String::as_str))),
            ("disabled", (*is_disabled).into()),
            ("dist", dist.as_str().into()),
            ("suites", Value::from_iter([dist.as_str()])),
            ("uri", uri.as_str().into()),
            ("uris", Value::from_iter([uri.as_str()])),
            ("line", line.into()),
            ("architectures", architectures.collect()),
            ("signedby", source.option("signed-by").unwrap_or_default().into()),
        ]
    };
    let pairs = fields(&old.source, &old.text).into_iter().zip(fields(new, &new.to_string()));
    let differing = pairs.filter(|(old, new)| old != new);
    Map(differing.map(|((key, old), (_, new))| (key.into(), change(old, new))).collect())
}

fn managed(state: &mut State<'_>) -> Verdict {
    let name = state.name;
    let named = Source::parse(name).ok_or_else(|| {
        Error::unsupported(format!(
            "The repository '{name}' is not supported by Skosh: write a line of apt's sources.list"
        ))
    })?;
    let mut source = wanted(state, &named)?;
    if !files::has_program("apt-get") {
        return Err(Error::unsupported(
            "pkgrepo.managed is not supported by Skosh without apt".into(),
        )
        .into());
    }
    let path = files::absolute(&state.text("file").unwrap_or_else(|| MAIN_FILE.into()))?;
    let mut sources = SourceFiles::read(&path)?;
    let names = [source.clone(), named];
    let is_entry = |other: &Source| names.iter().any(|name| other.is_entry_for(name));
    let old = sources.find(&is_entry);
    let is_listed = old.as_ref().is_some_and(|old| {
        old.source.means_the_same(&source)
            && (!state.has("comments") || old.source.comment.trim() == source.comment)
            && !(state.flag("clean_file") && sources.has_others(&path, old))
    });
    let key_path = key::path(state, &source)?;
    if is_listed && key_path.as_deref().is_none_or(Path::exists) {
        return Ok(Done(format!("Package repo '{name}' already configured")));
    }

    if !is_listed {
        if state.flag("clean_file") {
            sources.clear(&path)?;
        }
        let replaced = sources.find(&is_entry);
        if let Some(replaced) = replaced.as_ref().filter(|_| !state.has("comments")) {
            source.comment.clone_from(&replaced.source.comment);
        }
        // Without `file`, a source stays in the file that has it.
        let home = replaced.as_ref().filter(|_| !state.has("file")).map_or(&path, |it| &it.path);
        sources.set(replaced.as_ref(), source.clone(), home)?;
    }
    if state.test {
        // Salt's dry run tells of the new line without its comment.
        source.comment.clear();
    }
    let changes = match old.filter(|_| !is_listed) {
        Some(old) => changes(&old, &source),
        None => Map(vec![("repo".into(), name.into())]),
    };
    if state.test {
        state.changes = changes;
        return Ok(Would(format!(
            "Package repo '{name}' would be configured. This may cause pkg states to behave \
             differently than stated if this action is repeated without test=True, due to the \
             differences in the configured repositories."
        )));
    }

    let failed = |problem| format!("Failed to configure repo '{name}': {problem}");
    key_path.iter().try_for_each(|path| key::fetch(state, path)).map_err(failed)?;
    sources.save(&path).map_err(failed)?;
    state.changes = changes;
    if state.choice("refresh_db").unwrap_or(state.allows("refresh")) {
        packages::manager()?.refresh(state.job, &Options::default()).map_err(failed)?;
        state.run.is_refreshed.set(true);
    }
    Ok(Done(format!("Configured package repo '{name}'")))
}
