//! The master's part in `file.accumulated`.
//!
//! Only the minion knows which of those states have run. So a template that may read what they
//! gathered waits for its turn, and the minion sends that with its request.

use skosh_api::{plan::LowState, render::ACCUMULATORS};
use skosh_data::{
    output::{is_truthy, python_str},
    value::{Map, Value},
};

use super::{Sources, contents::argument, each};

/// The names of the files that the states so far gather text for.
#[derive(Default)]
pub(super) struct Filenames(Vec<String>);

impl Filenames {
    /// Notes a `file.accumulated`, and fails it if no state of `file` waits for it.
    pub(super) fn note(&mut self, low: &mut LowState) {
        if low.full_name() != "file.accumulated" {
            return;
        }
        self.0.push(python_str(argument(low, "filename")));
        let ties = ["require_in", "watch_in"].map(|name| each(low.arguments.get(name))).concat();
        let may_be_file =
            |tie: &Value| tie.as_str().is_some() || tie.get("file").or(tie.get("id")).is_some();
        if !ties.iter().any(may_be_file) {
            let LowState { name, sls, id, .. } = low;
            low.error = Some(format!("Orphaned accumulator {name} in {sls}:{id}"));
        }
    }

    /// Whether a template of this state may have the variable `accumulator`.
    pub(super) fn feed(&self, low: &LowState) -> bool {
        let is_its = |filename: &String| match &*low.full_name() {
            "file.managed" => *filename == low.name,
            "file.recurse" => filename.starts_with(&low.name),
            _ => false,
        };
        is_truthy(argument(low, "template")) && self.0.iter().any(is_its)
    }
}

impl Sources<'_> {
    /// Gives the template of the file `filename` what has been gathered for it, if anything has.
    pub(super) fn add_accumulator(&self, variables: &mut Map, filename: &str) {
        let sent = self.minion_files.as_ref().and_then(|files| files.get(ACCUMULATORS)?.as_bytes());
        let all = sent.and_then(|bytes| Value::decode(bytes).ok());
        if let Some(own) = all.as_ref().and_then(|all| all.get(filename)) {
            variables.insert("accumulator", own.clone());
        }
    }
}
