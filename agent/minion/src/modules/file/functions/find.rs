//! `file.find`.

use std::{cmp::Ordering, fs::Metadata, path::Path};

use skosh_data::{
    regex::{self, Flags, Regex},
    units,
    value::Value,
};
use skosh_os::{files as os, folder::Folder};

use super::path;
use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{integer, invalid},
        ok,
    },
    modules::file::paths,
    system::{
        Error,
        files::{self, At, Walk, hash, shown},
    },
};

/// Salt's letter for each type, at the number that the type has in the top bits of a mode.
const TYPES: &[u8; 16] = b"?pc?d?b?f?l?s???";

pub(super) fn find(job: &JobContext) -> FunctionResult {
    let depth = |name| match job.arguments.get(name) {
        Value::Nil => Ok(None),
        given => integer(given)
            .and_then(|depth| usize::try_from(depth).ok())
            .map(Some)
            .ok_or_else(|| invalid(name, "must be a whole number, 0 or more")),
    };
    let (least, most) = (depth("mindepth")?.unwrap_or(0), depth("maxdepth")?.unwrap_or(usize::MAX));
    let search = Search::of(job)?;
    let (mut found, mut results) = (Vec::new(), Vec::<Value>::new());
    for root in paths::glob(&path(job)?)? {
        let top = root.components().count();
        let mut consider = |path: &Path| {
            job.check_running()?;
            if path.components().count() - top >= least && search.matches(path)? {
                found.push(path.to_owned());
            }
            Ok::<_, Error>(())
        };
        consider(&root)?;
        if let Ok(folder) = Folder::open(&root) {
            Walk::new(&root).visit(&folder, most, &mut |entry, _| consider(&entry.path()))?;
        }
    }
    // What a folder holds is described and removed before the folder is.
    for path in found.iter().rev() {
        let result = search.act(path)?;
        let index = results.partition_point(|other| order(other, &result).is_gt());
        results.insert(index, result);
    }
    results.reverse();
    ok(results)
}

/// Python's order, for values of one kind.
fn order(one: &Value, other: &Value) -> Ordering {
    match (one, other) {
        (Value::List(one), Value::List(other)) => {
            let mut orders = one.iter().zip(other).map(|(one, other)| order(one, other));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        }
        _ => (one.as_int(), one.as_str()).cmp(&(other.as_int(), other.as_str())),
    }
}

type Test = Box<dyn Fn(&Metadata) -> bool>;

struct Search<'a> {
    job: &'a JobContext,
    names: Vec<Regex>,
    tests: Vec<Test>,
    contents: Option<Regex<[u8]>>,
    deletes: bool,
}

impl<'a> Search<'a> {
    fn of(job: &'a JobContext) -> Result<Self, Failure> {
        let (given, mut names, mut tests) = (&job.arguments, Vec::new(), Vec::<Test>::new());
        let kinds = [("name", false), ("iname", true), ("regex", false), ("iregex", true)];
        for (name, ignores_case) in kinds {
            let Some(mut pattern) = given.text(name) else { continue };
            if name.ends_with("name") {
                pattern = from_glob(&pattern);
            }
            let flags = Flags::IGNORECASE.when(ignores_case);
            names.push(Regex::new(&pattern, flags).map_err(Error::from)?);
        }
        let has_word = given.rest.iter().any(|word| word.as_str() == Some("delete"));
        let deleted = given.text("delete").or_else(|| has_word.then(|| "f".into()));
        let deletes = deleted.is_some();
        for letters in [given.text("type"), deleted.filter(|it| it != "a")].into_iter().flatten() {
            if !letters.chars().all(|letter| "bcdflps, ".contains(letter)) {
                return Err(format!("invalid file type \"{letters}\"").into());
            }
            tests.push(Box::new(move |about| letters.contains(type_letter(about))));
        }
        let (users, groups) = (ids(job, "owner", os::user_id)?, ids(job, "group", os::group_id)?);
        tests.push(Box::new(move |about| {
            let (uid, gid) = os::owner(about);
            (users.is_empty() || users.contains(&uid))
                && (groups.is_empty() || groups.contains(&gid))
        }));
        tests.extend(given.text("size").as_deref().map(size_test).transpose()?);
        tests.extend(given.text("mtime").as_deref().map(age_test).transpose()?);
        let contents = given.text("grep").map(|it| Regex::for_bytes(&it, Flags::NONE)).transpose();
        Ok(Self { job, names, tests, contents: contents.map_err(Error::from)?, deletes })
    }

