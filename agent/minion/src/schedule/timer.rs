//! When one entry runs. It reads no clock: each call is told the time.
//!
//! An interval runs on the steady clock, and the calendar only carries it over a restart. `when` and
//! `cron` follow the local time. However many runs were missed, an entry is only ever due once.

use skosh_api::{
    catalogue::CATALOGUE,
    schedule::{Entry, Timing},
};
use skosh_core::time::{Duration, Instant};

/// A clock that shows less than 2020 has not been set.
const EARLIEST: u64 = 1_577_836_800;
/// If the clock steps back by less than this, as at the end of summer time, the repeated moments do
/// not run twice.
const MAX_REPEAT: u64 = 3 * 3600;
/// How soon a step of the clock is noticed, in seconds.
const POLL_INTERVAL: u64 = 60;
/// Shorter intervals are not worth a write for each run, and begin again at a restart.
const MIN_REMEMBERED: u64 = 60;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub steady: Instant,
    /// Seconds since 1970.
    pub utc: u64,
    pub local: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Due,
    /// Poll again at that time, or when the entry stops being held.
    Wait(Option<Instant>),
}

#[derive(Debug)]
pub(crate) struct Timer {
    /// The last run, or else when the entry was first seen: in UTC for an interval, else local.
    last: Option<u64>,
    /// Stands in for `last` while the clock is far behind that.
    set_back_to: Option<u64>,
    /// When the interval ends.
    due: Instant,
    runs_on_start: bool,
    /// When a run that is due has waited out its splay.
    splayed: Option<Instant>,
}

impl Timer {
    /// `last` is what [`remembered`](Self::remembered) gave before a restart.
    pub(crate) fn new(entry: &Entry, last: Option<u64>, now: Now) -> Self {
        // A missed reboot or restart is not made up, since the machine has just started anyway. On
        // a disk that loses writes, making it up would restart the machine for ever.
        let is_covered_by_a_start = CATALOGUE.function_or_default(&entry.function).restarts;
        let (mut last, mut due) = (last.filter(|_| !is_covered_by_a_start), now.steady);
        if let Timing::Every(seconds) = entry.timing {
            let passed = now.utc.saturating_sub(*last.get_or_insert(now.utc));
            due = due + Duration::from_secs(seconds.saturating_sub(passed));
        }
        Self { last, set_back_to: None, due, runs_on_start: entry.run_on_start, splayed: None }
    }

    /// What to store for the next start.
    pub(crate) fn remembered(&self, entry: &Entry) -> Option<u64> {
        let is_worth_it = match &entry.timing {
            Timing::Every(seconds) => *seconds >= MIN_REMEMBERED,
            Timing::At(moments) => !moments.is_empty(),
        };
        self.last.filter(|&last| is_worth_it && last >= EARLIEST)
    }

    /// An entry that `is_held` stays due, and its splay begins when it is released, so that a whole
    /// fleet does not call a master at the moment that it comes back. `noise` picks the splay.
    pub(crate) fn poll(&mut self, entry: &Entry, now: Now, is_held: bool, noise: u64) -> Step {
        let next = self.next(entry, now);
        if !self.runs_on_start
            && self.splayed.is_none()
            && next.is_none_or(|next| next > now.steady)
        {
            return Step::Wait(next);
        }
        if is_held {
            self.splayed = None;
            return Step::Wait(None);
        }
        let (least, most) = (entry.splay.0 * 1000, entry.splay.1 * 1000);
        let splay = Duration::from_millis(least + noise % (most - least + 1));
        let start = *self.splayed.get_or_insert(now.steady + splay);
        if start > now.steady {
            return Step::Wait(Some(start));
        }
        (self.runs_on_start, self.splayed) = (false, None);
        match entry.timing {
            Timing::Every(seconds) => {
                (self.last, self.due) = (Some(now.utc), now.steady + Duration::from_secs(seconds));
            }
            Timing::At(_) if now.local < EARLIEST => {}
            Timing::At(_) => self.last = self.handled(now.local).max(now.local).into(),
        }
        Step::Due
    }

