//! What a minion's pillar means even while no job asks for it: its schedule, and a blackout.
//!
//! A bridge hears of each new pillar from Salt. A master on its own has the driver render one when
//! the minion connects or its grains change, and sends it no new job until that is done.

use std::{collections::VecDeque, rc::Rc};

use skosh_api::{
    call::Call,
    policy::{BLACKOUT, PillarPolicy},
};
use skosh_core::{
    job::Status,
    wire::{Digest, Notice},
};
use skosh_data::value::Value;

use super::{Hub, Now, Peer};
use crate::store::KeyName;

/// What is known of one minion's standing orders.
#[derive(Default)]
pub(super) struct Known {
    /// What was last said of them, and on which connection. `None` while there are none.
    told: Option<(Peer, Digest)>,
    /// From this master's own pillar. Salt's are kept for each Salt master.
    blackout: Option<PillarPolicy>,
    review: Review,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Review {
    #[default]
    Done,
    Begun,
    /// What the one that has begun will find may be out of date.
    Overtaken,
}

impl Known {
    pub(super) fn is_pending(&self) -> bool {
        self.review != Review::Done
    }
}

impl Hub {
    /// From now on the driver answers [`poll_review`](Self::poll_review).
    pub fn review_pillars(&mut self) {
        self.reviews = Some(VecDeque::new());
    }

    /// A minion whose pillar is to be rendered for [`handle_review`](Self::handle_review).
    pub fn poll_review(&mut self) -> Option<KeyName> {
        self.reviews.as_mut()?.pop_front()
    }

    /// `pillar` is nil if there is none to be had.
    pub fn handle_review(&mut self, name: &KeyName, pillar: &Value, now: Now) {
        let Some(device) = self.fleet.get_mut(name) else { return };
        self.batch.touched.extend(device.link);
        match std::mem::take(&mut device.orders.review) {
            Review::Overtaken => self.ask_for_review(name),
            _ => drop(self.take_pillar(&name.id, pillar, now)),
        }
    }

    /// Acts on a minion's newest pillar, and gives its orders unless it did not render.
    pub fn take_pillar(&mut self, id: &Rc<str>, pillar: &Value, now: Now) -> Option<PillarPolicy> {
        self.now = now;
        let (name, orders) = (self.accepted_key(id)?, PillarPolicy::of(pillar)?);
        self.note_orders(&name, &orders);
        Some(orders)
    }

    /// At most one for each key waits or runs.
    pub(super) fn ask_for_review(&mut self, name: &KeyName) {
        let device =
            self.fleet.get_mut(name).filter(|it| it.is_accepted() && !it.grains.is_empty());
        let (Some(device), Some(reviews)) = (device, &mut self.reviews) else { return };
        device.orders.review = match device.orders.review {
            Review::Done => {
                reviews.push_back(name.clone());
                Review::Begun
            }
            _ => Review::Overtaken,
        };
    }

    /// A minion hears of each change once, since it asks again for every notice. One that has no
    /// orders, and had none, hears nothing.
    pub(super) fn note_orders(&mut self, name: &KeyName, orders: &PillarPolicy) {
        let Some(device) = self.fleet.get_mut(name) else { return };

        device.orders.blackout = orders.clone().into_blackout().filter(|_| self.salt.is_none());
        let (Some(link), digest) = (device.link, orders.digest()) else { return };
        let told = (!orders.0.is_empty()).then_some((link, digest));
        if std::mem::replace(&mut device.orders.told, told) != told {
            let body = Value::Bytes(digest.0.into()).encode();
            self.send(link, |core, out, now| core.send_notice(Notice::POLICY, &body, out, now));
        }
    }

    /// Ends the jobs that a blackout stops, before a connected minion is sent the rest.
    pub(super) fn enforce_blackout(&mut self, name: &KeyName) {
        let Some(device) = self.fleet.get(name).filter(|it| !it.orders.is_pending()) else {
            return;
        };
        let is_barred = |job| {
            let Some(open) = self.jobs.get(&job) else { return false };
            let mut blackouts = self.salt_blackouts(name).chain(&device.orders.blackout);
            blackouts.any(|blackout| blackout.bars(&open.job.function))
                && !self.is_held_for_salt(name, job)
                // It is part of a state run that the whitelist has let through.
                && !Call::decode(&open.job.call).is_some_and(|call| call.is_from_template())
        };
        // One at a time: the end of a step of a command from Salt lets go of the next.
        let mut unsent = device.runs.iter().filter(|run| run.sent.is_none()).map(|run| run.job);
        if let Some(job) = unsent.find(|&job| is_barred(job)) {
            self.end_run(name, job, Status::RETURNED, 1, &Value::from(BLACKOUT).encode());
            self.enforce_blackout(name);
        }
    }
}
