//! Standing orders: the part of its pillar that binds a minion while no master is there.

use skosh_core::wire::Digest;
use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

/// The most that a pillar's schedule may take, as MessagePack.
pub const MAX_POLICY: usize = 64 << 10;
/// The return of a job that a blackout stops.
pub const BLACKOUT: &str = "ERROR: the minion is in blackout mode. Set `minion_blackout` to False \
    in its pillar, and run saltutil.refresh_pillar";

const SCHEDULE: &str = "schedule";
const SWITCH: &str = "minion_blackout";
const WHITELIST: &str = "minion_blackout_whitelist";

/// Under the pillar's own keys. Most minions have none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PillarPolicy(pub Map);

impl PillarPolicy {
    /// The one function that runs under any blackout, since it is the way out.
    pub const WAY_OUT: &str = "saltutil.refresh_pillar";

    /// `None` for a pillar that did not render, which leaves the orders as they were.
    pub fn of(pillar: &Value) -> Option<Self> {
        let pillar = pillar.as_map().filter(|pillar| pillar.get("_errors").is_none())?;
        let mut orders = Map::new();
        for key in [SCHEDULE, SWITCH, WHITELIST] {
            match pillar.get(key).filter(|value| is_truthy(value)) {
                Some(_) if key == WHITELIST && orders.get(SWITCH).is_none() => {}
                // The minion names what is not a map, and a blackout beside it still holds.
                Some(value) if value.encode().len() > MAX_POLICY => orders.insert(key, true),
                Some(value) => orders.insert(key, value.clone()),
                None => {}
            }
        }
        Some(Self(orders))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&[&Value::Map(self.0.clone()).encode()])
    }

    pub fn schedule(&self) -> Result<Map, String> {
        let schedule = self.0.get(SCHEDULE).map_or(Some(Map::new()), |it| it.as_map().cloned());
        schedule.ok_or_else(|| format!("expected a map of at most {} KiB", MAX_POLICY >> 10))
    }

    /// Only what [`bars`](Self::bars) needs. `None` unless there is a blackout.
    pub fn into_blackout(mut self) -> Option<Self> {
        self.0.remove(SCHEDULE);
        (!self.0.is_empty()).then_some(self)
    }

    /// Whether a blackout stops the function.
    pub fn bars(&self, function: &str) -> bool {
        let allowed = self.0.get(WHITELIST).and_then(Value::as_list).unwrap_or_default();
        self.0.get(SWITCH).is_some()
            && function != Self::WAY_OUT
            && !allowed.iter().any(|name| name.as_str() == Some(function))
    }
}

#[cfg(test)]
mod tests {
    use skosh_data::map;

    use super::*;

    #[test]
    fn orders_hold_nothing_else_of_the_pillar() {
        let pillar = map! { "password" => "x", SWITCH => false, WHITELIST => vec!["a.b".into()] };
        assert_eq!(PillarPolicy::of(&pillar), Some(PillarPolicy::default()));
        assert_eq!(PillarPolicy::of(&map! { "_errors" => "x" }), None);
    }

    #[test]
    fn a_schedule_over_the_limit_is_named_and_does_not_lift_a_blackout() {
        let orders = |len: usize| {
            let schedule = map! { "a" => "x".repeat(len - 6) };
            let allowed = vec!["test.ping".into()];
            PillarPolicy::of(&map! { SCHEDULE => schedule, SWITCH => true, WHITELIST => allowed })
                .unwrap()
        };
        assert!(orders(MAX_POLICY).schedule().is_ok());
        let over = orders(MAX_POLICY + 1);
        assert!(over.schedule().unwrap_err().contains("64 KiB"));
        let barred = ["cmd.run", "test.ping", PillarPolicy::WAY_OUT].map(|name| over.bars(name));
        assert_eq!(barred, [true, false, false]);
    }
}
