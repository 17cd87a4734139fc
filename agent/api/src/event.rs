//! The rules for a minion's own events. The minion applies them before it keeps an event for later,
//! and the master applies them again.

use skosh_data::{text::quoted, value::Value};

/// The key of a request's body that marks a beacon's event. Salt gives the data of such an event
/// to reactors as it is, and that of any other under `data`.
pub const BEACON: &str = "beacon";
/// How the tag of a beacon's event begins. The minion's id follows.
pub const BEACON_PREFIX: &str = "salt/beacon/";

/// The longest tag of an event, in bytes.
pub const MAX_TAG: usize = 1024;
/// The most data in an event, as MessagePack. Salt trims what is over its `max_event_size`, 1 MiB.
const MAX_DATA: usize = 256 << 10;
/// After these prefixes, the next part of a tag names a minion.
const NAMING: [&str; 4] = ["salt/minion/", BEACON_PREFIX, "skosh/minion/", "minion/refresh/"];
/// Only masters send tags with these prefixes, and reactors trust them for that reason.
const RESERVED: [&str; 10] = [
    "salt/auth",
    "salt/key",
    "salt/job/",
    "salt/run/",
    "salt/wheel/",
    "salt/presence/",
    "salt/cloud/",
    "salt/cluster/",
    "skosh/events/",
    "skosh/rollout/",
];

/// Why an event can never be sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadEvent {
    #[error("an event needs a tag")]
    NoTag,
    #[error("an event's tag is one line of 1 to {MAX_TAG} bytes")]
    Tag,
    #[error("an event's data can take at most {} KiB", MAX_DATA >> 10)]
    TooLarge,
    #[error("the tag {} belongs to a master or to another minion", quoted(.0))]
    Foreign(String),
    #[error("that is not a beacon's tag and data")]
    NotABeacon,
}

/// Returns the tag in the body of a request, if the minion `id` may send that event.
pub fn check<'a>(id: &str, body: &'a Value) -> Result<&'a str, BadEvent> {
    let tag = body.get("tag").and_then(Value::as_str).ok_or(BadEvent::NoTag)?;
    let data = body.get("data").unwrap_or(&Value::Nil);
    if !(1..=MAX_TAG).contains(&tag.len()) || tag.contains(char::is_control) {
        return Err(BadEvent::Tag);
    } else if data.encode().len() > MAX_DATA {
        return Err(BadEvent::TooLarge);
    }
    let mut named = NAMING.iter().filter_map(|prefix| tag.strip_prefix(prefix)?.split('/').next());
    if named.any(|named| named != id) || RESERVED.iter().any(|prefix| tag.starts_with(prefix)) {
        return Err(BadEvent::Foreign(tag.into()));
    }
    // In a beacon's form, Salt takes these two keys for a syndic's list of a job's minions.
    let is_plain = data.as_map().is_some_and(|it| it.get("jid").and(it.get("minions")).is_none());
    if body.get(BEACON).is_some() && !(is_plain && tag.starts_with(BEACON_PREFIX)) {
        return Err(BadEvent::NotABeacon);
    }
    Ok(tag)
}

#[cfg(test)]
mod tests {
    use skosh_data::map;

    use super::*;

    #[test]
    fn a_tag_cannot_speak_for_another_minion_or_a_master() {
        let allows = |tag: &str| check("till-1", &map! { "tag" => tag }).is_ok();
        assert!(allows("shop/door/open") && allows("salt/minion/till-1/ready"));
        for tag in [
            "salt/minion/till-10/start",
            "skosh/minion/x/down",
            "salt/job/1/ret/x",
            "skosh/rollout/1/stopped",
            "a\nb",
            "",
        ] {
            assert!(!allows(tag), "{tag}");
        }
    }

    #[test]
    fn tags_and_data_are_bounded() {
        let allows = |tag: usize, data: usize| {
            check("a", &map! { "tag" => "t".repeat(tag), "data" => "x".repeat(data - 5) }).is_ok()
        };
        assert!(allows(MAX_TAG, MAX_DATA) && !allows(MAX_TAG + 1, 5) && !allows(1, MAX_DATA + 1));
    }

    #[test]
    fn a_beacons_form_is_only_for_a_beacons_tag_and_a_plain_map() {
        let allows = |tag: &str, data: Value| {
            check("a", &map! { "tag" => tag, "data" => data, BEACON => true }).is_ok()
        };
        assert!(allows("salt/beacon/a/ps/", map! { "jid" => "Running" }));
        assert!(!allows("shop/door", map! {}) && !allows("salt/beacon/a/ps/", 7.into()));
        assert!(!allows("salt/beacon/a/ps/", map! { "jid" => "1", "minions" => "b" }));
    }
}
