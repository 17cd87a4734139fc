//! Finds and runs the programs in `modules.d`.

use std::path::PathBuf;

use skosh_data::{
    json, map, output,
    output::{Format, Style},
    text,
    value::Value,
    yaml,
};
use skosh_host::settings::MinionSettings;

use crate::{
    job::{FunctionResult, JobContext, Return},
    system::{
        Error,
        files::shown,
        process::{PROGRAM_ENDINGS, program_line},
    },
};

/// Splits a name into its module and function, if a program could serve it.
pub(in crate::modules) fn split(name: &str) -> Option<(&str, &str)> {
    let is_word =
        |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    name.split_once('.').filter(|(module, function)| is_word(module) && is_word(function))
}

pub(in crate::modules) fn find(settings: &MinionSettings, name: &str) -> Option<PathBuf> {
    let (module, _) = split(name).filter(|_| crate::job::is_allowed(settings, name))?;
    let folder = std::path::absolute(settings.config_dir.join("modules.d")).ok()?;
    PROGRAM_ENDINGS
        .iter()
        .map(|end| folder.join([module, end].concat()))
        .find(|path| path.is_file())
}

/// Each program that a job could call, as `NAME.*`. Only the program knows its functions.
pub(in crate::modules) fn programs(settings: &MinionSettings) -> Vec<String> {
    let mut names = Vec::new();
    for entry in settings.config_dir.join("modules.d").read_dir().into_iter().flatten().flatten() {
        let file = entry.file_name();
        let module = PROGRAM_ENDINGS.iter().find_map(|end| file.to_str()?.strip_suffix(end));
        if let Some(module) = module.filter(|it| find(settings, &format!("{it}.any")).is_some()) {
            names.push(format!("{module}.*"));
        }
    }
    names
}

pub(in crate::modules) fn is_there(job: &JobContext) -> FunctionResult {
    crate::job::ok(find(&job.settings, &job.fun).is_some())
}

pub(in crate::modules) fn call(job: &JobContext) -> FunctionResult {
    let question = map! {
        "kind" => "function", "function" => split(&job.fun).map(|(_, function)| function),
        "args" => job.arguments.rest.clone(), "kwargs" => job.arguments.extra.clone(),
    };
    Ok(ask(job, &job.fun, &question)?)
}

/// Runs the program with `question` on its input, and returns its answer and exit code.
pub(super) fn ask(job: &JobContext, name: &str, question: &Value) -> Result<Return, Error> {
    let program = find(&job.settings, name).ok_or_else(|| format!("'{name}' is not available."))?;
    let (program, function) = (shown(&program), split(name).unwrap_or_default().1);
    let line = program_line(&program, &[function]);
    let input =
        output::render(question, &Style { format: Format::Json, colour: false, indent: Some(-1) });
    let printed = job.launch(line, &[], input.as_bytes())?;
    match (parse_answer(&printed.stdout), printed.code) {
        (Some(value), 0) => Ok(value.into()),
        (Some(value), retcode) => Ok(Return { value, retcode }),
        (None, _) => {
            let stdout = printed.success(&program)?;
            Err(format!("{program} printed {}, which is not JSON", text::quoted(stdout.trim()))
                .into())
        }
    }
}

/// Parses what a program printed. Besides JSON it accepts YAML's flow style and numbers, such as
/// `{'a': .5}`, since released minions do. Plain text is refused.
pub(in crate::modules) fn parse_answer(text: &str) -> Option<Value> {
    json::parse_output(text).ok().or_else(|| {
        let text = text.trim_start_matches('\u{feff}').trim();
        let is_data =
            |value: &Value| text.starts_with(['{', '[', '"']) || matches!(value, Value::Float(_));
        text.parse().map(Value::Int).ok().or_else(|| yaml::load(text).ok().filter(is_data))
    })
}
