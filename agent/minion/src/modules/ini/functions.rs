//! The functions of `ini`.

use skosh_data::value::{Map, Value};

use super::document::{Document, without_comments};
use crate::{
    job::{FunctionResult, JobContext, arguments::invalid, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::Error,
};

pub(super) const BODIES: FunctionBodies = &[
    ("ini.get_ini", Blocking(get_ini)),
    ("ini.get_option", Blocking(get_option)),
    ("ini.get_section", Blocking(get_section)),
    ("ini.remove_option", Blocking(remove_option)),
    ("ini.remove_section", Blocking(remove_section)),
    ("ini.set_option", Blocking(set_option)),
];

fn word(job: &JobContext, name: &str) -> String {
    job.arguments.text(name).unwrap_or_default()
}

fn read(job: &JobContext) -> Result<Document, Error> {
    let (separator, encoding) = (job.arguments.get("separator"), job.arguments.get("encoding"));
    Document::read(&word(job, "file_name"), separator, encoding)
}

fn get_ini(job: &JobContext) -> FunctionResult {
    ok(without_comments(&read(job)?.top))
}

fn get_section(job: &JobContext) -> FunctionResult {
    ok(read(job)?.section(&word(job, "section")).map(|it| without_comments(it)).unwrap_or_default())
}

fn get_option(job: &JobContext) -> FunctionResult {
    ok(read(job)?.remove_option(&word(job, "section"), &word(job, "option")))
}

fn remove_option(job: &JobContext) -> FunctionResult {
    let mut document = read(job)?;
    let removed = document.remove_option(&word(job, "section"), &word(job, "option"));
    if removed.is_some() {
        document.save(true)?;
    }
    ok(removed)
}

fn remove_section(job: &JobContext) -> FunctionResult {
    let mut document = read(job)?;
    let removed = document.remove_section(&word(job, "section"));
    if removed.is_some() {
        document.save(true)?;
    }
    ok(removed)
}

fn set_option(job: &JobContext) -> FunctionResult {
    let mut document = read(job)?;
    let changes = match job.arguments.get("sections") {
        Value::Nil => Map::new(),
        Value::Map(wanted) => document.update(wanted)?,
        _ => return Err(invalid("sections", "must be a map")),
    };
    if !changes.is_empty() {
        document.save(!job.arguments.flag("no_spaces")?)?;
    }
    ok(changes)
}
