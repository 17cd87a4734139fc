//! `schedule`, `startup_states` and `mine_interval`. A mistake in one draws a warning, and never
//! keeps a minion from its master.

use skosh_api::{schedule, schedule::Entry};
use skosh_data::{
    map,
    text::quoted,
    value::{Map, Value},
    yaml::Node,
};

use super::{items, loader::Loader, read};

/// Invalid entries are kept in the result, because `schedule.list` shows them.
pub(super) fn schedule(from: &mut Loader) -> Map {
    let Some(node) = from.take("schedule") else { return Map::new() };
    let nodes = read::map(&node).unwrap_or_else(|why| {
        from.document.warn(node.line, format!("schedule: {why}"));
        Vec::new()
    });
    let all =
        Map(nodes.iter().map(|(name, options)| (name.to_value(), options.to_value())).collect());
    for ((name, _), entry) in nodes.iter().zip(schedule::parse_entries(&all)) {
        if let Some(Err(why)) = entry {
            let complaint = schedule::complaint(&name.to_value(), &why);
            from.document.warn(name.line, format!("schedule: {complaint}"));
        }
    }
    all
}

pub(super) fn startup_states(from: &mut Loader) -> Option<Entry> {
    let (list, node) = (from.take("sls_list"), from.take("startup_states")?);
    let names: Vec<Value> =
        list.iter().flat_map(items).filter_map(Node::text).map(Into::into).collect();
    let why = match read::text(&node) {
        Ok("highstate") => return Some(Entry::at_start("state.highstate", Vec::new())),
        Ok("sls") if names.is_empty() => "'sls' needs the names of states in `sls_list`".into(),
        Ok("sls") => return Some(Entry::at_start("state.sls", vec![names.into()])),
        Ok("") => return None,
        Ok(_) if read::flag(&node) == Ok(false) => return None,
        Ok(other) => format!("Skosh supports 'highstate' and 'sls', not {}", quoted(other)),
        Err(why) => why.to_string(),
    };
    from.document.warn(node.line, format!("startup_states: {why}; no states run at the start"));
    None
}

/// The entry that runs `mine.update`, unless `mine_enabled` is off.
pub(super) fn mine_updates(from: &mut Loader) -> Option<Entry> {
    const DEFAULT_MINUTES: i64 = 60;
    let mut flag = |key| from.take(key).map(|node| read::flag(&node) != Ok(false));
    let (is_enabled, return_job) = (flag("mine_enabled"), flag("mine_return_job"));
    let entry = |minutes: Value| {
        let return_job = return_job.unwrap_or(false);
        Entry::parse(
            &map! { "function" => "mine.update", "minutes" => minutes, "return_job" => return_job },
        )
    };
    let written = from.take("mine_interval").and_then(|node| {
        let warn = |why| format!("mine_interval: {why}; it is taken as {DEFAULT_MINUTES}");
        entry(node.to_value()).map_err(|why| from.document.warn(node.line, warn(why))).ok()
    });
    written.or_else(|| entry(DEFAULT_MINUTES.into()).ok()).filter(|_| is_enabled != Some(false))
}