    /// The local time up to which moments have been dealt with.
    fn handled(&mut self, local: u64) -> u64 {
        let is_far_ahead = |time: u64| time > local + MAX_REPEAT;
        let last = *self.last.get_or_insert(local);
        // `last` is kept, in case it is the clock that is wrong now and is put right later.
        let stand_in = self.set_back_to.filter(|&time| !is_far_ahead(time)).unwrap_or(local);
        self.set_back_to = is_far_ahead(last).then_some(stand_in);
        self.set_back_to.unwrap_or(last)
    }

    /// When it is next due, or when to look at the calendar again.
    fn next(&mut self, entry: &Entry, now: Now) -> Option<Instant> {
        let wait = match &entry.timing {
            Timing::Every(_) => return Some(self.due),
            Timing::At(moments) if moments.is_empty() => return None,
            Timing::At(_) if now.local < EARLIEST => POLL_INTERVAL,
            Timing::At(moments) => {
                let handled = self.handled(now.local);
                let next = moments.iter().filter_map(|moments| moments.after(handled)).min();
                next.map_or(POLL_INTERVAL, |next| next.saturating_sub(now.local))
            }
        };
        Some(now.steady + Duration::from_secs(wait.min(POLL_INTERVAL)))
    }
}

#[cfg(test)]
mod tests {
    use skosh_data::yaml;

    use super::*;

    const HOUR: u64 = 3600;
    const DAY: u64 = 24 * HOUR;
    /// The start of Friday, 25 December 2026.
    const MIDNIGHT: u64 = 1_798_156_800;

    /// A machine with one entry, whose clocks show midnight.
    struct Machine {
        entry: Entry,
        timer: Timer,
        now: Now,
        is_offline: bool,
        noise: u64,
    }

    impl Machine {
        fn new(options: &str) -> Self {
            let options = format!("{{function: a.b, {options}}}");
            let entry = Entry::parse(&yaml::parse(&options, 1).unwrap().to_value()).unwrap();
            let now = Now { steady: Instant::START, utc: MIDNIGHT, local: MIDNIGHT };
            Self { timer: Timer::new(&entry, None, now), entry, now, is_offline: false, noise: 0 }
        }

        fn step_clock(&mut self, seconds: i64) {
            self.now.utc = self.now.utc.strict_add_signed(seconds);
            self.now.local = self.now.local.strict_add_signed(seconds);
        }

        fn restart_after(&mut self, seconds: i64) {
            self.step_clock(seconds);
            self.now.steady = Instant::START;
            self.timer = Timer::new(&self.entry, self.timer.remembered(&self.entry), self.now);
        }

        /// Wakes only when the timer asks. Gives the seconds from now at which it ran.
        fn live(&mut self, seconds: u64) -> Vec<u64> {
            let (start, mut runs) = (self.now.steady, Vec::new());
            let end = start + Duration::from_secs(seconds);
            while self.now.steady < end {
                match self.timer.poll(&self.entry, self.now, self.is_offline, self.noise) {
                    Step::Due => runs.push(self.now.steady.since(start).as_secs()),
                    Step::Wait(until) => {
                        let until = until.unwrap_or(end).min(end);
                        self.step_clock(until.since(self.now.steady).as_secs() as i64);
                        self.now.steady = until;
                    }
                }
            }
            runs
        }
    }

    #[test]
    fn an_interval_ignores_steps_of_the_clock() {
        let mut machine = Machine::new("hours: 1");
        assert_eq!(machine.live(HOUR + 10), [0, HOUR]);
        for step in [10 * DAY as i64, -(MIDNIGHT as i64)] {
            machine.step_clock(step);
            assert_eq!(machine.live(HOUR), [HOUR - 10]);
        }
    }

    #[test]
    fn an_interval_goes_on_across_restarts_and_a_long_absence_is_made_up_once() {
        let mut machine = Machine::new("days: 1, run_on_start: false");
        assert_eq!(machine.live(10 * HOUR), [0; 0]);
        machine.restart_after(10 * HOUR as i64);
        assert_eq!(machine.live(5 * HOUR), [4 * HOUR]);
        machine.restart_after(30 * DAY as i64);
        assert_eq!(machine.live(DAY + 1), [0, DAY]);
        machine.restart_after(-(MIDNIGHT as i64));
        assert_eq!(machine.live(DAY + 1), [DAY]);
    }

