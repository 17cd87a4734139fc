//! The two clocks: a monotonic one for every decision, and the wall clock for people to read.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use skosh_core::time::Instant;
use skosh_data::calendar::WallTime;

static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);

/// A deadline beyond this is as good as never, and might overflow the system's clock.
const FURTHEST: Duration = Duration::from_secs(10 * 365 * 86_400);

/// The time since the first call, which a daemon makes as it starts.
pub fn now() -> Instant {
    Instant::START + START.elapsed().into()
}

pub fn to_std(instant: Instant) -> std::time::Instant {
    *START + Duration::from_millis(instant.as_millis()).min(FURTHEST)
}

/// The wall clock's time. A clock set before 1970 reads as 1970.
pub fn wall() -> WallTime {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    WallTime(since.as_micros().try_into().unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_of_never_does_not_overflow() {
        assert!(to_std(Instant::from_millis(u64::MAX)) > to_std(now()));
    }
}
