//! The requests from minions that end at Salt. Without a bridge they end here.

use std::rc::Rc;

use skosh_data::{map, text::quoted, value::Value};

use crate::{daemon::Server, hub::Asked};

/// The longest tag of an event, in bytes.
const MAX_TAG: usize = 1024;
/// The most data in an event, as MessagePack. Salt trims what is over its `max_event_size`, 1 MiB.
const MAX_DATA: usize = 256 << 10;
/// Under these the next part of a tag names a minion.
const NAMING: [&str; 4] = ["salt/minion/", "salt/beacon/", "skosh/minion/", "minion/refresh/"];
/// Masters speak under these, and reactors believe them.
const RESERVED: [&str; 9] = [
    "salt/auth",
    "salt/key",
    "salt/job/",
    "salt/run/",
    "salt/wheel/",
    "salt/presence/",
    "salt/cloud/",
    "salt/cluster/",
    "skosh/events/",
];

/// `{tag, data}`. The event goes on this master's stream, and to every Salt master.
pub(crate) async fn send_event(server: Rc<Server>, asked: Asked) -> Result<Value, String> {
    let tag = asked.body.get("tag").and_then(Value::as_str).ok_or("an event needs a tag")?;
    let data = asked.body.get("data").cloned().unwrap_or_else(|| map! {});
    check(&asked.minion, tag, &data)?;
    server.with_hub(|hub, now| hub.emit_for(&asked.minion, tag, &data, now));
    if let Some(bridge) = server.bridge() {
        let send = async |seat: &super::SaltMinion| {
            Ok(seat.session().await?.send_event(tag, data.clone()).await?)
        };
        bridge.with_each(&asked.minion, send).await?;
    }
    Ok(true.into())
}

/// Gives every Salt master the minion's grains, and takes a new pillar from each.
pub(crate) async fn refresh_pillar(server: Rc<Server>, asked: Asked) -> Result<Value, String> {
    if let Some(bridge) = server.bridge() {
        bridge.with_each(&asked.minion, async |seat| seat.fetch_pillar().await.map(drop)).await?;
    }
    crate::services::orders(server, asked).await
}

fn check(id: &str, tag: &str, data: &Value) -> Result<(), String> {
    if !(1..=MAX_TAG).contains(&tag.len()) || tag.contains(char::is_control) {
        return Err(format!("an event's tag is one line of 1 to {MAX_TAG} bytes"));
    }
    if data.encode().len() > MAX_DATA {
        return Err(format!("an event's data can take at most {} KiB", MAX_DATA >> 10));
    }
    let mut named = NAMING.iter().filter_map(|prefix| tag.strip_prefix(prefix)?.split('/').next());
    if named.any(|named| named != id) || RESERVED.iter().any(|prefix| tag.starts_with(prefix)) {
        return Err(format!("the tag {} belongs to a master or to another minion", quoted(tag)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_cannot_speak_for_another_minion_or_a_master() {
        let allows = |tag| check("till-1", tag, &map! {}).is_ok();
        assert!(allows("shop/door/open") && allows("salt/minion/till-1/ready"));
        for tag in
            ["salt/minion/till-10/start", "skosh/minion/x/down", "salt/job/1/ret/x", "a\nb", ""]
        {
            assert!(!allows(tag), "{tag}");
        }
    }

    #[test]
    fn tags_and_data_are_bounded() {
        let bytes = |len: usize| Value::from("x".repeat(len - 5));
        assert!(check("a", &"t".repeat(MAX_TAG), &bytes(MAX_DATA)).is_ok());
        assert!(check("a", &"t".repeat(MAX_TAG + 1), &map! {}).is_err());
        assert!(check("a", "t", &bytes(MAX_DATA + 1)).is_err());
    }
}
