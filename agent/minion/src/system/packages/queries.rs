//! Questions about packages, for dpkg and for rpm.

use skosh_data::{
    calendar::{Civil, WallTime},
    value::{Map, Value},
};

use super::{Kind, Manager, Options, zypper};
use crate::{
    job::{JobContext, plain_word},
    system::{Result, files},
};

/// A field's name in Salt, `=`, and its place in the tool's format. The package's name is first.
const DPKG_FIELDS: &str = "name=${Package} status=${db:Status-Status} revision=${binary:Revision} \
    architecture=${Architecture} packager=${Maintainer} source=${source:Package} version=${Version} \
    group=${Section} size=${Size} vendor=${Origin} url=${Homepage} \
    install_date=${db-fsys:Last-Modified} description=${Description}\n";
const RPM_FIELDS: &str = "name=%{NAME} version=%{VERSION} vendor=%{VENDOR} release=%{RELEASE} \
    epoch=%|EPOCH?{%{EPOCH}}| build_date=%{BUILDTIME} build_date_time_t=%{BUILDTIME} \
    install_date=%{INSTALLTIME} install_date_time_t=%{INSTALLTIME} build_host=%{BUILDHOST} \
    group=%{GROUP} source=%{SOURCERPM} size=%{LONGSIZE} arch=%{ARCH} license=%{LICENSE} \
    relocations=%|PREFIXES?{[%{PREFIXES}~]}:{(not~relocatable)}| \
    signature=%|DSAHEADER?{%{DSAHEADER:pgpsig}}:{%{RSAHEADER:pgpsig}}| \
    packager=%|PACKAGER?{%{PACKAGER}}| url=%|URL?{%{URL}}| summary=%{SUMMARY} description=%{DESCRIPTION}";
/// These are ASCII's separators, which no field holds.
const FIELD_END: char = '\x1f';
const RECORD_END: char = '\x1e';

/// Whether the tool is dpkg, as opposed to rpm.
fn is_dpkg(job: &JobContext, manager: &dyn Manager) -> Result<bool> {
    match manager.kind() {
        Kind::Apt => Ok(true),
        Kind::Dnf | Kind::Zypper => Ok(false),
        _ => Err(manager.lacks(&job.fun)),
    }
}

fn with_names<'a>(words: &[&'a str], names: &'a [String]) -> Result<Vec<&'a str>> {
    let names = names.iter().map(|name| Ok(plain_word("package name", name)?));
    words.iter().map(|word| Ok(*word)).chain(names).collect()
}

/// The package that has a file, or nothing.
pub(crate) fn owner(job: &JobContext, manager: &dyn Manager, path: &str) -> Result<String> {
    let query: &[&str] = if is_dpkg(job, manager)? {
        &["dpkg", "-S"]
    } else {
        &["rpm", "-qf", "--queryformat", "%{NAME}\n"]
    };
    let printed = job.try_tool(&[query, &[plain_word("path", path)?]].concat())?;
    let mut lines =
        printed.stdout.lines().filter(|line| printed.code == 0 && !line.contains("diversion "));
    Ok(lines.next().and_then(|line| line.split(':').next()).unwrap_or_default().into())
}

/// The paths that these packages have installed, or that all have.
pub(crate) fn paths(
    job: &JobContext,
    manager: &dyn Manager,
    names: &[String],
) -> Result<Vec<String>> {
    if !is_dpkg(job, manager)? {
        let listing =
            job.tool(&with_names(&["rpm", if names.is_empty() { "-qla" } else { "-ql" }], names)?)?;
        return Ok(listing.lines().map(Into::into).collect());
    }
    let listing = job.tool(&with_names(
        &["dpkg-query", "-Wf", "${db:Status-Status} ${binary:Package}\n"],
        names,
    )?)?;
    let installed: Vec<_> =
        listing.lines().filter_map(|line| line.strip_prefix("installed ")).collect();
    if installed.is_empty() {
        return Ok(Vec::new());
    }
    let listing = job.tool(&[&["dpkg", "-L"], &installed[..]].concat())?;
    Ok(distinct(listing.lines().filter(|line| !line.is_empty())))
}

fn distinct<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines: Vec<String> = lines.map(Into::into).collect();
    lines.sort_unstable();
    lines.dedup();
    lines
}

/// The fields of these installed packages, or of all, by their names. With `fails_hard` a name that
/// dpkg does not know is an error.
pub(crate) fn details(
    job: &JobContext,
    manager: &dyn Manager,
    names: &[String],
    fails_hard: bool,
) -> Result<Map> {
    let is_dpkg = is_dpkg(job, manager)?;
    let fields = if is_dpkg { DPKG_FIELDS } else { RPM_FIELDS };
    let (keys, places): (Vec<_>, Vec<_>) =
        fields.split(' ').filter_map(|it| it.split_once('=')).unzip();
    let format = format!("{RECORD_END}{}{FIELD_END}", places.join("\x1f").replace('~', " "));
    let query: &[&str] = match is_dpkg {
        true => &["dpkg-query", "-Wf", &format],
        false => &["rpm", if names.is_empty() { "-qa" } else { "-q" }, "--queryformat", &format],
    };
    let printed = job.try_tool(&with_names(query, names)?)?;
    let listing =
        if is_dpkg && fails_hard { printed.success("dpkg-query")? } else { printed.stdout };
    let mut packages = Map::new();
    for record in listing.split(RECORD_END).skip(1) {
        let filled = keys.iter().zip(record.split(FIELD_END)).filter(|(_, text)| !text.is_empty());
        let mut package =
            Map(filled.map(|(key, text)| ((*key).into(), typed(key, text))).collect());
        let name = record.split(FIELD_END).next().unwrap_or_default();
        if !is_dpkg {
            package.remove("name");
        } else if let Some(licences) = licences(name) {
            package.insert("license", licences);
        }
        if package.remove("status").is_none_or(|it| it == "installed".into())
            && name != "gpg-pubkey"
        {
            packages.insert(name, package);
        }
    }
    Ok(packages)
}

fn typed(key: &str, text: &str) -> Value {
    match text.parse::<u32>() {
        Ok(seconds) if key.ends_with("_time_t") => seconds.into(),
        Ok(seconds) if key.ends_with("_date") => {
            let Civil { year, month, day, hour, minute, second, .. } =
                WallTime(u64::from(seconds) * 1_000_000).utc();
            format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z").into()
        }
        _ => text.trim_matches(' ').into(),
    }
}

fn licences(name: &str) -> Option<String> {
    let bytes = files::read(format!("/usr/share/doc/{name}/copyright").as_ref()).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let names =
        distinct(text.lines().filter_map(|line| line.strip_prefix("License:")).map(str::trim));
    (!names.is_empty()).then(|| names.join(", "))
}

/// The one package of zypper that provides a capability, if no package has that name itself.
pub(crate) fn provider(
    job: &JobContext,
    capability: &str,
    options: &Options,
) -> Result<Option<String>> {
    let query = ["search", "--provides", "--match-exact", "--type=package", capability];
    let rows = zypper::rows(job, &query, options)?;
    let names = distinct(rows.iter().filter_map(|row| row.get(1)).map(String::as_str));
    Ok(if let [only] = &names[..] { Some(only.clone()) } else { None })
}
