//! Runs pip, and reads what it prints.

use std::path::{Path, PathBuf};

use skosh_data::{
    json, map,
    value::{Map, Value},
};

use self::Takes::{Items, Nothing, Text};
use crate::{
    job::{JobContext, arguments::text, context::ToolOutput, plain_word},
    modules::program::{Given, Runner, owned, redacted},
    system::{Result, files, files::Temporary},
};

/// What an option takes. An argument that is a list gives the option once for each item.
enum Takes {
    Nothing,
    Text,
    /// Text has commas between its items.
    Items,
}

/// An argument, and the option of pip that it stands for.
type Options = &'static [(&'static str, &'static str, Takes)];

/// Gives a field of one package by its name.
type Fields<'a> = &'a dyn Fn(&str) -> String;

const GENERAL: Options =
    &[("log", "log", Text), ("proxy", "proxy", Text), ("timeout", "timeout", Text)];
/// Where packages are looked for.
const INDEX: Options = &[
    ("find_links", "find-links", Items),
    ("index_url", "index-url", Text),
    ("extra_index_url", "extra-index-url", Text),
    ("no_index", "no-index", Nothing),
    ("pre_releases", "pre", Nothing),
    ("cert", "cert", Text),
    ("trusted_host", "trusted-host", Text),
    ("no_binary", "no-binary", Text),
];
const INSTALL: Options = &[
    ("target", "target", Text),
    ("download_cache", "cache-dir", Text),
    ("cache_dir", "cache-dir", Text),
    ("no_cache_dir", "no-cache-dir", Nothing),
    ("source", "src", Text),
    ("upgrade", "upgrade", Nothing),
    ("force_reinstall", "force-reinstall", Nothing),
    ("ignore_installed", "ignore-installed", Nothing),
    ("exists_action", "exists-action", Text),
    ("no_deps", "no-deps", Nothing),
    ("global_options", "global-option", Items),
    ("install_options", "install-option", Items),
    ("editable", "editable", Items),
];

pub(in crate::modules) struct Pip<'a> {
    runner: Runner<'a>,
    /// The words that start pip.
    program: Vec<String>,
}

