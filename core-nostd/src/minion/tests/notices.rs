//! Notices, to each kind of minion.

use super::pair::Pair;
use crate::{
    minion::Policy,
    wire::{Capabilities, MAX_FRAME, Notice},
};

const LATER: Notice = Notice(200);
const SENT: [Notice; 6] = [
    Notice::PROMISE,
    Notice::POLICY,
    Notice::PREFETCHED,
    Notice::PROMISE,
    Notice::PREFETCH_FAILED,
    LATER,
];

/// Offers each of [`SENT`] to such a minion, and returns those that arrive with their bodies.
fn delivered(capabilities: Capabilities, max_call: u32) -> Vec<Notice> {
    let mut pair = Pair::adjusted(1, Policy::All, |config| {
        (config.capabilities, config.max_call) = (capabilities, max_call);
    });
    pair.run(1);
    let (mut out, now) = ([0; MAX_FRAME], pair.now);
    let link = pair.link(0);
    for notice in SENT {
        let len = link.master.send_notice(notice, &[notice.0], &mut out, now);
        link.to_minion.extend(&out[..len.unwrap_or(0)]);
    }
    let takes_notices = link.master.takes_notices();
    pair.run(1);
    assert_eq!((pair.connected(), pair.masters[0].dials), (vec![0], 1));
    assert_eq!(takes_notices, !pair.notices.is_empty());
    assert!(pair.notices.iter().all(|(notice, body)| *body == [notice.0]));
    pair.notices.iter().map(|&(notice, _)| notice).collect()
}

#[test]
fn a_minion_with_the_capability_is_sent_every_notice() {
    assert_eq!(delivered(Capabilities::NOTICES, 512), SENT);
}

#[test]
fn an_agent_without_it_is_sent_those_that_replies_can_carry() {
    assert_eq!(delivered(Capabilities::NONE, 2049), SENT[..5]);
}

#[test]
fn a_board_without_it_is_sent_none() {
    assert_eq!(delivered(Capabilities::NONE, 2048), []);
}
