//! `cmd.script`: fetching a program, running it, and removing it.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{invalid, text},
    },
    system::{
        files,
        files::{Attributes, Content, shown},
        process::quoted,
    },
};

pub(super) fn script(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let source = given.text("source").unwrap_or_default();
    let content = crate::modules::cp::functions::find(job, &source)?;
    let content =
        content.ok_or_else(|| format!("Source file '{}' not found", files::redacted(&source)))?;
    let mut options = given.by_name();
    ["source", "args"].iter().for_each(|name| drop(options.remove(name)));
    run(job, &content, &source, given.get("args"), options)
}

/// `arguments` are a list of words, or a line to split into words. No shell expands them.
/// `options` are those of `cmd.run_all`.
pub(in crate::modules::cmd) fn run(
    job: &JobContext,
    content: &Content,
    source: &str,
    arguments: &Value,
    mut options: Map,
) -> FunctionResult {
    if options.get("bg").is_some_and(is_truthy) {
        return Err(invalid("bg", "is not supported by Skosh for a script").unsupported());
    }
    let arguments = words(arguments)?;
    let user = options.get("runas").filter(|_| cfg!(unix)).unwrap_or(&Value::Nil);
    let attributes = Attributes::new(user, &Value::Nil, false)?.with_mode(Some(0o500));
    // As in Salt, the script goes in `cwd` if that is given, which avoids a temporary folder that
    // forbids execution.
    let cwd = options.get("cwd").and_then(Value::as_str).map(Path::new);
    let script = Script::new(cwd.filter(|cwd| cwd.has_root()), source)?;
    content.save(job, &script.0, None, &attributes)?;

    if cfg!(windows) {
        let is_powershell = script.0.extension().is_some_and(|it| it.eq_ignore_ascii_case("ps1"));
        if !is_powershell {
            options.remove("shell");
        } else if !options.get("shell").is_some_and(|shell| text(shell).contains("pwsh")) {
            options.insert("shell", "powershell");
        }
    }
    let words = [shown(&script.0)].into_iter().chain(arguments);
    let needs_shell = script.needs_shell();
    options.insert("python_shell", needs_shell);
    let line = match needs_shell && cfg!(unix) {
        true => words.map(|word| quoted(&word)).collect::<Vec<_>>().join(" ").into(),
        false => words.collect(),
    };
    job.call("cmd.run_all", vec![line], options)
}

fn words(arguments: &Value) -> Result<Vec<String>, Failure> {
    match arguments {
        Value::Nil => Ok(Vec::new()),
        Value::List(words) => Ok(words.iter().map(text).collect()),
        line => skosh_os::words::split_native(&text(line))
            .map_err(|error| invalid("args", &format!("cannot be split: {error}"))),
    }
}

/// The path of a script's temporary copy, which is removed when this is dropped.
struct Script(PathBuf);

impl Script {
    /// Picks a name that nobody can guess. It ends as `source` does, since programs go by that.
    fn new(folder: Option<&Path>, source: &str) -> Result<Self, Failure> {
        let tag = getrandom::u64().map_err(|error| format!("No random numbers: {error}"))?;
        let path = Path::new(source.split(['?', '#']).next().unwrap_or_default());
        let extension = path.extension().and_then(|extension| extension.to_str());
        let extension = extension.filter(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let folder = folder.map_or_else(std::env::temp_dir, Into::into);
        let name = format!(".skosh-{tag:016x}");
        Ok(Self(folder.join(name).with_extension(extension.unwrap_or_default())))
    }

    /// Whether only a shell knows how to start it. On Unix that is so without a `#!` line, and on
    /// Windows for a kind of file that some other program opens.
    fn needs_shell(&self) -> bool {
        if cfg!(windows) {
            let extension = self.0.extension().unwrap_or_default();
            let direct = ["bat", "cmd", "com", "exe", "ps1"];
            return !direct.iter().any(|known| extension.eq_ignore_ascii_case(known));
        }
        let mut start = [0; 2];
        let is_read = File::open(&self.0).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        !(is_read && start == *b"#!")
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        drop(files::remove(&self.0));
    }
}
