//! How a job takes its turn on each minion, and what an operator can do about that afterwards.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pace {
    /// It is sent as soon as the minion has room for it.
    AtOnce,
    /// It waits until the minion has finished the jobs that were queued before it.
    Queued,
    /// It is queued, and also waits for a place in the batch.
    Rollout(RolloutPlan),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolloutPlan {
    /// How many minions run the job at once.
    pub batch: Portion,
    /// How long a place stays empty after its minion has finished.
    pub batch_wait_ms: u64,
    /// Once this many have failed, no more start.
    pub max_failures: Option<Portion>,
}

/// Some of a target's minions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Portion {
    Count(usize),
    Percent(f64),
}

impl FromStr for Portion {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let portion = match text.strip_suffix('%') {
            Some(percent) => {
                percent.parse().ok().filter(|percent| *percent > 0.0).map(Self::Percent)
            }
            None => text.parse().ok().filter(|count| *count > 0).map(Self::Count),
        };
        portion.ok_or(
            "a batch size or a limit on failures is a number above zero, like 10, or a share, like 25%",
        )
    }
}

impl Portion {
    /// A share is rounded down as in Salt, but never to nothing.
    pub fn of(self, minions: usize) -> usize {
        match self {
            Self::Count(count) => count.max(1),
            Self::Percent(percent) => ((percent * minions as f64 / 100.0) as usize).max(1),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Steering {
    Pause,
    Resume,
    /// Withdraws the job wherever it has not been sent, or only among the given ids.
    Cancel(Option<Vec<String>>),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_portion_is_a_count_or_a_share_and_never_empty() {
        let of = |text: &str, minions| text.parse::<Portion>().ok().map(|size| size.of(minions));
        assert_eq!(
            [of("3", 10), of("25%", 10), of("1%", 10), of("29%", 100)],
            [3, 2, 1, 29].map(Some)
        );
        assert_eq!([of("0", 10), of("0%", 10), of("-1", 10), of("ten", 10)], [None; 4]);
    }
}