    fn matches(&self, path: &Path) -> Result<bool, Error> {
        let name = shown(path.file_name().unwrap_or_default().as_ref());
        for pattern in &self.names {
            if pattern.match_start(&name)?.is_none() {
                return Ok(false);
            }
        }
        let Ok(about) = examine(path) else { return Ok(false) };
        Ok(self.tests.iter().all(|test| test(&about))
            && match &self.contents {
                Some(pattern) => about.is_file() && pattern.search(&files::read(path)?)?.is_some(),
                None => true,
            })
    }

    fn act(&self, path: &Path) -> Result<Value, Failure> {
        let (about, mut printed) = (examine(path).at(path)?, Vec::<Value>::new());
        let (uid, gid) = os::owner(&about);
        for field in words(self.job, "print") {
            printed.push(match &*field {
                "path" => shown(path).into(),
                "name" => shown(path.file_name().unwrap_or_default().as_ref()).into(),
                "size" => (about.len() as i64).into(),
                "type" => type_letter(&about).to_string().into(),
                "mode" => (os::mode(&about) & 0o777).into(),
                "mtime" => (os::times(&about)[1] as i64).into(),
                "user" => os::user_name(uid).into(),
                "group" => os::group_name(gid).into(),
                "md5" if about.is_file() => {
                    hex::encode(hash::of_file(self.job, path, "md5")?).into()
                }
                "md5" => "".into(),
                _ => return Err(invalid("print", &format!("has no field '{field}'"))),
            });
        }
        if self.deletes && !self.job.arguments.flag("test")? {
            files::remove(path)?;
        }
        Ok(match printed.len() {
            0 => shown(path).into(),
            1 => printed.remove(0),
            _ => printed.into(),
        })
    }
}

/// As in Salt, a link is judged by what it leads to, unless it dangles.
fn examine(path: &Path) -> std::io::Result<Metadata> {
    path.metadata().or_else(|_| path.symlink_metadata())
}

fn type_letter(about: &Metadata) -> char {
    TYPES[os::whole_mode(about) as usize >> 12 & 0xf].into()
}

/// Salt's `?` stands for one character or none.
fn from_glob(glob: &str) -> String {
    let mut pattern = regex::escape(glob) + "$";
    for (escaped, meant) in
        [(r"\*", ".*"), (r"\?", ".?"), (r"\[!", "[^"), (r"\[", "["), (r"\]", "]"), (r"\-", "-")]
    {
        pattern = pattern.replace(escaped, meant);
    }
    pattern
}

fn words(job: &JobContext, name: &str) -> Vec<String> {
    job.arguments.list(name).join(" ").split_whitespace().map(String::from).collect()
}

fn ids(
    job: &JobContext,
    name: &str,
    look_up: fn(&str) -> Option<u32>,
) -> Result<Vec<u32>, Failure> {
    let mut ids = Vec::new();
    for word in words(job, name) {
        let id = word.parse().ok().or_else(|| look_up(&word));
        ids.push(id.ok_or_else(|| format!("no such {name} \"{word}\""))?);
    }
    Ok(ids)
}

/// `+1m` is that size or more, `-1m` that size or less, and `1m` anything from it to the next unit.
fn size_test(given: &str) -> Result<Test, Failure> {
    let parse = |size: &str| units::parse_size(size).map_err(|error| error.to_string());
    let amount = given.trim_start_matches(['+', '-']);
    let unit = amount.trim_start_matches(|letter: char| !letter.is_alphabetic());
    let (size, unit) = (parse(amount)?, parse(&format!("1{unit}"))?);
    let sizes = match given.as_bytes() {
        [b'-', ..] => 0..=size,
        [b'+', ..] => size..=u64::MAX,
        _ => size..=size.saturating_add(unit - 1),
    };
    Ok(Box::new(move |about| sizes.contains(&about.len())))
}

/// `-2h` is within that time, and `2h` or `+2h` is before it. A bare number is of seconds.
fn age_test(given: &str) -> Result<Test, Failure> {
    let span = units::parse_duration(given.trim_start_matches(['+', '-']));
    let span = span.map_err(|error| error.to_string())?.as_millis() as f64 / 1e3;
    let (cutoff, is_within) =
        (skosh_host::clock::wall().0 as f64 / 1e6 - span, given.starts_with('-'));
    Ok(Box::new(move |about| (os::times(about)[1] > cutoff) == is_within))
}
