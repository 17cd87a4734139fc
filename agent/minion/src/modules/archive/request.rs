//! The arguments of `archive.extracted`, read and checked.

use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

use skosh_data::{output::is_truthy, value::Value};

use super::{
    error::Error,
    options::{Format, Options},
};
use crate::{
    apply::{State, StateError},
    job::arguments::integer,
    system::files::{self, Attributes},
};

type Result<T> = std::result::Result<T, StateError>;

/// How many names `trim_output: True` keeps.
const USUAL_TRIM: usize = 100;

pub(super) struct Request {
    /// The destination.
    pub root: PathBuf,
    /// Its name with a separator at the end, as results show it.
    pub folder: String,
    pub owner: Attributes,
    /// The path below the destination whose owner is kept, in place of all that the archive holds.
    pub enforce_ownership_on: Option<PathBuf>,
    pub trim_output: Option<usize>,
}

impl Request {
    pub(super) fn new(state: &State<'_>) -> Result<Self> {
        if state.flag("skip_files_list_verify") && state.flag("skip_verify") {
            let both = r#""skip_files_list_verify" and "skip_verify""#;
            return Err(format!("Only one of {both} can be set to True").into());
        }
        let root = files::absolute(state.name)
            .map_err(|_| format!("{} is not an absolute path", state.name))?;
        let name = files::shown(&root).trim_end_matches(MAIN_SEPARATOR).to_owned();
        if root.exists() && !root.is_dir() {
            return Err(format!("{name} exists and is not a directory").into());
        }
        let folder = format!("{name}{MAIN_SEPARATOR}");
        absolute(state, "if_missing")?;
        let below_root = |path: PathBuf| {
            let below = path.strip_prefix(&root).ok();
            let is_plain = |below: &&Path| !below.components().any(|it| it == Component::ParentDir);
            let outside = || format!("Value for 'enforce_ownership_on' must be within {folder}");
            below.filter(is_plain).map(PathBuf::from).ok_or_else(outside)
        };
        let enforce_ownership_on =
            absolute(state, "enforce_ownership_on")?.map(below_root).transpose()?;
        let trim_output = trim_output(state.get("trim_output"))?;
        Ok(Self { root, folder, owner: Attributes::default(), enforce_ownership_on, trim_output })
    }
}

/// The owner to enforce. As in Salt, it must exist even in a dry run.
pub(super) fn owner(state: &State<'_>) -> Result<Attributes> {
    let [user, group] = ["user", "group"].map(|key| state.get(key));
    let [user, group] = [user, group].map(|it| if is_truthy(it) { it } else { &Value::Nil });
    Ok(Attributes::new(user, group, false)?)
}

fn absolute(state: &State<'_>, key: &str) -> Result<Option<PathBuf>> {
    let not_absolute = |_| format!("Value for '{key}' is not an absolute path").into();
    state.text(key).map(|path| files::absolute(&path).map_err(not_absolute)).transpose()
}

fn trim_output(given: &Value) -> Result<Option<usize>> {
    match given {
        _ if !is_truthy(given) => Ok(None),
        Value::Bool(_) => Ok(Some(USUAL_TRIM)),
        _ => match integer(given).and_then(|count| count.try_into().ok()) {
            None => Err("Invalid value for trim_output, must be True/False or an integer".into()),
            count => Ok(count),
        },
    }
}

/// How to unpack the archive whose file has this name.
pub(super) fn options(state: &State<'_>, file_name: &str) -> Result<Options> {
    let line = state.text("options");
    let password = state.text("password").filter(|password| !password.is_empty());
    if format(state, file_name)? == Format::Tar {
        return match password {
            Some(_) => Err("The 'password' argument is only supported for zip archives".into()),
            None => Ok(Options::for_tar(line.as_deref(), file_name)?),
        };
    }
    let line = match (line.filter(|line| !line.is_empty()), state.choice("use_cmd_unzip")) {
        (Some(_), Some(false)) => {
            return Err(
                "'use_cmd_unzip' cannot be set to False if CLI options are being specified \
                (via the 'options' argument). Either remove 'use_cmd_unzip', or set it to True."
                    .into(),
            );
        }
        (None, Some(true)) => Some(String::new()),
        (line, _) => line,
    };
    let mut options = Options::for_zip(line.as_deref(), state.allows("extract_perms"))?;
    options.password = options.password.or(password);
    Ok(options)
}

fn format(state: &State<'_>, file_name: &str) -> Result<Format> {
    let file_name = file_name.to_ascii_lowercase();
    let guess = match file_name.rsplit_once('.').map(|(_, ending)| ending) {
        Some(ending @ ("zip" | "rar")) => Some(ending),
        Some("tgz" | "tbz" | "tbz2" | "txz" | "tlz") => Some("tar"),
        _ => file_name.contains(".tar").then_some("tar"),
    };
    let given = state.text("archive_format").filter(|format| !format.is_empty());
    match given.map(|format| format.to_ascii_lowercase()).as_deref().or(guess) {
        Some("tar") => Ok(Format::Tar),
        Some("zip") => Ok(Format::Zip),
        Some("rar") => Err(Error::Unsupported("The archive_format 'rar'".into()).into()),
        Some(other) => Err(format!(
            "Invalid archive_format '{other}'. Either set it to a supported value (tar, zip) or \
             remove this argument and the archive format will be guessed based on file extension."
        )
        .into()),
        None => Err("Could not guess archive_format from the value of the 'source' argument. \
            Please set this archive_format to one of the following: tar, zip"
            .into()),
    }
}
