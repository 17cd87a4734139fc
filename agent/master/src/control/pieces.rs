//! A runner's value on the socket. It can hold the whole history, and wraps results that are
//! already nested as deeply as a value may be. So its outer lists and maps are sent item by item.

use serde::{Deserialize, Serialize};
use skosh_data::value::{Map, Value};

use super::Packed;

/// A batch ends with the piece that takes it past this many bytes.
const BATCH_BYTES: usize = 64 << 10;
/// How many levels a runner puts around a minion's result, and so how many are ever split.
const LEVELS: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Whole(Packed),
    /// This many items follow.
    List(usize),
    /// This many keys follow, each with its value after it.
    Map(usize),
}

/// Splits a value into batches that each fit a reply.
pub fn split(value: Value) -> Vec<Vec<Piece>> {
    let mut pieces = Vec::new();
    push(value, 0, &mut pieces);
    let (mut batches, mut batch, mut bytes) = (Vec::new(), Vec::new(), 0);
    for piece in pieces {
        bytes += if let Piece::Whole(packed) = &piece { packed.0.len() } else { 1 };
        batch.push(piece);
        if bytes > BATCH_BYTES {
            batches.push(std::mem::take(&mut batch));
            bytes = 0;
        }
    }
    batches.extend((!batch.is_empty()).then_some(batch));
    batches
}

fn push(value: Value, level: usize, pieces: &mut Vec<Piece>) {
    // The outermost level is split without a try, since that would copy the whole value.
    if level > 0 {
        let packed = Packed::new(&value);
        let fits = || packed.0.len() <= BATCH_BYTES && skosh_core::value::check(&packed.0).is_ok();
        if level == LEVELS || fits() {
            return pieces.push(Piece::Whole(packed));
        }
    }
    match value {
        Value::List(items) => {
            pieces.push(Piece::List(items.len()));
            items.into_iter().for_each(|item| push(item, level + 1, pieces));
        }
        Value::Map(Map(pairs)) => {
            pieces.push(Piece::Map(pairs.len()));
            let items = pairs.into_iter().flat_map(|(key, value)| [key, value]);
            items.for_each(|item| push(item, level + 1, pieces));
        }
        scalar => pieces.push(Piece::Whole(Packed::new(&scalar))),
    }
}

/// Takes one value's pieces off `pieces`. `None` if they end too soon.
pub fn join(pieces: &mut impl Iterator<Item = Piece>) -> Option<Value> {
    match pieces.next()? {
        Piece::Whole(packed) => Some(packed.value()),
        Piece::List(len) => (0..len).map(|_| join(pieces)).collect(),
        Piece::Map(len) => {
            let pairs = (0..len).map(|_| Some((join(pieces)?, join(pieces)?)));
            pairs.collect::<Option<_>>().map(|pairs| Map(pairs).into())
        }
    }
}

#[cfg(test)]
mod tests {
    use skosh_core::value::MAX_DEPTH;
    use skosh_data::map;

    use super::*;

    /// The shape of `jobs.print_job`, whose results lie deepest.
    fn job(result: &Value, minions: usize) -> Value {
        let each =
            (0..minions).map(|id| (id.to_string().into(), map! { "return" => result.clone() }));
        map! { "jid" => map! { "Result" => Map(each.collect()), "Minions" => Vec::<Value>::new() } }
    }

    #[test]
    fn a_value_arrives_whole_however_deep_or_long_its_results() {
        let deepest = (0..MAX_DEPTH).fold(Value::Nil, |inner, _| vec![inner].into());
        assert!(Value::decode(&job(&deepest, 1).encode()).is_err());
        for value in [false.into(), job(&deepest, 2), job(&"x".repeat(1000).into(), 1000)] {
            let batches = split(value.clone());
            let len = |batch: &Vec<Piece>| postcard::to_stdvec(batch).unwrap().len();
            assert!(batches.iter().all(|batch| len(batch) < 2 * BATCH_BYTES));
            let mut pieces = batches.concat();
            assert_eq!(join(&mut pieces.iter().cloned()), Some(value));
            pieces.pop();
            assert_eq!(join(&mut pieces.into_iter()), None);
        }
    }
}
