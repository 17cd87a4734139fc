//! What the record keeps of a highstate: its counts, and the states that were not as they should be.

use skosh_api::{call::Call, plan::NO_STATES};
use skosh_core::job::Status;
use skosh_data::{
    calendar::WallTime,
    map,
    output::{is_truthy, python_str},
    value::{Map, Value},
};

use super::Allowance;
use crate::{
    control::Packed,
    hub::jobs::JobResult,
    store::{Highstate, HighstateError, Job, Store},
};

/// How much is kept of a state's id, of an error, and of the comment of a state that does not fit.
const MAX_TEXT: usize = 512;
/// What stands in for the changes of such a state.
const LEFT_OUT: &str = "The changes were too long for the record.";
/// How the key of an entry begins that a minion adds to a run, to speak of a kept plan or a trial.
const NOTE: &str = "skosh_|-";
/// The most that the head of a list or a map takes in MessagePack.
const HEAD: usize = 5;

/// A job that applies the top file.
pub(in crate::hub) struct HighstateRun<'a> {
    jid: &'a str,
    is_test: bool,
}

impl<'a> HighstateRun<'a> {
    /// `None` for any other job.
    pub(in crate::hub) fn of(job: &'a Job) -> Option<Self> {
        let parameters: &[&str] = match &job.function[..] {
            "state.highstate" => &["test"],
            "state.apply" | "state.test" => &["mods", "test"],
            _ => return None,
        };
        let arguments = Call::decode(&job.call)?.arguments;
        let is_set = |name| {
            let at = parameters.iter().position(|it| *it == name);
            at.and_then(|at| arguments.positional.get(at))
                .or(arguments.named.get(name))
                .is_some_and(is_truthy)
        };
        let is_test = is_set("test") || job.function == "state.test";
        (!is_set("mods") && !is_set("mock")).then_some(Self { jid: &job.jid, is_test })
    }

    /// Makes this the minion's last highstate, unless one that ran after `time` is on record.
    pub(in crate::hub) fn save(
        self,
        minion: &str,
        JobResult { status, body, .. }: JobResult<'_>,
        [time, now]: [WallTime; 2],
        allowance: Allowance,
        store: &mut Store,
    ) {
        let returned = match status {
            Status::RETURNED => Packed(body.into()).value(),
            Status::INTERRUPTED | Status::CUT => status.sentence().into(),
            _ => return,
        };
        // A minion whose clock has never been set must not fall out of the record.
        let time = if time < allowance.cutoff { now } else { time };
        if store.has_later_highstate(minion, time, now) {
            return;
        }
        let no_states = returned.get(&NO_STATES.join("_|-")).and_then(|it| it.get("comment"));
        let error = match no_states.cloned().unwrap_or(returned) {
            Value::Map(states) => {
                let (run, details) = self.summarise(states, allowance.highstate_bytes());
                return store.save_highstate(minion, &Highstate { time, ..run }, &details);
            }
            Value::List(lines) => lines.iter().map(python_str).collect::<Vec<_>>().join("\n"),
            other => python_str(&other),
        };
        let attempt = HighstateError { time, jid: self.jid.into(), error: cut(error) };
        store.save_highstate_error(minion, &attempt);
    }

    /// The names and the details share `room`. Failures come first, and then the order of the run.
    fn summarise(&self, Map(mut states): Map, room: usize) -> (Highstate, Vec<u8>) {
        states.retain(|(_, state)| state.get("result").is_some());
        let is_test =
            self.is_test || states.iter().any(|(_, it)| it.get("result") == Some(&Value::Nil));
        let is_note = |key: &Value| key.as_str().is_some_and(|key| key.starts_with(NOTE));
        let count = states.iter().filter(|(key, _)| !is_note(key)).count();
        let mut run = Highstate { is_test, states: count as u32, ..Highstate::default() };
        let mut drifted: Vec<_> = (states.into_iter())
            .filter_map(|(key, state)| Some((kind_of_drift(&state, is_test)?, key, state)))
            .collect();
        drifted.sort_by_key(|(kind, _, state)| {
            (*kind, state.get("__run_num__").and_then(Value::as_int))
        });

        let mut room = room.saturating_sub(5 * HEAD);
        let mut fits = |parts: &[&Value]| {
            let len = parts.iter().map(|part| part.encode().len()).sum();
            room.checked_sub(len).map(|left| room = left).is_some()
        };
        let (mut names, mut details) = ([const { Vec::new() }; 3], Map::new());
        for (kind, key, state) in &drifted {
            let name = cut(python_str(state.get("__id__").unwrap_or(key))).into();
            run.counts[*kind] += 1;
            if fits(&[&name]) {
                names[*kind].push(name);
            }
        }
        for (_, key, state) in drifted {
            if fits(&[&key, &state]) {
                details.0.push((key, state));
            } else if let Some(brief) = Some(shorten(&state)).filter(|it| fits(&[&key, it])) {
                details.0.push((key, brief));
            }
        }
        (run.jid, run.names) = (self.jid.into(), Value::from_iter(names).encode());
        (run, Value::Map(details).encode())
    }
}

