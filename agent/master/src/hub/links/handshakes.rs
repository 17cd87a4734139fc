//! Connections that have yet to say who they are: how many there may be, and how many may fail.
//!
//! A handshake costs the master its arithmetic before it shows a key. So the rate limit counts only
//! those that turn out not to be an accepted minion's, and a whole fleet can come back at once.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use skosh_core::time::{Duration, Instant};

use crate::hub::{Peer, keys::site};

/// How many connections may be in their handshake at once. More wait in the listener's backlog.
pub const MAX_HANDSHAKES: usize = 1024;
/// At that cap, a handshake this old is evicted for a newcomer.
const STALLED_AFTER: Duration = Duration::from_secs(2);
/// The same for a connection that has sent nothing. A minion speaks first, and at once.
const IDLE_AFTER: Duration = Duration::from_millis(250);
/// How many strangers' handshakes one address or IPv6 /64 can make at once. It covers the pending
/// keys of a site that all come back together.
pub const MAX_STRANGERS_BY_ADDRESS: u64 = 2000;
/// After those, it can make one in each such time.
const ADDRESS_GAP: Duration = Duration::from_millis(50);
/// The same two figures for all addresses together.
const MAX_STRANGERS: u64 = 10_000;
const TOTAL_GAP: Duration = Duration::from_millis(5);
/// How many addresses are counted on their own.
const MAX_COUNTED: usize = 16_384;
/// How often what the limit knows of addresses is renewed, while it turns connections away.
const RENEW_EVERY: Duration = Duration::from_secs(1);

struct Handshake {
    site: IpAddr,
    began: Instant,
    has_spoken: bool,
}

/// A token bucket, as the time at which it will be full again.
#[derive(Clone, Copy, Default)]
struct Bucket(Instant);

impl Bucket {
    /// An empty bucket runs up no debt, so a limit ends soon after the flood does.
    fn take(&mut self, size: u64, gap: Duration, now: Instant) {
        if !self.is_empty(size, gap, now) {
            self.0 = self.0.max(now) + gap;
        }
    }

    fn is_empty(self, size: u64, gap: Duration, now: Instant) -> bool {
        self.0.since(now).as_millis() >= size * gap.as_millis()
    }
}

#[derive(Default)]
pub(in crate::hub) struct Handshakes {
    open: BTreeMap<Peer, Handshake>,
    total: Bucket,
    /// For each site from which a stranger has come lately.
    by_site: BTreeMap<IpAddr, Bucket>,
    /// The sites at which absent minions were last seen, and when to list them again.
    awaited: (BTreeSet<IpAddr>, Instant),
}

impl Handshakes {
    pub(in crate::hub) fn count(&self) -> usize {
        self.open.len()
    }

    pub(super) fn begin(&mut self, peer: Peer, address: IpAddr, now: Instant) {
        self.open.insert(peer, Handshake { site: site(address), began: now, has_spoken: false });
    }

    pub(super) fn note_input(&mut self, peer: Peer) {
        self.open.entry(peer).and_modify(|it| it.has_spoken = true);
    }

    /// A connection that never spoke, such as a health check, has cost nothing and is not counted.
    pub(in crate::hub) fn end(&mut self, peer: Peer, is_known: bool, now: Instant) {
        let Some(Handshake { site, has_spoken: true, .. }) = self.open.remove(&peer) else {
            return;
        };
        if !is_known {
            self.total.take(MAX_STRANGERS, TOTAL_GAP, now);
            if self.by_site.len() < MAX_COUNTED || self.by_site.contains_key(&site) {
                self.by_site.entry(site).or_default().take(
                    MAX_STRANGERS_BY_ADDRESS,
                    ADDRESS_GAP,
                    now,
                );
            }
        }
    }

    /// Chooses from the site that has the most, so that one stalling host evicts only itself.
    pub(in crate::hub) fn to_evict(&self, now: Instant) -> Option<Peer> {
        let mut counts = BTreeMap::<IpAddr, usize>::new();
        self.open.values().for_each(|it| *counts.entry(it.site).or_default() += 1);
        let stalled = self.open.iter().filter(|(_, it)| {
            now.since(it.began) >= if it.has_spoken { STALLED_AFTER } else { IDLE_AFTER }
        });
        let chosen = stalled.rev().max_by_key(|(_, it)| (counts.get(&it.site), !it.has_spoken));
        chosen.map(|(&peer, _)| peer)
    }

    /// Whether a connection from `address` may begin a handshake. `absent` gives the addresses at
    /// which absent minions were last seen, and those always may.
    pub(in crate::hub) fn admits<A: Iterator<Item = IpAddr>>(
        &mut self,
        address: IpAddr,
        absent: impl FnOnce() -> A,
        now: Instant,
    ) -> bool {
        let own = self.by_site.get(&site(address)).filter(|bucket| bucket.0 > now);
        // A minion at a new address has no failure to its name, so others' failures do not stop it.
        let is_suspect = own.is_some() || self.by_site.len() >= MAX_COUNTED;
        let is_over = own.is_some_and(|it| it.is_empty(MAX_STRANGERS_BY_ADDRESS, ADDRESS_GAP, now))
            || (is_suspect && self.total.is_empty(MAX_STRANGERS, TOTAL_GAP, now));
        if is_over && self.awaited.1 <= now {
            self.awaited = (absent().map(site).collect(), now + RENEW_EVERY);
            self.forget_quiet_sites(now);
        }
        !is_over || self.awaited.0.contains(&site(address))
    }

    pub(in crate::hub) fn forget_quiet_sites(&mut self, now: Instant) {
        self.by_site.retain(|_, bucket| bucket.0 > now);
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    const NOW: Instant = Instant::START;

    fn address(number: usize) -> IpAddr {
        Ipv4Addr::from_bits(0x7f00_0000 + number as u32).into()
    }

    fn shake(handshakes: &mut Handshakes, from: usize, is_known: bool, now: Instant) -> bool {
        let is_admitted = handshakes.admits(address(from), || [address(0)].into_iter(), now);
        if is_admitted {
            handshakes.begin(Peer(1), address(from), now);
            handshakes.note_input(Peer(1));
            handshakes.end(Peer(1), is_known, now);
        }
        is_admitted
    }

    #[test]
    fn only_strangers_count_and_an_absent_minions_address_is_let_through() {
        let (mut handshakes, tries) = (Handshakes::default(), MAX_STRANGERS_BY_ADDRESS + 10);
        let mut admitted = |from, is_known, now| {
            (0..tries).filter(|_| shake(&mut handshakes, from, is_known, now)).count() as u64
        };
        assert_eq!(admitted(1, true, NOW), tries);
        assert_eq!(admitted(1, false, NOW), MAX_STRANGERS_BY_ADDRESS);
        assert_eq!(admitted(1, false, NOW + Duration::from_secs(1)), 20);
        assert_eq!(admitted(0, false, NOW + Duration::from_secs(1)), tries);
    }

    #[test]
    fn many_addresses_share_a_limit_that_spares_a_new_one_while_it_can_be_counted() {
        let mut handshakes = Handshakes::default();
        let mut admits = |from| shake(&mut handshakes, from, false, NOW);
        assert!((1..MAX_STRANGERS as usize).all(&mut admits) && admits(1));
        assert!(!admits(1));
        assert!((MAX_STRANGERS as usize..=MAX_COUNTED).all(&mut admits));
        assert!(!admits(MAX_COUNTED + 1) && admits(0));
        assert_eq!(handshakes.by_site.len(), MAX_COUNTED);
    }
}
