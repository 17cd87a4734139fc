//! The record that keeps a publish from being taken twice.
//!
//! ```text
//! version = 1 | cluster key's name (16) | last serial (8, big-endian) | job marks (16 each, oldest first)
//! ```

use std::collections::VecDeque;

use skosh_data::value::Value;

use crate::{Error, Job, seal::short_hash};

const VERSION: u8 = 1;

/// How many jobs are remembered; Salt's minion remembers 100. For a clustered master, which sends
/// no serial, they are the only guard.
const MAX_MARKS: usize = 256;

/// The replay record for one Salt master. The default has seen nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    /// Serials start again with each cluster key.
    key_name: [u8; 16],
    serial: i64,
    marks: VecDeque<[u8; 16]>,
}

impl Seen {
    /// Records the job, unless it is a replay.
    pub(crate) fn admit(&mut self, key_name: [u8; 16], serial: Option<i64>, job: &Job) -> bool {
        // The jid alone is not enough, because each batch of a batch run has the same one with
        // other targets.
        let mut mark = Value::from(job.jid.as_str()).encode();
        job.target.encode_into(&mut mark);
        job.calls.iter().for_each(|(fun, _)| mark.extend(fun.as_bytes()));
        let mark = short_hash(&mark);
        let is_old = |serial| key_name == self.key_name && serial <= self.serial;
        if serial.is_some_and(is_old) || self.marks.contains(&mark) {
            return false;
        }
        if let Some(serial) = serial {
            (self.key_name, self.serial) = (key_name, serial);
        }
        if self.marks.len() == MAX_MARKS {
            self.marks.pop_front();
        }
        self.marks.push_back(mark);
        true
    }

    /// The stored form, which takes a little over 4 KiB at most.
    pub fn to_stored(&self) -> Vec<u8> {
        let mut stored = [&[VERSION], &self.key_name[..], &self.serial.to_be_bytes()].concat();
        stored.extend(self.marks.iter().flatten());
        stored
    }

    pub fn from_stored(stored: &[u8]) -> Result<Self, Error> {
        let read = || {
            let (key_name, rest) = stored.strip_prefix(&[VERSION])?.split_first_chunk()?;
            let (serial, rest) = rest.split_first_chunk()?;
            let (marks, rest) = rest.as_chunks();
            (rest.is_empty() && marks.len() <= MAX_MARKS).then(|| Self {
                key_name: *key_name,
                serial: i64::from_be_bytes(*serial),
                marks: marks.iter().copied().collect(),
            })
        };
        read().ok_or(Error::Damaged("record of Salt's jobs"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job_load;

    const KEY: [u8; 16] = [1; 16];

    fn job(jid: usize) -> Job {
        Job::parse(&job_load(&jid.to_string(), None).into()).unwrap()
    }

    #[test]
    fn serials_must_rise_until_the_key_changes() {
        let mut seen = Seen::default();
        assert!(seen.admit(KEY, Some(5), &job(1)));
        assert!(!seen.admit(KEY, Some(5), &job(2)) && !seen.admit(KEY, Some(4), &job(2)));
        assert!(seen.admit([2; 16], Some(1), &job(2)));
    }

    #[test]
    fn a_jid_comes_again_only_for_other_targets() {
        let mut seen = Seen::default();
        assert!(seen.admit(KEY, Some(1), &job(1)) && !seen.admit(KEY, Some(2), &job(1)));
        assert!(seen.admit(KEY, Some(3), &Job { target: "next-batch".into(), ..job(1) }));
    }

    #[test]
    fn the_oldest_job_is_forgotten_at_the_limit() {
        let mut seen = Seen::default();
        assert!((0..=MAX_MARKS).all(|jid| seen.admit(KEY, None, &job(jid))));
        let stored = seen.to_stored();
        let mut seen = Seen::from_stored(&stored).unwrap();
        assert!(!seen.admit(KEY, None, &job(1)) && seen.admit(KEY, None, &job(0)));
        assert!(Seen::from_stored(&[stored, vec![0; 16]].concat()).is_err());
    }

    #[test]
    fn the_stored_sample_still_refuses_its_job() {
        let sample = include_bytes!("../samples/seen-v1.bin");
        let mut seen = Seen::from_stored(sample).unwrap();
        assert!(!seen.admit(KEY, Some(6), &job(1)) && !seen.admit(KEY, Some(5), &job(2)));
        assert_eq!(seen.to_stored(), sample);
        assert!(Seen::from_stored(&sample[..sample.len() - 1]).is_err());
    }
}
