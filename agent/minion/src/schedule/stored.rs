//! The file `schedule` in `state_dir`. Format version 1. A minion with no schedule has none.
//!
//! ```text
//! "SKSC" | version (1 byte) | MessagePack map | the first 8 bytes of the SHA-256 of all that
//!   orders: the pillar's policy
//!   last:   {an entry's name: seconds since 1970 of its last run}
//!   calls:  {a tag: {schedule, fun, fun_args, metadata}}, which describe the jobs in the ledger
//! ```

use std::{fs, io, path::Path};

use skosh_api::policy::PillarPolicy;
use skosh_core::wire::Digest;
use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_host::{disk, durable};

pub(crate) const FILE: &str = "schedule";
const HEAD: &[u8] = b"SKSC\x01";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stored {
    pub policy: PillarPolicy,
    pub last: Map,
    pub calls: Map,
}

impl Stored {
    pub(crate) fn read(state_dir: &Path) -> io::Result<Self> {
        let path = state_dir.join(FILE);
        match disk::call(state_dir, move || fs::read(path))? {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            bytes => Self::decode(&bytes?).ok_or_else(|| io::Error::other("it is damaged")),
        }
    }

    pub(crate) fn write(&self, state_dir: &Path) -> io::Result<()> {
        let (path, bytes) =
            (state_dir.join(FILE), (*self != Self::default()).then(|| self.encode()));
        disk::call(state_dir, move || match bytes {
            Some(bytes) => durable::write(path, bytes),
            None => match fs::remove_file(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            },
        })?
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (content, digest) = bytes.split_last_chunk()?;
        (Digest::of(&[content]).0 == *digest).then_some(())?;
        let all = Value::decode(content.strip_prefix(HEAD)?).ok()?;
        let part = |name| all.get(name)?.as_map().cloned();
        Some(Self {
            policy: PillarPolicy(part("orders")?),
            last: part("last")?,
            calls: part("calls")?,
        })
    }

    fn encode(&self) -> Vec<u8> {
        let (Self { policy, last, calls }, mut bytes) = (self.clone(), HEAD.to_vec());
        map! { "orders" => policy.0, "last" => last, "calls" => calls }.encode_into(&mut bytes);
        bytes.extend(Digest::of(&[&bytes]).0);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &[u8] = include_bytes!("../../samples/schedule-v1.bin");

    #[test]
    fn the_sample_opens_and_damage_is_noticed() {
        let stored = Stored::decode(SAMPLE).unwrap();
        let entry = map! { "function" => "state.apply", "when" => "2am" };
        assert_eq!(stored.policy.schedule().unwrap().get("nightly"), Some(&entry));
        assert_eq!(stored.last.get("nightly"), Some(&1_798_164_000.into()));
        assert_eq!(stored.calls.0[0].1.get("fun"), Some(&"state.apply".into()));
        assert_eq!(stored.encode(), SAMPLE);
        for at in 0..SAMPLE.len() {
            let mut flipped = SAMPLE.to_vec();
            flipped[at] ^= 1;
            assert_eq!((Stored::decode(&flipped), Stored::decode(&SAMPLE[..at])), (None, None));
        }
    }
}