/// The state's index in [`Highstate::counts`]. `None` if it was as it should be.
fn kind_of_drift(state: &Value, is_test: bool) -> Option<usize> {
    match state.get("result")? {
        Value::Nil => Some(2),
        result if !is_truthy(result) => Some(0),
        _ => state.get("changes").is_some_and(is_truthy).then_some(1 + usize::from(is_test)),
    }
}

fn shorten(state: &Value) -> Value {
    let field = |name| state.get(name).cloned();
    let has_changes = state.get("changes").is_some_and(is_truthy);
    map! {
        "result" => field("result"), "comment" => state.get("comment").map(python_str).map(cut),
        "changes" => if has_changes { map! { "omitted" => LEFT_OUT } } else { map! {} },
        "__id__" => field("__id__"), "__sls__" => field("__sls__"), "__run_num__" => field("__run_num__"),
    }
}

fn cut(mut text: String) -> String {
    if text.len() > MAX_TEXT {
        text.truncate(text.floor_char_boundary(MAX_TEXT - 3));
        text.push_str("...");
    }
    text
}

#[cfg(test)]
mod tests {
    use skosh_data::{args, yaml::load};

    use super::*;

    #[test]
    fn only_a_run_of_the_whole_top_file_counts() {
        let is_test = |line: &str| {
            let words: Vec<_> = line.split(' ').map(String::from).collect();
            let call = Call { arguments: args::parse(&words[1..]), context: Map::new() }.encode();
            let (jid, origin, created, lapses, is_from_template) = Default::default();
            let function = words[0].clone();
            let job = Job { jid, function, call, origin, created, lapses, is_from_template };
            HighstateRun::of(&job).map(|run| run.is_test)
        };
        for line in ["state.apply", "state.highstate saltenv=dev", "state.apply test=False"] {
            assert_eq!(is_test(line), Some(false), "{line}");
        }
        for line in ["state.test", "state.highstate True", "state.apply test=True"] {
            assert_eq!(is_test(line), Some(true), "{line}");
        }
        for line in ["state.apply a", "state.test mods=a", "state.sls a", "state.apply mock=True"] {
            assert_eq!(is_test(line), None, "{line}");
        }
    }

    #[test]
    fn what_does_not_fit_is_shortened_and_then_only_counted() {
        let long = "é".repeat(MAX_TEXT);
        let text = format!(
            "{{a: {{__id__: same, result: true, changes: {{}}}},
               b: {{__id__: long, result: true, comment: {long}, changes: {{diff: {long}}}}},
               c: {{__id__: broken, result: false, comment: why}}}}"
        );
        let Value::Map(states) = load(&text).unwrap() else { panic!() };
        let keep = |room| {
            let (run, details) =
                HighstateRun { jid: "", is_test: false }.summarise(states.clone(), room);
            assert_eq!((run.states, run.counts), (3, [1, 1, 0]));
            assert!(run.names.len() + details.len() <= room);
            (python_str(&Packed(run.names).value()), Packed(details).value())
        };
        let (names, details) = keep(4096);
        assert_eq!((&names[..], details.get("b")), ("[['broken'], ['long'], []]", states.get("b")));
        let (_, details) = keep(1024);
        let field = |name| details.get("b").unwrap().get(name).unwrap();
        assert_eq!(
            (details.get("c"), field("changes")),
            (states.get("c"), &map! { "omitted" => LEFT_OUT })
        );
        assert!(
            field("comment")
                .as_str()
                .is_some_and(|it| it.len() <= MAX_TEXT && it.ends_with("é..."))
        );
        assert_eq!(keep(32), ("[['broken'], [], []]".into(), map! {}));
    }
}
