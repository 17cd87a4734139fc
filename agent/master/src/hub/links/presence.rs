//! Which connection speaks for each key. A key has at most one connection as an agent.

use std::net::IpAddr;

use skosh_core::{cause::Cause, time::Instant, wire::Role};
use skosh_data::calendar::WallTime;

use super::{Links, Session, is_current};
use crate::{hub::Peer, store::KeyName};

/// How many connections one key may have that only make requests.
pub const MAX_CALLERS: usize = 16;

#[derive(Clone, Copy, Default)]
pub(in crate::hub) struct Presence {
    /// The key's one connection as an agent.
    link: Option<Peer>,
    /// Another machine with this key, which waits to hear whether `link` is still alive.
    challenger: Option<Peer>,
    callers: usize,
    /// Where and when a second machine last used this key.
    duplicate: Option<(IpAddr, WallTime)>,
    /// What the minion last reported to be wrong with itself.
    pub health: Cause,
    /// The minion's account of its last absence: why it left, and what kept it away.
    pub absence: (Cause, Cause),
    /// Whether it has been given text from the mine since the master started.
    pub(super) reads_mine: bool,
}

impl Presence {
    /// The address of a second machine that has used this key recently.
    pub(in crate::hub) fn duplicate(&self, now: WallTime) -> Option<IpAddr> {
        self.duplicate.filter(|&(_, seen)| is_current(seen, now)).map(|(address, _)| address)
    }
}

/// What follows when a new connection asks to be its key's agent.
pub(in crate::hub) enum Claim {
    /// The key has no other connection.
    Free,
    /// The same run of the same minion has given up on this older connection.
    Replaces(Peer),
    /// The minion has rebooted or been cloned, and only the holder's answer to a probe can tell
    /// which. The new connection waits, in place of any earlier challenger.
    Challenges { holder: Peer, earlier: Option<Peer> },
}

impl Links {
    pub(in crate::hub) fn presence(&self, name: &KeyName) -> Presence {
        self.presence.get(name).copied().unwrap_or_default()
    }

    /// The key's connection as an agent.
    pub(in crate::hub) fn link_of(&self, name: &KeyName) -> Option<Peer> {
        self.presence.get(name)?.link
    }

    /// The keys that have an agent connected, in no order.
    pub(in crate::hub) fn connected(&self) -> impl Iterator<Item = &KeyName> {
        self.presence.iter().filter(|(_, presence)| presence.link.is_some()).map(|(name, _)| name)
    }

    /// The session of `peer`, if it is its key's connection as an agent.
    pub(in crate::hub) fn agent(&self, peer: Peer) -> Option<&Session> {
        self.session(peer).filter(|session| self.link_of(&session.name) == Some(peer))
    }

    /// Every connection that uses the key, in any role.
    pub(in crate::hub) fn holders(&self, name: &KeyName) -> Vec<Peer> {
        let Presence { link, challenger, callers, .. } = self.presence(name);
        if callers == 0 {
            // The challenger goes first, or it would take over as the link ends.
            return challenger.into_iter().chain(link).collect();
        }
        let holds = |peer: &Peer| self.session(*peer).is_some_and(|session| session.name == *name);
        self.peers().filter(holds).collect()
    }

    /// Counts a caller until its link ends. Returns whether the key is within its bound.
    pub(in crate::hub) fn add_caller(&mut self, name: &KeyName) -> bool {
        let presence = self.presence.entry(name.clone()).or_default();
        presence.callers += 1;
        presence.callers <= MAX_CALLERS
    }

    pub(in crate::hub) fn claim(&mut self, peer: Peer, now: Instant) -> Option<Claim> {
        let session = self.links.get(&peer)?.session.as_ref()?;
        let Some(holder) = self.link_of(&session.name) else { return Some(Claim::Free) };
        let is_same_run = self.session(holder)?.memory.boot == session.memory.boot;
        let presence = self.presence.get_mut(&session.name)?;
        if is_same_run {
            presence.link = None;
            return Some(Claim::Replaces(holder));
        }
        let earlier = presence.challenger.replace(peer);
        self.live(holder)?.core.probe(now);
        Some(Claim::Challenges { holder, earlier })
    }

    /// Makes `peer` its key's connection as an agent.
    pub(in crate::hub) fn attach(&mut self, peer: Peer) -> Option<&Session> {
        let session = self.links.get(&peer)?.session.as_ref()?;
        let presence = self.presence.entry(session.name.clone()).or_default();
        (presence.link, presence.absence, presence.health) =
            (Some(peer), session.absence, Cause::NONE);
        Some(session)
    }

    /// The holder has answered a probe, so its challenger is a clone. Returns that challenger.
    pub(in crate::hub) fn take_clone(&mut self, holder: Peer, now: WallTime) -> Option<Peer> {
        let name = self.agent(holder)?.name.clone();
        let challenger = self.presence.get_mut(&name)?.challenger.take()?;
        let address = self.session(challenger)?.address;
        self.presence.get_mut(&name)?.duplicate = Some((address, now));
        log::warn!(
            "a second machine, at {address}, has the id and key of {}. {}",
            name.id,
            Cause::DUPLICATE.remedy()
        );
        Some(challenger)
    }

    /// Notes that a link has ended. Returns whether it was its key's connection as an agent.
    pub(in crate::hub) fn detach(&mut self, peer: Peer, session: &Session) -> bool {
        let Some(presence) = self.presence.get_mut(&session.name) else { return false };
        presence.callers = presence.callers.saturating_sub((session.role == Role::CALLER).into());
        presence.challenger.take_if(|challenger| *challenger == peer);
        presence.link.take_if(|link| *link == peer).is_some()
    }

    pub(in crate::hub) fn take_challenger(&mut self, name: &KeyName) -> Option<Peer> {
        self.presence.get_mut(name)?.challenger.take()
    }

    pub(in crate::hub) fn set_health(&mut self, peer: Peer, health: Cause) -> Option<()> {
        let name = self.agent(peer)?.name.clone();
        self.presence.get_mut(&name)?.health = health;
        match health {
            Cause::NONE => log::info!("{} is well again", name.id),
            _ => log::warn!("{} reports: {health}", name.id),
        }
        Some(())
    }

    pub(in crate::hub) fn forget_key(&mut self, name: &KeyName) {
        self.presence.remove(name);
    }
}
