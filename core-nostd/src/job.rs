//! How jobs are named, and how they can end.

use serde::{Deserialize, Serialize};

/// The longest job id, in bytes. Salt's have 20 digits.
pub const MAX_JID_LEN: usize = 32;
/// The longest name of a function, in bytes.
pub const MAX_FUNCTION_LEN: usize = 64;

/// Identifies a master. It is chosen at random when the master's store is created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(align(4))]
pub struct StoreId(pub [u8; 8]);

/// Tells one run of a minion from every other run, and from its clones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(align(4))]
pub struct BootNonce(pub [u8; 8]);

/// Names a job that may reach a minion through several masters, so that it runs once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(align(4))]
pub struct Origin(pub [u8; 8]);

/// Counts the jobs that one store has sent to one key. The default is "none yet".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobNumber {
    /// The epoch rises when the store is restored from a backup, so that no number is used twice.
    pub epoch: u32,
    pub count: u32,
}

impl JobNumber {
    #[must_use]
    pub fn next(self) -> Self {
        self.count.checked_add(1).map_or(self.next_epoch(), |count| Self { count, ..self })
    }

    #[must_use]
    pub fn next_epoch(self) -> Self {
        Self { epoch: self.epoch.saturating_add(1), count: 0 }
    }
}

/// Identifies a job on a minion: the master that sent it, and its number there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub store: StoreId,
    pub number: JobNumber,
}

/// How a job ended. A later version may add values. Only [`Status::RETURNED`] comes with a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status(pub u8);

impl Status {
    /// The function ran to its end, whether it succeeded or failed.
    pub const RETURNED: Self = Self(0);
    /// The minion claimed the job and then stopped.
    pub const INTERRUPTED: Self = Self(1);
    /// The minion has no record of the job.
    pub const UNKNOWN: Self = Self(2);
    /// The minion had no room for the job, and did not run it.
    pub const BUSY: Self = Self(3);
    /// The function ran and its return code is known, but its result could not be kept.
    pub const CUT: Self = Self(4);
    /// The same job also arrived through another master, and ran for that one.
    pub const RAN_ELSEWHERE: Self = Self(5);
    /// The job expired before it reached the minion. Only the master sets this.
    pub const LAPSED: Self = Self(6);
    /// The job is larger than the minion can take. Only the master sets this.
    pub const TOO_LARGE: Self = Self(7);
    /// The minion's key was withdrawn before the job was sent. Only the master sets this.
    pub const WITHDRAWN: Self = Self(8);
    /// The job history evicted the result to stay within its size. Only the master sets this.
    pub const DROPPED: Self = Self(9);
    /// An operator withdrew the job before it was sent. Only the master sets this.
    pub const CANCELLED: Self = Self(10);

    /// Whether this only says that no result is known, so that a late one should replace it.
    pub fn is_provisional(self) -> bool {
        matches!(self, Self::UNKNOWN | Self::LAPSED)
    }

    /// The text that is shown in place of the result, for a job that has none.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::RETURNED => "The job returned.",
            Self::INTERRUPTED => {
                "Job interrupted: the minion stopped or lost power after taking it. \
                 It may have run in part, and will not run again."
            }
            Self::UNKNOWN => {
                "Job outcome unknown: no record of it is left. \
                 It may have run, and will not run again."
            }
            Self::BUSY => "Job not run: the minion has too many unfinished jobs.",
            Self::CUT => {
                "Job ran, but its result was cut: it was over the limit for one result, \
                 or left the minion's outbox before it could be delivered."
            }
            Self::RAN_ELSEWHERE => {
                "Job not run again: it had reached the minion by another master."
            }
            Self::LAPSED => "Job lapsed: it did not reach the minion in time, and will not run.",
            Self::TOO_LARGE => "Job not run: its arguments are larger than this minion can take.",
            Self::WITHDRAWN => "Job not run: the minion's key was deleted or rejected first.",
            Self::DROPPED => "Job's result dropped: the history reached `job_cache_size`.",
            Self::CANCELLED => "Job not run: it was cancelled first.",
            _ => "Job ended in a way that only a later version of Skosh can name.",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_rising_when_the_count_runs_out() {
        let last = JobNumber { epoch: 3, count: u32::MAX };
        assert_eq!(last.next(), JobNumber { epoch: 4, count: 0 });
        assert!(last.next() > last);
    }
}
