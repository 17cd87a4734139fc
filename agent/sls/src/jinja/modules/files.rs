//! The functions that read the file server, or take a path apart.

use std::collections::BTreeSet;

use super::{Context, Function, ask_machine};
use crate::{
    jinja::{
        budget,
        error::{Error, Result, fail},
        filters::join_paths,
        python::{Argument, Arguments, Value, text},
    },
    tree,
};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "cp.list_master" => |context, arguments| list(context, arguments, |listing| listing.files),
        "cp.list_master_dirs" => {
            |context, arguments| list(context, arguments, |listing| listing.folders)
        }
        "cp.get_file_str" => read,
        "slsutil.file_exists" => {
            |context, it| exists(context, it, |all, path| all.files.contains(path))
        }
        "slsutil.dir_exists" => {
            |context, it| exists(context, it, |all, path| all.folders.contains(path))
        }
        "slsutil.path_exists" => |context, arguments| exists(context, arguments, Listing::has),
        "slsutil.findup" => find_upwards,
        "file.basename" => {
            |context, path| Ok(split(context, path.one("path")?.expect_str()?).1.into())
        }
        "file.dirname" => {
            |context, path| Ok(split(context, path.one("path")?.expect_str()?).0.into())
        }
        "file.join" => join,
        "file.normpath" => |context, path| {
            let path = path.one("path")?;
            Ok(Value::from(match context.globals.is_windows() {
                true => {
                    text::normal_path(&path.expect_str()?.replace('\\', "/")).replace('/', "\\")
                }
                false => text::normal_path(path.expect_str()?),
            }))
        },
        _ => return None,
    })
}

/// The paths in one environment.
struct Listing {
    files: BTreeSet<String>,
    folders: BTreeSet<String>,
}

impl Listing {
    fn of(context: &Context, env: &str) -> Result<Self> {
        let paths = context.globals.site.files.list(env).map_err(Error::new)?;
        budget::spend(paths.len())?;
        let above = |path: &String| {
            Vec::from_iter(path.match_indices('/').map(|(at, _)| path[..at].to_owned()))
        };
        let folders = paths.iter().flat_map(above).collect();
        Ok(Self { files: paths.into_iter().filter(|path| !path.ends_with('/')).collect(), folders })
    }

    /// The functions of `slsutil` look in `base` unless they are told otherwise, as in Salt.
    fn for_slsutil(context: &Context, env: &Argument) -> Result<Self> {
        Self::of(context, env.text_or("base")?)
    }

    fn has(&self, path: &str) -> bool {
        self.files.contains(path) || self.folders.contains(path)
    }
}

fn list(
    context: &Context,
    arguments: Arguments,
    part: fn(Listing) -> BTreeSet<String>,
) -> Result<Value> {
    let [env, prefix] = arguments.bind(["saltenv", "prefix"])?;
    let paths = part(Listing::of(context, env.optional_text()?.unwrap_or(context.env))?);
    let prefix = prefix.text_or("")?.trim_matches('/');
    Value::list(paths.into_iter().filter(|path| path.starts_with(prefix)))
}

fn exists(
    context: &Context,
    arguments: Arguments,
    has: fn(&Listing, &str) -> bool,
) -> Result<Value> {
    let [path, env] = arguments.bind(["path", "saltenv"])?;
    Ok(has(&Listing::for_slsutil(context, &env)?, path.text()?).into())
}

fn find_upwards(context: &Context, arguments: Arguments) -> Result<Value> {
    let [start, names, env] = arguments.bind(["startpath", "filenames", "saltenv"])?;
    let listing = Listing::for_slsutil(context, &env)?;
    let start = if start.flag(false)? { text::normal_path(start.text()?) } else { String::new() };
    if !start.is_empty() && !listing.has(&start) {
        return fail!("Starting path not found in the state tree: {start}");
    }
    let names =
        if names.text().is_ok() { vec![names.value()?.clone()] } else { names.value()?.items()? };
    let mut folder = Some(start.as_str());
    while let Some(here) = folder {
        for name in &names {
            let path = join_paths(&[here, name.expect_str()?]);
            if listing.has(&path) {
                return Ok(path.into());
            }
        }
        folder = (!here.is_empty()).then(|| tree::directory_of(here));
    }
    fail!("File pattern(s) not found in path ancestry")
}

/// A file that is missing gives `False`.
fn read(context: &Context, arguments: Arguments) -> Result<Value> {
    let [url, env] = arguments.clone().bind(["path", "saltenv"])?;
    let Some(location) =
        tree::parse_salt_url(url.text()?, env.optional_text()?.unwrap_or(context.env))
    else {
        return ask_machine(context, arguments);
    };
    let text = location
        .and_then(|(env, path)| tree::read_decoded(&*context.globals.site.files, &env, &path));
    Ok(text.map_err(Error::new)?.map_or(false.into(), Value::from))
}

/// The directory and the last name of a path on the minion.
fn split<'a>(context: &Context, path: &'a str) -> (&'a str, &'a str) {
    let is_windows = context.globals.is_windows();
    let is_separator = |c| c == '/' || is_windows && c == '\\';
    let (head, name) = path.split_at(path.rfind(is_separator).map_or(0, |at| at + 1));
    let trimmed = head.trim_end_matches(is_separator);
    let is_root = trimmed.is_empty() || is_windows && trimmed.ends_with(':');
    (if is_root { head } else { trimmed }, name)
}

fn join(context: &Context, arguments: Arguments) -> Result<Value> {
    let is_windows = context.globals.is_windows();
    let separators: &[char] = if is_windows { &['\\', '/'] } else { &['/'] };
    let has_drive = |path: &str| is_windows && path.get(1..2) == Some(":");
    let mut path = String::new();
    for part in arguments.rest()? {
        let part = part.expect_str()?;
        if has_drive(part) {
            path.clear();
        } else if part.starts_with(separators) {
            path.truncate(if has_drive(&path) { 2 } else { 0 });
        } else if !(path.is_empty()
            || path.ends_with(separators)
            || has_drive(&path) && path.len() == 2)
        {
            path.push(separators[0]);
        }
        path.push_str(part);
        budget::check_text(path.len())?;
    }
    Ok(path.into())
}
