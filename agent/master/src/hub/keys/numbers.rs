//! Job numbers.
//!
//! A minion that has seen a number above the store's shows the store to be an old copy. So no number
//! may be sent before the store has it, or a higher one. A job that only reads stores a few numbers
//! ahead, and later ones of its kind take those with no write. Any other job takes a number above
//! them all, so that every copy from before that job is still found out.

use skosh_core::job::JobNumber;

use super::Keys;
use crate::store::{KeyName, Store};

/// How many numbers are stored ahead.
const SPARE_NUMBERS: u32 = 63;

impl Keys {
    /// The job must not be sent before the next commit has succeeded.
    pub(in crate::hub) fn next_job_number(
        &mut self,
        name: &KeyName,
        only_reads: bool,
        store: &mut Store,
    ) -> Option<JobNumber> {
        let key = self.keys.get_mut(name)?;
        let last = &mut key.record.last_number;
        if only_reads && key.spare_numbers > 0 {
            key.spare_numbers -= 1;
        } else {
            *last = last.next();
            key.spare_numbers =
                if only_reads { SPARE_NUMBERS.min(u32::MAX - last.count) } else { 0 };
            last.count += key.spare_numbers;
            store.save_last_number(name, *last);
        }
        Some(JobNumber { count: last.count - key.spare_numbers, ..*last })
    }
}
