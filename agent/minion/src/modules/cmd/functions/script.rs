//! `cmd.script`: fetching a program, running it, and removing it.

use std::path::Path;

use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use crate::{
    job::{
        FunctionResult, JobContext,
        arguments::{invalid, text},
    },
    system::{
        files,
        files::{Attributes, Content, Scratch, shown},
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

/// `arguments` are a list of words, or text for the shell. `options` are those of `cmd.run_all`.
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
    // As in Salt, the script goes in `cwd` if that is given, which avoids a temporary folder that
    // forbids execution.
    let cwd = options.get("cwd").and_then(Value::as_str).map(Path::new);
    let scratch = Scratch::new(cwd.filter(|cwd| cwd.has_root()))?;
    let user = options.get("runas").filter(|_| cfg!(unix)).unwrap_or(&Value::Nil);
    let owner = Attributes::new(user, &Value::Nil, false)?;
    let path = scratch.file_like(source);
    content.save(job, &path, None, &owner.with_mode(Some(0o500)))?;
    owner.apply(scratch.path())?;

    let path = shown(&path);
    let is_powershell = cfg!(windows) && path.to_ascii_lowercase().ends_with(".ps1");
    let line = match arguments {
        _ if is_powershell => {
            let literal = |word: &str| format!(" '{}'", word.replace('\'', "''"));
            let rest = match arguments {
                Value::Nil => String::new(),
                Value::List(words) => words.iter().map(|word| literal(&text(word))).collect(),
                other => text(other),
            };
            if !options.get("shell").is_some_and(|shell| text(shell).contains("pwsh")) {
                options.insert("shell", "powershell");
            }
            format!("&{} {rest}; exit $LASTEXITCODE", literal(&path)).into()
        }
        Value::Nil => quoted(&path).into(),
        Value::List(words) => {
            options.insert("python_shell", false);
            [path].into_iter().chain(words.iter().map(text)).collect()
        }
        other => format!("{} {}", quoted(&path), text(other)).into(),
    };
    job.call("cmd.run_all", vec![line], options)
}
