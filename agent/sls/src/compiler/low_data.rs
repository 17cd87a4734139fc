//! Salt's low data: a map for each call, in the order of running.

use std::collections::HashMap;

use indexmap::IndexSet;
use skosh_api::plan::Role;
use skosh_data::value::Value;

use super::{Compiler, sentences};
use crate::{Errors, low::Unordered, order};

impl Compiler {
    /// That of the named SLS files, or with `None` of the highstate.
    pub fn show_low(mut self, mods: Option<&Value>) -> Result<Vec<Value>, Errors> {
        let matches = match mods {
            Some(mods) => self.named(mods),
            None => self.top()?,
        };
        let high = self.high(&matches)?;
        let states = self.lower(high)?;
        let with_orders = states.iter().zip(order::own_orders(&states));
        let mut by_tag: HashMap<_, _> =
            with_orders.map(|(state, order)| (state.low.tag(), chunk(state, order))).collect();
        let ordered = order::order(states, true).map_err(sentences)?;
        let calls = ordered.iter().filter(|low| low.role != Role::Check);
        Ok(calls.filter_map(|low| by_tag.remove(&low.tag())).collect())
    }

    /// The SLS files of the highstate, in the order of their first states.
    pub fn show_states(self) -> Result<Value, Errors> {
        let chunks = self.show_low(None)?;
        let files: IndexSet<_> =
            chunks.iter().filter_map(|it| it.get("__sls__")?.as_str()).collect();
        Ok(files.into_iter().collect())
    }

    /// `ids` has commas between them.
    pub fn has_ids(self, ids: &str, mods: &Value) -> Result<bool, Errors> {
        let chunks = self.show_low(Some(mods))?;
        Ok(ids.split(',').all(|id| chunks.iter().any(|it| it.get("__id__") == Some(&id.into()))))
    }
}

fn chunk(Unordered { low, included_from, .. }: &Unordered, order: f64) -> Value {
    let mut chunk = low.arguments.clone();
    let names = [("state", &low.state), ("fun", &low.function), ("name", &low.name)];
    let origin = [("__id__", &low.id), ("__sls__", &low.sls), ("__env__", &low.env)];
    names.into_iter().chain(origin).for_each(|(key, text)| chunk.insert(key, &text[..]));
    if !included_from.is_empty() {
        chunk.insert("__sls_included_from__", Value::from_iter(included_from.clone()));
    }
    chunk.insert(
        "order",
        if order.fract() == 0.0 { Value::Int(order as i64) } else { order.into() },
    );
    chunk.into()
}