    #[test]
    fn a_start_and_a_missed_run_are_one_run() {
        let mut machine = Machine::new("cron: '30 2 * * *', run_on_start: true");
        assert_eq!(machine.live(HOUR), [0]);
        machine.restart_after(3 * DAY as i64);
        assert_eq!(machine.live(HOUR), [0]);
    }

    #[test]
    fn moments_missed_while_off_or_offline_are_made_up_once() {
        let mut machine = Machine::new("when: [2:00am, '3:00']");
        assert_eq!(machine.live(DAY), [2 * HOUR, 3 * HOUR]);
        machine.restart_after(HOUR as i64);
        assert_eq!(machine.live(1), [0; 0]);
        machine.restart_after(7 * DAY as i64 - 1);
        assert_eq!(machine.live(2 * HOUR), [0, HOUR]);
        machine.is_offline = true;
        assert_eq!(machine.live(7 * DAY + HOUR), [0; 0]);
        machine.is_offline = false;
        assert_eq!(machine.live(HOUR), [0]);
    }

    #[test]
    fn a_reboot_that_was_missed_while_off_is_not_made_up() {
        let mut machine = Machine::new("when: 2am");
        machine.entry.function = "system.reboot".into();
        assert_eq!(machine.live(DAY), [2 * HOUR]);
        machine.restart_after(DAY as i64);
        assert_eq!(machine.live(DAY), [2 * HOUR]);
    }

    #[test]
    fn summer_time_neither_skips_nor_repeats_a_run() {
        let mut machine = Machine::new("cron: '30 2 * * *'");
        assert_eq!(machine.live(2 * HOUR), [0; 0]);
        machine.now.local += HOUR;
        assert_eq!(machine.live(DAY), [0, DAY - HOUR / 2]);
        machine.now.local -= HOUR;
        assert_eq!(machine.live(DAY + HOUR), [DAY + HOUR / 2]);
    }

    #[test]
    fn a_boot_with_a_wrong_clock_causes_no_run() {
        for error in [MIDNIGHT as i64, 400 * DAY as i64] {
            let mut machine = Machine::new("when: 2am");
            assert_eq!(machine.live(3 * HOUR), [2 * HOUR]);
            machine.restart_after(-error);
            assert_eq!(machine.live(HOUR), [0; 0]);
            machine.step_clock(error);
            assert_eq!(machine.live(DAY), [22 * HOUR]);
        }
    }

    #[test]
    fn a_clock_that_was_years_ahead_does_not_stop_the_calendar() {
        let mut machine = Machine::new("when: 2am");
        assert_eq!(machine.live(HOUR), [0; 0]);
        machine.step_clock(1000 * DAY as i64);
        assert_eq!(machine.live(60), [0]);
        machine.step_clock(-1000 * DAY as i64 - 60);
        assert_eq!(machine.live(2 * DAY), [HOUR, DAY + HOUR]);
    }

    #[test]
    fn splay_stays_in_its_range_and_begins_when_the_master_is_back() {
        for (noise, splay) in [(0, 10), (20_000, 30), (20_001, 10)] {
            let mut machine = Machine::new("cron: '@hourly', splay: {start: 10, end: 30}");
            machine.noise = noise;
            assert_eq!(machine.live(3 * HOUR), [HOUR + splay, 2 * HOUR + splay]);
            machine.is_offline = true;
            assert_eq!(machine.live(HOUR / 2), [0; 0]);
            machine.is_offline = false;
            assert_eq!(machine.live(60), [splay]);
        }
    }

    #[test]
    fn a_short_interval_stores_nothing_and_a_spent_start_never_wakes() {
        for (options, is_stored) in [("seconds: 59", false), ("seconds: 60", true)] {
            let machine = Machine::new(options);
            assert_eq!(machine.timer.remembered(&machine.entry).is_some(), is_stored);
        }
        let mut machine = Machine::new("run_on_start: true");
        assert_eq!(machine.live(DAY), [0]);
        assert_eq!(machine.timer.poll(&machine.entry, machine.now, false, 0), Step::Wait(None));
    }
}
