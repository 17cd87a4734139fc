//! Salt's mine, as one minion feeds and reads it.

use skosh_api::mine::Query;
use skosh_data::{
    map,
    value::{Map, Value},
};

use crate::{Error, Session};

impl Session {
    /// Adds entries, or replaces those of the same names. With `clear`, all others go.
    pub async fn mine_send(&self, entries: &Map, clear: bool) -> Result<(), Error> {
        // Salt 3008.6 fails on a request that has `clear` set.
        if clear {
            self.ask("_mine_flush", map! {}).await?;
        }
        if entries.is_empty() {
            return Ok(());
        }
        match self.ask("_mine", map! { "data" => entries.clone(), "clear" => false }).await? {
            Value::Bool(true) => Ok(()),
            _ => Err(Error::declined("it did not store the mine's data; see its log")),
        }
    }

    pub async fn mine_delete(&self, name: &str) -> Result<(), Error> {
        self.ask("_mine_delete", map! { "fun" => name }).await.map(drop)
    }

    /// It leaves `exclude_minion` to the caller.
    pub async fn mine_get(&self, query: &Query) -> Result<Map, Error> {
        let Query { tgt, fun, tgt_type, .. } = query.clone();
        match self
            .ask("_mine_get", map! { "tgt" => tgt, "fun" => fun, "tgt_type" => tgt_type })
            .await?
        {
            Value::Map(found) => Ok(found),
            _ => Err(Error::Malformed("answer from the mine")),
        }
    }
}
