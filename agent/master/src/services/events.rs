//! `event.send`: a minion's own events, and those of its beacons.

use std::rc::Rc;

use skosh_api::event::{self, BEACON};
use skosh_core::board::QUEUED;
use skosh_data::{map, value::Value};

use super::{Error, Services};
use crate::hub::MinionRequest;

/// Takes `{tag, data}`. The event goes on this master's stream, and to every Salt master.
pub(super) async fn send(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let (id, is_queued) = (&asked.minion, asked.body.get(QUEUED).is_some());
    let tag = match event::check(id, &asked.body) {
        Ok(tag) => tag,
        Err(why) if is_queued => return Ok(why.to_string().into()),
        Err(why) => return Err(Error::Invalid(why.to_string())),
    };
    let mut data = asked.body.get("data").cloned().unwrap_or_else(|| map! {});
    let is_beacon = asked.body.get(BEACON).is_some();
    if let (Value::Map(data), true) = (&mut data, is_beacon) {
        // Reactors take this for the sender, so it is the connection's, whatever the device says.
        data.0.retain(|(key, _)| key.as_bytes() != Some(b"id"));
        data.insert("id", &**id);
    }
    let emit = || {
        services.driver.with_hub(|hub, now| match is_beacon {
            true => hub.emit_beacon(tag, &data, now),
            false => hub.emit_for(id, tag, &data, now),
        })
    };
    // A queued event comes again if Salt does not take it, and must not show here each time.
    (!is_queued).then(emit);
    if let Some(bridge) = services.bridge() {
        bridge.send_event(id, tag, &data, is_beacon).await?;
    }
    is_queued.then(emit);
    Ok(true.into())
}
