//! The `survey.*` runners, which group minions by what a function returns on them.

use std::cmp::Reverse;

use indexmap::IndexMap;
use skosh_data::{map, output::python_str, value::Value};

use super::{Context, Error, Output, context::item};

/// The most bytes of distinct results that one survey holds.
pub(super) const MAX_SURVEY_BYTES: usize = 32 << 20;

/// Each distinct result, as Python prints it, with the minions that gave it.
#[derive(Default)]
struct Pools {
    by_result: IndexMap<String, Vec<String>>,
    bytes: usize,
}

impl Pools {
    fn add(&mut self, id: String, result: String) -> Result<(), Error> {
        self.bytes += if self.by_result.contains_key(&result) { 0 } else { result.len() };
        self.by_result.entry(result).or_default().push(id);
        if self.bytes > MAX_SURVEY_BYTES { Err(Error::SurveyTooLarge) } else { Ok(()) }
    }
}

/// Returns the pools, the largest first unless `survey_sort` is `up`.
pub(super) async fn pools(call: &mut Context) -> Result<Output, Error> {
    let (target, function) = (call.target("compound"), call.text("fun").unwrap_or_default());
    let mut survey = call.survey(target, function, &call.others(), call.timeout()).await?;
    let (mut pools, mut silent) = (Pools::default(), Vec::new());
    while let Some((id, answer)) = survey.next().await? {
        // As in Salt, the result of a minion that does not return is False.
        let has_returned = !answer.is_silent();
        silent.extend((!has_returned).then(|| id.clone()));
        let before = pools.bytes;
        pools.add(id, python_str(&if has_returned { answer.value() } else { false.into() }))?;
        call.share.gather(pools.bytes - before)?;
    }
    let mut pools: Vec<_> = pools.by_result.into_iter().collect();
    pools.iter_mut().for_each(|(_, ids)| ids.sort());
    pools.sort_by(|(_, one), (_, other)| one.cmp(other));
    match call.text("survey_sort") {
        Some("up") => pools.sort_by_key(|(_, ids)| ids.len()),
        _ => pools.sort_by_key(|(_, ids)| Reverse(ids.len())),
    }
    call.put(Vec::new(), Value::List(Vec::new())).await?;
    for (number, (result, ids)) in (0..).zip(pools) {
        call.put(
            item(&[], "", number),
            map! { "pool" => Value::from_iter(ids), "result" => result },
        )
        .await?;
    }
    silent.sort();
    let note =
        format!("Did not return: {}", python_str(&silent.iter().map(String::as_str).collect()));
    Ok(Output::Value {
        returned_by: None,
        notes: (!silent.is_empty()).then_some(note).into_iter().collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_distinct_results_count_towards_the_limit() {
        let (mut pools, large) = (Pools::default(), "x".repeat(MAX_SURVEY_BYTES));
        assert!(
            pools.add("a".into(), large.clone()).is_ok() && pools.add("b".into(), large).is_ok()
        );
        assert!(pools.add("c".into(), "y".into()).is_err());
    }
}
