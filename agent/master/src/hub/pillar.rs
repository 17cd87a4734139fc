//! Targets that read pillar. Rendering it blocks, so the request waits while the driver does that.

use std::{collections::BTreeSet, rc::Rc};

use skosh_data::value::Value;

use super::{Hub, Now, Peer};
use crate::{
    control::{Packed, Publication, Reply, Request},
    target::Target,
};

/// To be answered by [`Hub::handle_pillar_matches`].
pub struct PillarQuery {
    pub peer: Peer,
    pub target: Target,
    /// Every accepted minion, with its grains and any pillar that Salt has given it.
    pub minions: Vec<(String, Packed, Option<Packed>)>,
}

impl Hub {
    /// Nothing until the minion has sent some.
    pub fn accepted_grains(&self, id: &Rc<str>) -> Option<Value> {
        let (_, device) = self.fleet.owner(id)?;
        (device.is_accepted() && !device.grains.is_empty()).then(|| device.grains(id))
    }

    pub fn poll_pillar_query(&mut self) -> Option<PillarQuery> {
        self.pillar_queries.pop_front()
    }

    /// Holds a request back if its target reads pillar, and otherwise returns it.
    pub(super) fn park_for_pillar(&mut self, peer: Peer, request: Request) -> Option<Request> {
        let (Request::Keys(Some(targeting))
        | Request::Publish(Publication { target: targeting, .. })) = &request
        else {
            return Some(request);
        };
        // A long list of ids is not worth parsing twice.
        let target =
            (targeting.kind != "list").then(|| self.parse_target(targeting).ok()).flatten();
        let Some(target) = target.filter(Target::needs_pillar) else { return Some(request) };
        let accepted = self.fleet.iter().filter(|(_, device)| device.is_accepted());
        let minions = accepted
            .map(|(name, device)| {
                let from_salt = self.salt_pillar(name).as_ref().map(Packed::new);
                (name.id.to_string(), Packed::new(&device.grains(&name.id)), from_salt)
            })
            .collect();
        self.pillar_queries.push_back(PillarQuery { peer, target, minions });
        self.operators.get_mut(&peer)?.parked = Some(request);
        None
    }

    pub fn handle_pillar_matches(
        &mut self,
        peer: Peer,
        matched: Result<BTreeSet<String>, String>,
        now: Now,
    ) {
        self.now = now;
        let parked = self.operators.get_mut(&peer).and_then(|operator| operator.parked.take());
        let Some(request) = parked else { return };
        let handled = matched.and_then(|matched| {
            self.pillar_matches = matched;
            self.handle_request(peer, request)
        });
        self.pillar_matches.clear();
        if let Err(why) = handled {
            self.reply(peer, &Reply::Failed(why));
        }
        self.handle_operator_input(peer, &[]);
    }
}
