//! `cmd.script`: fetching a program, running it, and removing it.

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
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
        files::{Attributes, Content, Place, Temporary, shown},
        process::quoted,
    },
};

pub(super) fn script(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let source = given.text("source").unwrap_or_default();
    let content = crate::modules::cp::functions::find(job, &source)?;
    let content =
        content.ok_or_else(|| format!("Source file '{}' not found", files::redacted(&source)))?;
    let rendered = is_truthy(given.get("template"))
        .then(|| super::template::render(job, "source", source.as_str().into()))
        .transpose()?;
    let content = rendered.as_ref().map_or(content, |file| Content::Local(file.place.path.clone()));
    let mut options = given.by_name();
    ["source", "args", "template"].iter().for_each(|name| drop(options.remove(name)));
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
    let suffix = suffix(source);
    let copy = Temporary::new(cwd.filter(|cwd| cwd.has_root()), &suffix)?;
    content.stage(job, &copy.place, None)?.commit(&attributes)?;

    if cfg!(windows) {
        if !suffix.eq_ignore_ascii_case(".ps1") {
            options.remove("shell");
        } else if !options.get("shell").is_some_and(|shell| text(shell).contains("pwsh")) {
            options.insert("shell", "powershell");
        }
    }
    let words = [shown(&copy.place.path)].into_iter().chain(arguments);
    let needs_shell = needs_shell(&copy.place, &suffix);
    options.insert("python_shell", needs_shell);
    let line = match needs_shell && cfg!(unix) {
        true => words.map(|word| quoted(&word)).collect::<Vec<_>>().join(" ").into(),
        false => words.collect(),
    };
    job.call("cmd.run_all", vec![line], options).map_err(|failure| {
        // The system would say only that a file is missing, and name the copy.
        if failure.is_of_execution() && cfg!(unix) && first_line(&copy.place).ends_with(b"\r\n") {
            let source = files::redacted(source);
            format!("{failure}. The first line of {source} ends in CRLF, which breaks a #! line")
                .into()
        } else {
            failure
        }
    })
}

fn words(arguments: &Value) -> Result<Vec<String>, Failure> {
    match arguments {
        Value::Nil => Ok(Vec::new()),
        Value::List(words) => Ok(words.iter().map(text).collect()),
        line => skosh_os::words::split_native(&text(line))
            .map_err(|error| invalid("args", &format!("cannot be split: {error}"))),
    }
}

/// The ending of the source's name, with its dot. The copy has it too, since programs go by that.
fn suffix(source: &str) -> String {
    let path = Path::new(source.split(['?', '#']).next().unwrap_or_default());
    let extension = path.extension().and_then(|extension| extension.to_str());
    let extension = extension.filter(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    extension.map(|extension| format!(".{extension}")).unwrap_or_default()
}

/// Whether only a shell knows how to start a script. On Unix that is so without a `#!` line, and on
/// Windows for a kind of file that some other program opens.
fn needs_shell(script: &Place, suffix: &str) -> bool {
    if cfg!(windows) {
        let direct = [".bat", ".cmd", ".com", ".exe", ".ps1"];
        return !direct.iter().any(|known| suffix.eq_ignore_ascii_case(known));
    }
    !first_line(script).starts_with(b"#!")
}

/// It is empty if the script cannot be read, which running it will then report.
fn first_line(script: &Place) -> Vec<u8> {
    // Linux reads no more of a `#!` line.
    const LENGTH: u64 = 256;
    let mut line = Vec::new();
    if let Ok(file) = script.open() {
        drop(BufReader::new(file.take(LENGTH)).read_until(b'\n', &mut line));
    }
    line
}
