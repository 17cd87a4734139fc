//! The file `schedule` in `state_dir`. Format version 1. A minion with no schedule has none.
//!
//! ```text
//! "SKSC" | version (1 byte) | MessagePack map | the first 8 bytes of the SHA-256 of all that
//!   orders: the pillar's policy
//!   last:   {an entry's name: seconds since 1970 of its last run}
//!   calls:  {a tag: {schedule, fun, fun_args, metadata}}, which describe the jobs in the ledger
//! ```

use std::{io, path::Path};

use skosh_api::policy::PillarPolicy;
use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_host::disk;

use crate::system::sealed::{self, Head};

pub(crate) const FILE: &str = "schedule";
const HEAD: Head = b"SKSC\x01";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stored {
    pub policy: PillarPolicy,
    pub last: Map,
    pub calls: Map,
}

impl Stored {
    pub(crate) fn read(state_dir: &Path) -> io::Result<Self> {
        let path = state_dir.join(FILE);
        Ok(Self::from_value(&disk::call(state_dir, move || sealed::read(HEAD, &path))??))
    }

    pub(crate) fn write(&self, state_dir: &Path) -> io::Result<()> {
        let (path, value) = (state_dir.join(FILE), self.to_value());
        disk::call(state_dir, move || sealed::write(HEAD, &path, &value))?
    }

    fn from_value(all: &Value) -> Self {
        let part = |name| all.get(name).and_then(Value::as_map).cloned().unwrap_or_default();
        Self { policy: PillarPolicy(part("orders")), last: part("last"), calls: part("calls") }
    }

    fn to_value(&self) -> Value {
        if *self == Self::default() {
            return Value::Nil;
        }
        let Self { policy, last, calls } = self.clone();
        map! { "orders" => policy.0, "last" => last, "calls" => calls }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &[u8] = include_bytes!("../../samples/schedule-v1.bin");

    #[test]
    fn the_sample_opens_and_damage_is_noticed() {
        let decode = |bytes: &[u8]| sealed::decode(HEAD, bytes);
        let stored = Stored::from_value(&decode(SAMPLE).unwrap());
        let entry = map! { "function" => "state.apply", "when" => "2am" };
        assert_eq!(stored.policy.schedule().unwrap().get("nightly"), Some(&entry));
        assert_eq!(stored.last.get("nightly"), Some(&1_798_164_000.into()));
        assert_eq!(stored.calls.0[0].1.get("fun"), Some(&"state.apply".into()));
        assert_eq!(sealed::encode(HEAD, &stored.to_value()), SAMPLE);
        for at in 0..SAMPLE.len() {
            let mut flipped = SAMPLE.to_vec();
            flipped[at] ^= 1;
            assert_eq!((decode(&flipped), decode(&SAMPLE[..at])), (None, None));
        }
    }
}
