//! The memory that all the runners at work hold between them.

use std::{cell::Cell, rc::Rc};

use super::Error;

/// How many bytes the runners that are not small may hold between them.
pub(super) const MAX_RUNNER_BYTES: usize = 256 << 20;
/// A runner that holds no more than this is never refused, so `manage.why` for one minion always works.
const SMALL_RUNNER: usize = 1 << 20;
/// How many copies of a reply or a piece can be on their way at once: in the hub, in the runner, in
/// its batch, and in its command's buffer.
const COPIES: usize = 4;

/// The bytes that are held. Its clones share them.
#[derive(Clone, Default)]
pub(crate) struct Budget(Rc<Cell<usize>>);

/// One runner's part of a [`Budget`], until it is dropped.
pub(super) struct Share {
    budget: Budget,
    /// The largest reply or piece that has passed through the runner.
    largest: Cell<usize>,
    /// What it has gathered, and keeps to its end.
    gathered: Cell<usize>,
}

impl Share {
    pub(super) fn of(budget: &Budget) -> Self {
        Self { budget: budget.clone(), largest: Cell::new(0), gathered: Cell::new(0) }
    }

    pub(super) fn pass(&self, len: usize) -> Result<(), Error> {
        let more = len.saturating_sub(self.largest.get());
        self.take(COPIES * more).inspect(|()| self.largest.update(|it| it + more))
    }

    pub(super) fn gather(&self, len: usize) -> Result<(), Error> {
        self.take(len).inspect(|()| self.gathered.update(|it| it + len))
    }

    fn held(&self) -> usize {
        COPIES * self.largest.get() + self.gathered.get()
    }

    fn take(&self, more: usize) -> Result<(), Error> {
        let total = self.budget.0.get() + more;
        if more > 0 && total > MAX_RUNNER_BYTES && self.held() + more > SMALL_RUNNER {
            return Err(Error::NoRoom);
        }
        self.budget.0.set(total);
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.update(|total| total - self.held());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runners_share_one_bound_which_spares_the_small_and_is_freed_at_their_end() {
        let budget = Budget::default();
        let [first, second] = [(); 2].map(|()| Share::of(&budget));
        assert!(first.gather(MAX_RUNNER_BYTES - COPIES).is_ok() && first.pass(1).is_ok());
        assert!(first.pass(1).is_ok() && first.pass(2).is_err());
        assert!(second.gather(SMALL_RUNNER).is_ok() && second.gather(1).is_err());
        drop(first);
        assert!(second.gather(1).is_ok());
        assert_eq!(budget.0.get(), SMALL_RUNNER + 1);
    }
}
