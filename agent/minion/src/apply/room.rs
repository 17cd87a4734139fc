//! Keeps a run's results within what can be delivered, so that every state's verdict arrives.
//!
//! While all fit, nothing is cut. After that each result has the same allowance, which is halved
//! until they fit again. So only the longest lose anything, and a run never holds more than its room.

use skosh_api::plan::{Plan, RequisiteKind};
use skosh_data::value::{Map, Value};

use super::result::StateResult;

/// More than a result's fields take, apart from its names, comment, changes and warnings.
const FIELDS: usize = 192;
/// What a result still takes when all that can be cut is gone.
const LEAST_ALLOWANCE: usize = 160;

pub(super) struct Room {
    /// For all comments, changes and warnings together.
    total: usize,
    used: usize,
    /// For those of one state.
    allowance: usize,
}

impl Room {
    /// `limit` is for the whole return, as MessagePack.
    pub(super) fn new(plan: &Plan, limit: usize) -> Self {
        let fixed = plan.states.iter().map(|low| {
            let listens = low.requisites.iter().any(|it| it.kind == RequisiteKind::Listen);
            (FIELDS + 2 * low.tag().len() + low.sls.len()) * (1 + usize::from(listens))
        });
        let total = limit.saturating_sub(fixed.sum());
        Self { total, used: 0, allowance: total }
    }

    /// Makes room for the newest result, which is the last listener's if there is one.
    pub(super) fn admit(&mut self, states: &mut [StateResult], listeners: &mut [StateResult]) {
        let newest = listeners.last_mut().or(states.last_mut());
        self.used += newest.map_or(0, |newest| fit(newest, self.allowance));
        while self.used > self.total && self.allowance > LEAST_ALLOWANCE {
            self.allowance /= 2;
            let all = states.iter_mut().chain(&mut *listeners);
            self.used = all.map(|result| fit(result, self.allowance)).sum();
        }
    }
}

/// Cuts a result down to `allowance` if need be, and returns its size.
fn fit(result: &mut StateResult, allowance: usize) -> usize {
    let before = size(result);
    if before <= allowance.max(LEAST_ALLOWANCE) {
        return before;
    }
    let whole = *result.uncut_size.get_or_insert(before);
    let note = format!("Cut from {whole} bytes, so that the whole run's result fits.");
    result.warnings.retain(|warning| warning.as_str() != Some(&note));
    let spare = allowance.saturating_sub(LEAST_ALLOWANCE);
    // The comment says why a state failed, so it gets its room first.
    shorten(&mut result.comment, if result.changes.is_empty() { spare } else { spare / 2 });
    let share = (spare - result.comment.len().min(spare)) / 2 / result.changes.0.len().max(1);
    for (_, change) in &mut result.changes.0 {
        match change {
            Value::Str(text) => shorten(text, share),
            Value::List(_) | Value::Map(_) | Value::Bytes(_) if change.encode().len() > share => {
                *change = CUT.into();
            }
            _ => {}
        }
    }
    result.warnings.push(note.as_str().into());
    if size(result) > allowance {
        result.warnings = vec![note.into()];
        // Requisites and the summary go by whether there are any changes.
        if !result.changes.is_empty() {
            result.changes = Map(vec![("changes".into(), CUT.into())]);
        }
    }
    size(result)
}

const CUT: &str = "[cut]";

/// Keeps the head and the tail, where a command's errors usually are.
fn shorten(text: &mut String, limit: usize) {
    if text.len() > limit.max(CUT.len()) {
        let half = limit.saturating_sub(CUT.len()) / 2;
        let (head, tail) =
            (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
        *text = [&text[..head], CUT, &text[tail..]].concat();
    }
}

fn size(result: &StateResult) -> usize {
    let changes = result.changes.0.iter().flat_map(|(key, change)| [key, change]);
    let values = changes.chain(&result.warnings).chain(&result.name);
    result.comment.len() + values.map(|value| value.encode().len()).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use skosh_data::map;

    use super::*;

    fn result(comment: &str, changes: Value) -> StateResult {
        let changes = changes.as_map().unwrap().clone();
        StateResult { changes, ..StateResult::not_run(false, comment.into()) }
    }

    fn admitted(total: usize, all: Vec<StateResult>) -> Vec<StateResult> {
        let (mut room, mut results) = (Room { total, used: 0, allowance: total }, Vec::new());
        for result in all {
            results.push(result);
            room.admit(&mut results, &mut []);
            assert!(results.iter().map(size).sum::<usize>() <= total);
        }
        results
    }

    #[test]
    fn nothing_is_cut_until_the_room_is_full() {
        let results = admitted(1000, vec![result(&"x".repeat(500), map! {}); 2]);
        assert!(results.iter().all(|it| it.comment.len() == 500 && it.warnings.is_empty()));
        let results = admitted(1000, vec![result(&"x".repeat(501), map! {}); 2]);
        assert!(results.iter().all(|it| it.comment.contains(CUT) && it.warnings.len() == 1));
    }

    #[test]
    fn the_longest_are_cut_and_keep_their_ends_and_short_changes() {
        let output = format!("first {} last", "é".repeat(5000));
        let long = result("It failed", map! { "retcode" => 3, "stdout" => output });
        let short = result("Fine", map! { "diff" => "one line" });
        let results = admitted(20_000, [vec![short], vec![long; 10]].concat());
        assert_eq!(results[0].changes.get("diff"), Some(&"one line".into()));
        for result in &results[1..] {
            let stdout = result.changes.get("stdout").unwrap().as_str().unwrap();
            assert!(stdout.starts_with("first é") && stdout.ends_with("é last"));
            assert_eq!(result.changes.get("retcode"), Some(&3.into()));
            assert_eq!((&result.comment[..], result.warnings.len()), ("It failed", 1));
        }
    }

    #[test]
    fn a_state_with_very_many_changes_still_has_changed() {
        let files = (0..1000).map(|number| (format!("/srv/{number}").into(), true.into()));
        let results = admitted(1000, vec![result("", Map(files.collect()).into())]);
        assert_eq!(results[0].changes.get("changes"), Some(&CUT.into()));
    }
}
