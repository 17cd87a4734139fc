//! `file.tidied` and `file.pruned`, which remove what is old, large or empty.

use skosh_data::{
    regex::{Flags, Regex},
    units,
    value::Value,
};
use skosh_os::{
    files as os,
    folder::{Folder, Kind, Status},
    machine,
};

use super::named_path;
use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    modules::file::empty_folders::{self, Pruning},
    system::{
        Result,
        files::{At, Entry, Walk, shown},
    },
};

pub(super) fn tidied(state: &mut State<'_>) -> Verdict {
    let (path, name) = (named_path(state)?, state.name);
    if !path.is_dir() {
        return Err(format!("{name} does not exist or is not a directory.").into());
    }
    let mut tidying = Tidying::of(state, Walk::new(&path))?;
    let outcome = tidying.tidy(&Folder::open(&path).at(&path)?, 0);
    let (removed, count) = (std::mem::take(&mut tidying.removed), tidying.count);
    if count > 0 {
        state.change("removed", removed);
    }
    outcome?;
    Ok(match count {
        0 => Done(format!("Nothing to remove from directory {name}")),
        _ if state.test => Would(format!("{name} is set for tidy")),
        _ => Done(format!("Removed {count} files or directories from directory {name}")),
    })
}

/// The most paths that a result lists.
pub(crate) const MAX_LISTED: usize = 10_000;

struct Tidying<'a> {
    state: &'a State<'a>,
    walk: Walk,
    matches: Vec<Regex>,
    exclude: Vec<Regex>,
    /// The least age in days and the least size, of those that play a part.
    age: Option<i64>,
    size: Option<u64>,
    /// The index of the time that counts, among those of [`os::times`].
    time: usize,
    removed: Vec<Value>,
    count: usize,
}

impl<'a> Tidying<'a> {
    fn of(state: &'a State<'a>, walk: Walk) -> Result<Self> {
        for name in ["matches", "age", "size"] {
            state.refuse_empty(name)?;
        }
        let patterns = |name| {
            let mut all = Vec::new();
            for pattern in state.texts(name) {
                all.push(Regex::new(&pattern, Flags::NONE)?);
            }
            Result::Ok(all)
        };
        let only = word(state, "age_size_only", &["age", "size"])?;
        word(state, "age_size_logical_operator", &["or", "and"])?;
        let size = state.text("size").as_deref().map(size).transpose()?;
        Ok(Self {
            state,
            walk,
            matches: patterns("matches")?,
            exclude: patterns("exclude")?,
            age: state.count("age")?.filter(|age| *age > 0 && only != Some(1)).map(i64::from),
            size: size.filter(|size| *size > 0 && only != Some(0)),
            time: word(state, "time_comparison", &["atime", "mtime", "ctime"])?.unwrap_or(0),
            removed: Vec::new(),
            count: 0,
        })
    }

    /// A folder is judged before it is entered, since tidying it changes its times.
    fn tidy(&mut self, folder: &Folder, depth: usize) -> Result<()> {
        for (name, status) in self.walk.list(folder, depth)? {
            self.state.job.check_running()?;
            let entry = Entry::new(folder, &name);
            let (path, is_due) = (entry.path(), self.is_due(entry, &status)?);
            if status.kind == Kind::Folder {
                self.tidy(&entry.enter()?, depth + 1)?;
            } else if status.kind == Kind::Link && self.state.flag("followlinks") && path.is_dir() {
                self.tidy(&Folder::open(&path).at(&path)?, depth + 1)?;
            }
            if is_due && (self.state.test || entry.remove()?) {
                self.count += 1;
                self.removed.extend((self.count <= MAX_LISTED).then(|| shown(&path).into()));
            }
        }
        Ok(())
    }

    fn is_due(&self, entry: Entry<'_>, status: &Status) -> Result<bool> {
        let (state, path) = (self.state, entry.path());
        let (may_go, size) = match status.kind {
            Kind::Folder => (state.flag("rmdirs"), 0),
            Kind::Link => (state.allows("rmlinks"), 0),
            _ => (true, status.size),
        };
        let Ok(about) = path.symlink_metadata() else { return Ok(false) };
        let day = |seconds: i64| seconds.saturating_add(machine::utc_offset()).div_euclid(86_400);
        let today = day((skosh_host::clock::wall().0 / 1_000_000) as i64);
        let age = (today - day(os::times(&about)[self.time] as i64)).abs();
        let needs_both = word(state, "age_size_logical_operator", &["or", "and"])? == Some(1);
        let is_over = match (self.age.map(|it| age >= it), self.size.map(|it| size >= it)) {
            (Some(is_old), Some(is_large)) if needs_both => is_old && is_large,
            (Some(is_old), Some(is_large)) => is_old || is_large,
            (is_old, is_large) => is_old.or(is_large).unwrap_or(true),
        };
        let name = shown(if state.flag("full_path_match") { &path } else { entry.name.as_ref() });
        let is_matched = !state.has("matches") || any_matches(&self.matches, &name)?;
        Ok(may_go && is_over && is_matched && !any_matches(&self.exclude, &name)?)
    }
}

fn any_matches(patterns: &[Regex], name: &str) -> Result<bool> {
    for pattern in patterns {
        if pattern.match_start(name)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Which of the words an argument is, if it is given. A slip here could remove the wrong files.
fn word(state: &State<'_>, name: &str, words: &[&str]) -> Result<Option<usize>> {
    let Some(given) = state.text(name).filter(|_| state.flag(name)) else { return Ok(None) };
    let index = words.iter().position(|word| word.eq_ignore_ascii_case(&given));
    let wrong = || format!("The argument '{name}' must be one of {}", words.join(", "));
    Ok(Some(index.ok_or_else(wrong)?))
}

/// Salt takes `kB` and `MB` for powers of 1000 here, and `k` and `KiB` for powers of 1024.
fn size(text: &str) -> Result<u64> {
    let bytes = units::parse_size(text).map_err(|error| error.to_string())?;
    let lower = text.trim().to_ascii_lowercase();
    let power = ["kb", "mb", "gb", "tb"].iter().position(|unit| lower.ends_with(unit));
    let steps = power.map_or(0, |power| power + 1);
    Ok((0..steps).fold(bytes, |bytes, _| bytes.saturating_mul(125) / 128))
}

pub(super) fn pruned(state: &mut State<'_>) -> Verdict {
    let (path, name) = (named_path(state)?, state.name);
    let (ignores_errors, days) = (state.flag("ignore_errors"), state.count("older_than")?);
    if !path.is_dir() {
        return Ok(Done(format!("Directory {name} is not present")));
    } else if state.test {
        state.change("deleted", name);
        return Ok(Would(format!("Directory {name} is set for removal")));
    }
    let recurses = ignores_errors || state.flag("recurse");
    let Pruning { deleted, errors, has_succeeded, .. } =
        empty_folders::remove(&path, recurses, days)?;
    if !has_succeeded && (!ignores_errors || deleted.is_empty()) {
        state.change("deleted", deleted);
        state.change("errors", errors);
        return Err(format!("Failed to remove directory {name}").into());
    } else if !recurses {
        state.change("deleted", name);
        return Ok(Done(format!("Removed directory {name}")));
    } else if deleted.is_empty() {
        return Ok(Done(String::new()));
    }
    let mut names: Vec<String> = deleted.iter().map(text).collect();
    names.sort_unstable();
    state.change("deleted", Value::from_iter(names));
    Ok(Done(format!("Recursively removed empty directories under {name}")))
}
