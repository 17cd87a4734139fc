//! The pillar policy: the schedule, the beacons and the blackout in a minion's pillar, and whether it
//! has functions for the mine. The minion keeps these, so they apply while no master is connected.

use skosh_core::wire::Digest;
use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use crate::mine;

/// The most that a pillar's schedule may take, and its beacons too, as MessagePack.
pub const MAX_POLICY: usize = 64 << 10;
/// The return of a job that a blackout stops.
pub const BLACKOUT: &str = "ERROR: the minion is in blackout mode. Set `minion_blackout` to False \
    in its pillar, and run saltutil.refresh_pillar";

/// The same for a blackout that the minion's grains ask for.
pub const GRAIN_BLACKOUT: &str = "ERROR: the minion is in blackout mode. Set `minion_blackout` to \
    False in its grains, and run saltutil.refresh_pillar";
/// Salt's key for what went wrong in a pillar.
pub const PILLAR_ERRORS: &str = "_errors";
/// What Salt says before those errors.
pub const PILLAR_FAILED: &str = "Pillar failed to render with the following messages:";

const SCHEDULE: &str = "schedule";
/// The key of pillar, and the setting, that holds the beacons.
pub const BEACONS: &str = "beacons";
/// The key of pillar, or the grain, that turns a blackout on.
pub const SWITCH: &str = "minion_blackout";
const WHITELIST: &str = "minion_blackout_whitelist";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a map of at most {} KiB", MAX_POLICY >> 10)]
pub struct BadEntries;

/// The policy's entries, under the keys that they have in the pillar. For most minions it is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PillarPolicy(pub Map);

impl PillarPolicy {
    /// The one function that runs under any blackout, since it is how a blackout is lifted.
    pub const EXEMPT_FUNCTION: &str = "saltutil.refresh_pillar";

    /// `None` if the pillar did not render, in which case the previous policy stays in force.
    pub fn of(pillar: &Value) -> Option<Self> {
        pillar.as_map().filter(|pillar| pillar.get(PILLAR_ERRORS).is_none()).map(Self::pick)
    }

    /// The blackout that a minion's grains ask for. It has the same keys as one in pillar.
    pub fn blackout_in(grains: &Value) -> Option<Self> {
        Self::pick(grains.as_map()?).into_blackout()
    }

    fn pick(pillar: &Map) -> Self {
        let mut policy = Map::new();
        for key in [SCHEDULE, SWITCH, WHITELIST, BEACONS] {
            match pillar.get(key).filter(|value| is_truthy(value)) {
                Some(_) if key == WHITELIST && policy.get(SWITCH).is_none() => {}
                // An oversized value is replaced by `true`. The minion then reports a schedule that
                // is not a map, and a blackout in the same pillar still applies.
                Some(value) if value.encode().len() > MAX_POLICY => policy.insert(key, true),
                Some(value) => policy.insert(key, value.clone()),
                None => {}
            }
        }
        // The functions themselves are fetched for each update, so that none is kept on the disk.
        if pillar.get(mine::FUNCTIONS).is_some_and(is_truthy) {
            policy.insert(mine::FUNCTIONS, true);
        }
        Self(policy)
    }

    /// Whether the pillar gives `mine.update` anything to send.
    pub fn feeds_mine(&self) -> bool {
        self.0.get(mine::FUNCTIONS).is_some()
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&[&Value::Map(self.0.clone()).encode()])
    }

    pub fn schedule(&self) -> Result<Map, BadEntries> {
        self.entries(SCHEDULE)
    }

    pub fn beacons(&self) -> Result<Map, BadEntries> {
        self.entries(BEACONS)
    }

    fn entries(&self, key: &str) -> Result<Map, BadEntries> {
        self.0.get(key).map_or(Some(Map::new()), |it| it.as_map().cloned()).ok_or(BadEntries)
    }

    /// Keeps only what [`blocks`](Self::blocks) needs. `None` unless there is a blackout.
    pub fn into_blackout(mut self) -> Option<Self> {
        self.0.remove(SCHEDULE);
        self.0.remove(BEACONS);
        self.0.remove(mine::FUNCTIONS);
        (!self.0.is_empty()).then_some(self)
    }

    /// Whether a blackout stops the function.
    pub fn blocks(&self, function: &str) -> bool {
        let allowed = self.0.get(WHITELIST).and_then(Value::as_list).unwrap_or_default();
        self.0.get(SWITCH).is_some()
            && function != Self::EXEMPT_FUNCTION
            && !allowed.iter().any(|name| name.as_str() == Some(function))
    }
}

#[cfg(test)]
mod tests {
    use skosh_data::map;

    use super::*;

    #[test]
    fn a_policy_holds_nothing_else_of_the_pillar() {
        let pillar = map! { "password" => "x", SWITCH => false, WHITELIST => vec!["a.b".into()] };
        assert_eq!(PillarPolicy::of(&pillar), Some(PillarPolicy::default()));
        assert_eq!(PillarPolicy::of(&map! { "_errors" => "x" }), None);
    }

    #[test]
    fn beacons_are_in_the_policy_and_are_no_blackout() {
        let beacons = map! { "load" => Vec::new() };
        let policy = PillarPolicy::of(&map! { BEACONS => beacons.clone() }).unwrap();
        assert_eq!(policy.beacons().map(Value::Map), Ok(beacons));
        assert_eq!(policy.into_blackout(), None);
    }

    #[test]
    fn a_schedule_over_the_limit_is_named_and_does_not_lift_a_blackout() {
        let policy = |len: usize| {
            let schedule = map! { "a" => "x".repeat(len - 6) };
            let allowed = vec!["test.ping".into()];
            PillarPolicy::of(&map! { SCHEDULE => schedule, SWITCH => true, WHITELIST => allowed })
                .unwrap()
        };
        assert!(policy(MAX_POLICY).schedule().is_ok());
        let over = policy(MAX_POLICY + 1);
        assert!(over.schedule().unwrap_err().to_string().contains("64 KiB"));
        let blocked =
            ["cmd.run", "test.ping", PillarPolicy::EXEMPT_FUNCTION].map(|name| over.blocks(name));
        assert_eq!(blocked, [true, false, false]);
    }
}
