//! The jobs that a minion gives itself, by its settings and its pillar. It decides which are due;
//! `daemon::scheduled` runs them and delivers their results.

pub(crate) mod stored;
mod timer;

use std::rc::Rc;

use skosh_api::{
    catalogue::CATALOGUE,
    mine,
    policy::PillarPolicy,
    schedule,
    schedule::{ENABLED, Entry},
};
use skosh_core::{time::Instant, wire::Digest};
use skosh_data::{
    map,
    output::{is_truthy, python_str},
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

pub(crate) use self::timer::Now;
use self::{
    stored::Stored,
    timer::{Step, Timer},
};
use crate::job::{Failure, Shared};

/// The name of the entry that runs `startup_states`. Salt's own entries begin with two underscores
/// too.
const STARTUP: &str = "__startup_states";
/// Salt's name for the entry that runs `mine.update`.
pub(crate) const MINE: &str = "__mine_interval";

/// The pillar's policy. `skosh-minion call` has no running agent, so it reads the stored one.
pub(crate) fn policy(shared: &Shared) -> Result<PillarPolicy, Failure> {
    if let Some(daemon) = shared.daemon() {
        return Ok(daemon.policy());
    }
    let stored = Stored::read(&shared.settings().state_dir);
    Ok(stored.map_err(|error| format!("The stored schedule cannot be read: {error}"))?.policy)
}

/// An enabled entry, with what each of its runs needs.
pub(crate) struct ArmedEntry {
    pub name: String,
    pub entry: Entry,
    /// What a master is told of each run.
    pub call: Value,
    /// A digest of `call`, by which a job in the ledger refers to it.
    pub tag: u32,
}

impl ArmedEntry {
    fn new(name: String, entry: Entry) -> Rc<Self> {
        let call = map! {
            "schedule" => &name[..], "fun" => &entry.function[..],
            "fun_args" => entry.arguments.to_salt(), "metadata" => entry.metadata.clone(),
        };
        let [a, b, c, d, ..] = Digest::of(&[&call.encode()]).0;
        Rc::new(Self { name, entry, call, tag: u32::from_le_bytes([a, b, c, d]) })
    }
}

/// The arguments of `state.apply` that make its run another one than the usual highstate.
pub(crate) const NOT_PLAIN: [&str; 6] =
    ["mods", "saltenv", "pillarenv", "pillar", "exclude", "concurrent"];

fn is_plain_highstate(Entry { function, arguments, .. }: &Entry) -> bool {
    ["state.apply", "state.highstate"].contains(&&**function)
        && arguments.positional.is_empty()
        && !NOT_PLAIN.iter().any(|name| arguments.named.get(name).is_some_and(is_truthy))
}

struct Slot {
    armed: Rc<ArmedEntry>,
    timer: Timer,
    /// Each run holds a clone of this, so its count is the number of runs.
    runs: Rc<()>,
}

/// A run that is to begin. It counts against `maxrunning` until this is dropped.
pub(crate) struct ScheduledRun {
    pub armed: Rc<ArmedEntry>,
    _counted: Rc<()>,
}

#[derive(Default)]
pub(crate) struct Schedule {
    slots: Vec<Slot>,
    pub stored: Stored,
    /// Whether a highstate has a kept plan to fall back on, and so need not wait for a master.
    pub has_kept_plan: bool,
    /// The entry for `startup_states` as it was at the start. A reload does not change or repeat
    /// it.
    startup: Option<Entry>,
}

impl Schedule {
    pub(crate) fn new(stored: Stored, startup: Option<Entry>) -> Self {
        Self { slots: Vec::new(), stored, has_kept_plan: false, startup }
    }

    /// Reads the entries again. One whose name and timing are unchanged keeps its timer.
    pub(crate) fn arrange(&mut self, settings: &MinionSettings, now: Now) {
        let from_pillar = self.stored.policy.schedule().unwrap_or_else(|why| {
            log::warn!("the pillar's schedule will not run: {why}");
            Map::new()
        });
        let (mut entries, mut is_on) = (Vec::<(String, Entry)>::new(), true);
        // As in Salt, the settings override the pillar. Their mistakes were logged as they were
        // read.
        for (source, is_pillar) in [(&from_pillar, true), (&settings.schedule, false)] {
            is_on = source.get(ENABLED).map_or(is_on, |on| schedule::flag(on) != Ok(false));
            for ((key, _), entry) in source.iter().zip(schedule::parse_entries(source)) {
                let name = python_str(key);
                entries.retain(|(other, _)| *other != name);
                match entry {
                    Some(Ok(entry)) if entry.enabled => entries.push((name, entry)),
                    Some(Err(why)) if is_pillar => {
                        log::warn!("the pillar's schedule: {}", schedule::complaint(key, &why));
                    }
                    _ => {}
                }
            }
        }
        entries.retain(|(name, _)| is_on && name != STARTUP);
        if let Some(entry) = &self.startup {
            entries.insert(0, (STARTUP.into(), entry.clone()));
        }
        let feeds_mine = self.stored.policy.feeds_mine()
            || settings.written.get(mine::FUNCTIONS).is_some_and(is_truthy);
        if let Some(entry) = settings.mine_updates.as_ref().filter(|_| feeds_mine) {
            entries.retain(|(name, _)| name != MINE);
            entries.push((MINE.into(), entry.clone()));
        }

        let mut old = std::mem::take(&mut self.slots);
        for (name, entry) in entries {
            let before = old.iter().position(|slot| slot.armed.name == name);
            let (timer, runs) = match before.map(|at| old.swap_remove(at)) {
                Some(slot) if slot.armed.entry.timing == entry.timing => (slot.timer, slot.runs),
                Some(slot) => (Timer::new(&entry, None, now), slot.runs),
                None => {
                    let last = self.stored.last.get(&name).and_then(Value::as_int);
                    (Timer::new(&entry, last.map(|last| last as u64), now), Rc::default())
                }
            };
            let armed = ArmedEntry::new(name, entry);
            self.slots.push(Slot { armed, timer, runs });
        }
    }

    /// The runs that begin now, and when to ask again. `seed` differs between minions.
    pub(crate) fn poll(
        &mut self,
        now: Now,
        is_connected: bool,
        seed: u32,
    ) -> (Vec<ScheduledRun>, Option<Instant>) {
        let (mut due, mut deadline) = (Vec::new(), None);
        self.stored.last.0.clear();
        for Slot { armed, timer, runs } in &mut self.slots {
            let ArmedEntry { name, entry, .. } = &**armed;
            let is_held = !is_connected
                && CATALOGUE.function_or_default(&entry.function).needs_master
                && !(self.has_kept_plan && is_plain_highstate(entry));
            let parts = [&seed.to_le_bytes(), name.as_bytes(), &now.utc.to_le_bytes()];
            let noise = u64::from_le_bytes(Digest::of(&parts).0);
            loop {
                match timer.poll(entry, now, is_held, noise) {
                    Step::Wait(until) => break deadline = deadline.into_iter().chain(until).min(),
                    Step::Due if Rc::strong_count(runs) > entry.maxrunning => {
                        let name = skosh_data::text::quoted(name);
                        log::warn!("schedule {name} skips a run: `maxrunning` are still going");
                    }
                    Step::Due => {
                        due.push(ScheduledRun { armed: armed.clone(), _counted: runs.clone() })
                    }
                }
            }
            if let Some(last) = timer.remembered(entry) {
                self.stored.last.insert(&name[..], last as i64);
            }
        }
        for ScheduledRun { armed, .. } in due.iter().filter(|run| run.armed.entry.return_job) {
            self.stored.calls.insert(armed.tag, armed.call.clone());
        }
        (due, deadline)
    }

    /// A run that is out of turn, unless `maxrunning` are still going. The entry's timer goes on.
    pub(crate) fn run_now(&mut self, name: &str, entry: Entry) -> Option<ScheduledRun> {
        let slot = self.slots.iter().find(|slot| slot.armed.name == name);
        let runs = slot.map(|slot| slot.runs.clone()).unwrap_or_default();
        if Rc::strong_count(&runs) > entry.maxrunning + 1 {
            return None;
        }
        let armed = ArmedEntry::new(name.into(), entry);
        self.stored.calls.insert(armed.tag, armed.call.clone());
        Some(ScheduledRun { armed, _counted: runs })
    }

    /// A run of `mine.update` outside its timing, if there is anything for it to send.
    pub(crate) fn mine_run(&self) -> Option<ScheduledRun> {
        let slot = self.slots.iter().find(|slot| slot.armed.name == MINE)?;
        Some(ScheduledRun { armed: slot.armed.clone(), _counted: slot.runs.clone() })
    }

    /// Drops the calls that no entry has and no job in the ledger refers to.
    pub(crate) fn prune(&mut self, held: &[u32]) {
        let tags = || self.slots.iter().map(|slot| &slot.armed.tag).chain(held);
        self.stored.calls.0.retain(|(tag, _)| tags().any(|&kept| *tag == kept.into()));
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use skosh_core::time::Duration;
    use skosh_data::yaml;
    use skosh_host::settings::Document;

    use super::*;

    fn at(seconds: u64) -> Now {
        let utc = 1_798_156_800 + seconds;
        Now { steady: Instant::START + Duration::from_secs(seconds), utc, local: utc }
    }

    fn arrange(schedule: &mut Schedule, settings: &str, pillar: &str, now: Now) {
        let document = Document::from_text(Path::new("minion"), settings).unwrap();
        let loaded = MinionSettings::from_document(Path::new("."), document).unwrap();
        schedule.stored.policy =
            PillarPolicy::of(&yaml::parse(pillar, 1).unwrap().to_value()).unwrap();
        schedule.arrange(&loaded.settings, now);
    }

    fn due(schedule: &mut Schedule, seconds: u64, is_connected: bool) -> Vec<String> {
        let (runs, _) = schedule.poll(at(seconds), is_connected, 0);
        runs.iter().map(|run| run.armed.entry.function.clone()).collect()
    }

    #[test]
    fn settings_win_over_pillar_and_a_change_keeps_the_others_time() {
        let mut schedule = Schedule::default();
        let pillar =
            "schedule: {a: {function: p.a, minutes: 1}, b: {function: p.b, minutes: 1}, c: 7}";
        arrange(&mut schedule, "schedule: {b: {function: s.b, minutes: 1}}", pillar, at(0));
        assert_eq!(due(&mut schedule, 0, true), ["p.a", "s.b"]);
        arrange(&mut schedule, "schedule: {b: {function: s.new, minutes: 1}}", pillar, at(30));
        assert_eq!(schedule.poll(at(30), true, 0).1, Some(at(60).steady));
        assert_eq!(due(&mut schedule, 60, true), ["p.a", "s.new"]);

        arrange(&mut schedule, "schedule: {enabled: false}", pillar, at(90));
        let (runs, deadline) = schedule.poll(at(900), true, 0);
        schedule.prune(&[]);
        assert!(runs.is_empty() && deadline.is_none());
        assert!(schedule.stored.last.is_empty() && schedule.stored.calls.is_empty());
    }

    #[test]
    fn the_mine_is_updated_at_the_start_and_each_interval_only_if_it_has_functions() {
        let times = |settings, pillar| {
            let mut schedule = Schedule::default();
            arrange(&mut schedule, settings, pillar, at(0));
            [0, 120, 3600].map(|seconds| due(&mut schedule, seconds, true) == ["mine.update"])
        };
        let functions = "mine_functions: {test.ping: []}";
        assert_eq!(times("", "{}"), [false; 3]);
        assert_eq!(times(functions, "{}"), [true, false, true]);
        assert_eq!(times("mine_interval: 2", functions), [true; 3]);
        assert_eq!(times("mine_interval: soon", functions), [true, false, true]);
        assert_eq!(times("mine_enabled: false", functions), [false; 3]);
    }

    #[test]
    fn runs_past_maxrunning_are_skipped() {
        let mut schedule = Schedule::default();
        arrange(
            &mut schedule,
            "schedule: {a: {function: a.b, seconds: 1, maxrunning: 2}}",
            "{}",
            at(0),
        );
        let mut going: Vec<_> = (0..5).flat_map(|n| schedule.poll(at(n), true, 0).0).collect();
        assert_eq!(going.len(), 2);
        going.pop();
        assert_eq!([4, 5].map(|n| due(&mut schedule, n, true).len()), [0, 1]);
    }

    #[test]
    fn states_wait_for_a_master_and_the_rest_does_not() {
        let startup = Entry::at_start("state.highstate", Vec::new());
        let mut schedule = Schedule::new(Stored::default(), Some(startup));
        let settings =
            "schedule: {a: {function: state.apply, hours: 1}, b: {function: cmd.run, hours: 1}}";
        arrange(&mut schedule, settings, "{}", at(0));
        for hour in 0..3 {
            assert_eq!(due(&mut schedule, hour * 3600, false), ["cmd.run"]);
        }
        assert_eq!(due(&mut schedule, 9000, true), ["state.highstate", "state.apply"]);
        arrange(&mut schedule, settings, "{}", at(9001));
        assert_eq!(due(&mut schedule, 9001, true), [""; 0]);
    }

    #[test]
    fn with_a_kept_plan_only_the_plain_highstate_does_not_wait() {
        let mut schedule = Schedule { has_kept_plan: true, ..Schedule::default() };
        let settings = "schedule: {a: {function: state.highstate, hours: 1}, \
                        b: {function: state.apply, args: [web], hours: 1}, \
                        c: {function: state.apply, kwargs: {saltenv: dev}, hours: 1}}";
        arrange(&mut schedule, settings, "{}", at(0));
        assert_eq!(due(&mut schedule, 0, false), ["state.highstate"]);
    }
}