/// The interpreter of a virtual environment, or of another folder that has one.
pub(in crate::modules) fn python_in(folder: &Path) -> Option<PathBuf> {
    let names: &[&str] = match cfg!(windows) {
        true => &["python.exe", r"Scripts\python.exe"],
        false => &["python", "bin/python", "bin/python3"],
    };
    names.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

fn program(bin_env: Option<&str>) -> Result<Vec<String>> {
    let Some(bin_env) = bin_env else {
        let name = ["pip3", "pip"].into_iter().find(|name| files::has_program(name));
        return Ok(owned(
            &[name.ok_or("The program pip is not installed, or is not on the PATH")?],
        ));
    };
    let path = files::absolute(bin_env)?;
    let found = if path.is_file() { Some(path) } else { python_in(&path) };
    let path =
        found.ok_or_else(|| format!("Could not find a pip binary in virtualenv {bin_env}"))?;
    let is_python = path.file_name().is_some_and(|name| name.to_string_lossy().contains("python"));
    let path = files::shown(&path);
    Ok(if is_python { owned(&[&path, "-m", "pip"]) } else { vec![path] })
}

/// A package's name as pip compares it.
pub(super) fn normalised(name: &str) -> String {
    let parts: Vec<_> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    parts.join("-").to_ascii_lowercase()
}

fn options(given: Given<'_>, table: Options) -> Vec<String> {
    let mut words = Vec::new();
    for (name, option, takes) in table {
        let values = match (takes, given.get(name)) {
            (Nothing, _) => {
                words.extend(given.flag(name).then(|| format!("--{option}")));
                continue;
            }
            (Items, _) | (_, Value::List(_)) => given.list(name),
            (Text, _) => Vec::from_iter(given.text(name)),
        };
        words.extend(values.iter().map(|value| format!("--{option}={value}")));
    }
    words
}

/// The words of `extra_args`, where a map stands for an option and its value.
fn extra_words(given: Given<'_>) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let listed = given.get("extra_args");
    if listed.as_list().is_none() && given.text("extra_args").is_some() {
        return Err("The argument 'extra_args' must be a list".into());
    }
    for item in listed.as_list().unwrap_or_default() {
        let Some(pairs) = item.as_map() else {
            words.push(text(item));
            continue;
        };
        for (option, value) in pairs.iter() {
            if matches!(value, Value::List(_) | Value::Map(_)) {
                return Err(format!("Too many levels in: {}", text(option)).into());
            }
            words.extend([text(option), text(value)]);
        }
    }
    Ok(words)
}

/// What `cmd.run_all` would return, which is what Salt's functions pass on.
pub(in crate::modules) fn outcome(ToolOutput { code, stdout, stderr }: ToolOutput) -> Value {
    map! { "retcode" => code, "stdout" => stdout, "stderr" => stderr }
}

impl<'a> Pip<'a> {
    pub(in crate::modules) fn new(
        job: &'a JobContext,
        given: Given<'_>,
        saltenv: Option<String>,
    ) -> Result<Self> {
        let mut runner = Runner::new(job, given);
        runner.saltenv = saltenv.unwrap_or(runner.saltenv);
        runner.cwd = given.text("cwd");
        let bin_env = given.text("bin_env").or_else(|| given.text("pip_bin"));
        if let Some(folder) = bin_env.as_ref().filter(|path| Path::new(path).is_dir()) {
            runner.env.push(("VIRTUAL_ENV".into(), folder.clone()));
        }
        runner.env.push(("PIP_DISABLE_PIP_VERSION_CHECK".into(), "1".into()));
        let variables = given.get("env_vars");
        if variables.as_map().is_none() && given.flag("env_vars") {
            return Err(format!("env_vars {} is not a dictionary", text(variables)).into());
        }
        let more = given.get("env").as_list().unwrap_or(std::slice::from_ref(given.get("env")));
        for pairs in more.iter().chain([variables]).filter_map(Value::as_map) {
            runner.env.extend(pairs.iter().map(|(name, value)| (text(name), text(value))));
        }
        Ok(Self { runner, program: program(bin_env.as_deref())? })
    }

    fn attempt(&self, words: &[String]) -> Result<ToolOutput> {
        let ToolOutput { code, stdout, stderr } =
            self.runner.run(&[&self.program, words].concat())?;
        Ok(ToolOutput { code, stdout, stderr: redacted(&stderr) })
    }

    fn output(&self, words: &[&str]) -> Result<String> {
        Ok(self.attempt(&owned(words))?.success("pip")?)
    }

    pub(super) fn version(&self) -> Result<Option<String>> {
        Ok(self.output(&["--version"])?.split(' ').nth(1).map(Into::into))
    }

    pub(in crate::modules) fn freeze(&self) -> Result<Vec<String>> {
        Ok(self.output(&["freeze", "--all"])?.lines().map(Into::into).collect())
    }

    /// Runs `pip list`, and makes an entry of each package from its fields.
    fn list(&self, words: &[&str], entry: fn(Fields<'_>) -> [String; 2]) -> Result<Map> {
        let listing = self.output(words)?;
        let packages = listing.lines().find_map(|line| json::parse(line).ok());
        let packages = packages.as_ref().and_then(Value::as_list).ok_or("pip printed no list")?;
        let pair = |package: &Value| {
            let [name, version] = entry(&|field| package.get(field).map(text).unwrap_or_default());
            (name.into(), version.into())
        };
        Ok(Map(packages.iter().map(pair).collect()))
    }

    /// Each package's version, by its normalised name.
    pub(super) fn installed(&self) -> Result<Map> {
        self.list(&["list", "--format=json"], |field| {
            [normalised(&field("name")), field("version")]
        })
    }

    pub(super) fn outdated(&self) -> Result<Map> {
        self.list(&["list", "--outdated", "--format=json"], |field| {
            [field("name"), format!("{} [{}]", field("latest_version"), field("latest_filetype"))]
        })
    }

    /// The versions that can be had, the newest first. `None` if this pip is too old to tell.
    pub(super) fn available(&self, name: &str, given: Given<'_>) -> Result<Option<Vec<String>>> {
        let words = owned(&["index", "versions", "--pre", name]);
        let printed =
            self.attempt(&[words, options(given, GENERAL), options(given, INDEX)].concat())?;
        let listed = printed.stdout.lines().find_map(|it| it.strip_prefix("Available versions: "));
        let versions =
            listed.iter().flat_map(|listed| listed.split(", ")).map(Into::into).collect();
        Ok((!printed.stderr.contains("unknown command")).then_some(versions))
    }

    /// Runs `install` or `uninstall`, with the packages and the files of `requirements`.
    fn change(
        &self,
        mut words: Vec<String>,
        given: Given<'_>,
        packages: &[String],
    ) -> Result<ToolOutput> {
        words.extend(options(given, GENERAL));
        let mut copies: Vec<Temporary> = Vec::new();
        for mut path in given.list("requirements") {
            if path.starts_with("salt://") {
                let missing = || format!("pip requirements file '{path}' not found");
                let copy = self.runner.private_copy(&path)?.ok_or_else(missing)?;
                path = files::shown(&copy.place.path);
                copies.push(copy);
            }
            words.push(format!("--requirement={path}"));
        }
        for package in packages {
            words.push(plain_word("package", package)?.into());
        }
        words.extend(extra_words(given)?);
        self.attempt(&words)
    }

    pub(in crate::modules) fn install(
        &self,
        given: Given<'_>,
        packages: &[String],
    ) -> Result<ToolOutput> {
        if given.flag("no_index") && (given.flag("index_url") || given.flag("extra_index_url")) {
            let problem =
                "'no_index' and ('index_url' or 'extra_index_url') are mutually exclusive.";
            return Err(problem.into());
        }
        let words = [owned(&["install"]), options(given, INDEX), options(given, INSTALL)].concat();
        self.change(words, given, packages)
    }

    pub(super) fn uninstall(&self, given: Given<'_>, packages: &[String]) -> Result<ToolOutput> {
        self.change(owned(&["uninstall", "-y"]), given, packages)
    }

    /// Upgrades each package on its own, so that one failure stops no other. Gives the versions
    /// that changed, whether all succeeded, and pip's complaints.
    pub(super) fn upgrade(&self, outdated: &Map) -> Result<(Map, bool, String)> {
        let (before, mut is_whole, mut complaints) = (self.installed()?, true, String::new());
        for (name, _) in outdated.iter() {
            let printed = self.attempt(&owned(&["install", "--upgrade", &text(name)]))?;
            is_whole &= printed.code == 0;
            complaints += &printed.stderr;
        }
        let mut changes = Map::new();
        for (name, new) in self.installed()?.0 {
            let old = before.get(&text(&name)).cloned().unwrap_or_else(|| "".into());
            if old != new {
                changes.insert(name, map! { "old" => old, "new" => new });
            }
        }
        Ok((changes, is_whole, complaints))
    }
}

/// The packages of `pkgs`. As in Salt, text has commas between packages, and so a semicolon
/// stands for the comma in `a>1;<2`. One that starts an environment marker stays.
pub(in crate::modules) fn packages(given: Given<'_>) -> Vec<String> {
    let respelt = |package: &String| {
        let mut parts = package.split(';');
        let mut whole = String::from(parts.next().unwrap_or_default());
        for part in parts {
            whole.push(if part.trim_start().starts_with(['<', '>', '=', '!', '~']) {
                ','
            } else {
                ';'
            });
            whole += part;
        }
        whole
    };
    given.list("pkgs").iter().map(respelt).collect()
}
