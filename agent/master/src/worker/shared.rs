//! What a worker remembers of local files from one task to the next.
//!
//! When a whole fleet asks at once, most runs queue. A file that was read after a run was asked for
//! is as fresh as that run needs, so the worker does not ask for it again.

use std::{collections::HashMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Answer, Call};

/// The most bytes of answers that one worker remembers.
const MAX_SHARED: usize = 8 << 20;
/// What an entry is taken to cost besides its own bytes.
const OVERHEAD: usize = 128;

/// Lets a task share answers about files with others. Both times are on the master's clock.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Sharing {
    /// Only tasks with the same number read the same folders.
    pub tree: u64,
    /// When the run was asked for.
    pub asked: Duration,
    /// When this task began.
    pub began: Duration,
}

#[derive(Default)]
pub(super) struct Shared {
    /// By tree and encoded call: when the task that asked began, and the encoded answer.
    answers: HashMap<(u64, Vec<u8>), (Duration, Vec<u8>)>,
    bytes: usize,
}

fn key(sharing: Sharing, call: &Call) -> Option<(u64, Vec<u8>)> {
    use Call::*;
    matches!(
        call,
        Environments | List { .. } | Links { .. } | Read { .. } | ReadStart { .. } | Hash { .. }
    )
    .then(|| Some((sharing.tree, postcard::to_stdvec(call).ok()?)))?
}

impl Shared {
    pub(super) fn get(&self, sharing: Sharing, call: &Call) -> Option<Answer> {
        let (began, answer) = self.answers.get(&key(sharing, call)?)?;
        (*began >= sharing.asked).then(|| postcard::from_bytes(answer).ok())?
    }

    /// At the bound it starts afresh.
    pub(super) fn put(&mut self, sharing: Sharing, call: &Call, answer: &Answer) -> Option<()> {
        let (key, answer) = (key(sharing, call)?, postcard::to_stdvec(answer).ok()?);
        let bytes = Some(OVERHEAD + key.1.len() + answer.len()).filter(|it| *it <= MAX_SHARED)?;
        if self.bytes + bytes > MAX_SHARED {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.answers.insert(key, (sharing.began, answer));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(tree: u64, asked: u64, began: u64) -> Sharing {
        Sharing { tree, asked: Duration::from_secs(asked), began: Duration::from_secs(began) }
    }

    fn read(path: &str) -> Call {
        Call::Read { env: "base".into(), path: path.into() }
    }

    #[test]
    fn an_answer_serves_only_its_own_tree_and_runs_that_were_asked_for_before_it() {
        let (mut shared, secret) = (Shared::default(), Call::Decrypt { message: String::new() });
        shared.put(task(1, 1, 5), &read("a"), &Answer::Missing);
        shared.put(task(1, 1, 5), &secret, &Answer::Missing);
        let tasks = [task(1, 4, 9), task(1, 6, 9), task(2, 4, 9)];
        assert_eq!(tasks.map(|it| shared.get(it, &read("a")).is_some()), [true, false, false]);
        assert!(shared.get(tasks[0], &secret).is_none());
    }

    #[test]
    fn what_is_remembered_is_bounded() {
        let (mut shared, task) = (Shared::default(), task(1, 1, 1));
        for (path, len) in [("a", MAX_SHARED / 2), ("b", MAX_SHARED / 2), ("c", MAX_SHARED)] {
            shared.put(task, &read(path), &Answer::Bytes(vec![0; len]));
        }
        assert_eq!(
            ["a", "b", "c"].map(|it| shared.get(task, &read(it)).is_some()),
            [false, true, false]
        );
    }
}
