//! The `reactor.*` runners.

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_host::settings::ReactorFile;

use super::{Context, Error, Output};
use crate::hub::Losses;

/// The entries that run, in the shape of the setting.
pub(super) async fn list(call: &mut Context) -> Result<Output, Error> {
    let name = |file: ReactorFile| match file {
        ReactorFile::Served(url) => url,
        ReactorFile::Local { folder, name } => folder.join(name).display().to_string(),
    };
    let entries = call.services.reactor_entries().into_iter();
    let entries =
        entries.map(|it| map! { it.tag => Value::from_iter(it.files.into_iter().map(name)) });
    call.put(Vec::new(), Value::from_iter(entries)).await?;
    Ok(Output::VALUE)
}

pub(super) async fn status(call: &mut Context) -> Result<Output, Error> {
    let stats = call.read_hub(|hub| hub.reactor_stats().clone());
    let by_minion = |count: fn(&Losses) -> u32| {
        let losses = stats.losses.iter().filter(|(_, losses)| count(losses) > 0);
        // No id holds a space.
        Map(losses
            .map(|(id, it)| {
                (if id.is_empty() { "all others" } else { id }.into(), count(it).into())
            })
            .collect())
    };
    let value = map! {
        "taken" => stats.taken as i64, "waiting" => stats.waiting as i64,
        "dropped" => by_minion(|it| it.dropped), "looped" => by_minion(|it| it.looped),
    };
    call.put(Vec::new(), value).await?;
    Ok(Output::VALUE)
}
