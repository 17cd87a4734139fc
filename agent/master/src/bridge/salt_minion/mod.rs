//! One key at one Salt master: what a Salt minion would do there, done on the device's behalf.
//!
//! A [`SaltMinion`] keeps no queue. Whenever it is woken it compares what the hub knows with what
//! Salt has been told, and makes up the difference. It stays silent for an absent device with no
//! pending return, because signing in would bring a key that Salt has deleted back as pending.

mod greeting;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use skosh_api::{catalogue::CATALOGUE, config::Announced};
use skosh_core::{backoff::Backoff, cause::Cause};
use skosh_data::{
    output::Format,
    value::{Map, Value},
};
use skosh_salt::{CallResult, Error, Receipt, Session, Unaccepted};
use smol::{future, lock::Mutex};

use self::greeting::Greeting;
use super::{
    pace::Bell,
    upstream::{Port, Upstream},
};
use crate::{
    control::{Answer, Trouble},
    hub::{Hub, KeySnapshot, Now, PendingReturn, Return, STAND_IN_AFTER},
    store::KeyName,
};

/// How often a key that Salt does not accept is presented again. Salt's own minion does the same.
const ASK_AGAIN: Duration = Duration::from_secs(10);

/// How often Salt may decline one return before that is given up.
const MAX_DECLINES: u8 = 3;

/// What a Salt master with `pillar_cache` is to do with its copy of a pillar.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cache {
    Use,
    Clean,
}

/// A failure for one key at one Salt master. [`SaltMinion::explain`] adds which master that is.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Salt(#[from] Error),
    /// The fault is on this side of the bridge.
    #[error(transparent)]
    Here(super::Error),
}

/// A command that could not be stored: its receipt, how many functions it has, and why.
pub(super) type Refusal = (Receipt, usize, String);

pub(super) struct SaltMinion {
    pub upstream: Rc<Upstream>,
    pub name: KeyName,
    bell: Bell,
    session: RefCell<Option<Session>>,
    signing_in: Mutex<()>,
    /// This is rung to move a sign-in that waits for its turn to the urgent queue.
    hurry: Bell,
    /// Whether to sign in even though the device is absent.
    is_summoned: Cell<bool>,
    /// The latest command that could not be stored, until Salt has been told.
    refusal: Cell<Option<Rc<Refusal>>>,
    /// How often Salt has declined the oldest pending return.
    declines: Cell<u8>,
}

impl SaltMinion {
    pub(super) fn new(upstream: Rc<Upstream>, name: KeyName) -> Self {
        let (session, signing_in, is_summoned, refusal, declines) = Default::default();
        Self {
            upstream,
            name,
            bell: Bell::new(),
            session,
            signing_in,
            hurry: Bell::new(),
            is_summoned,
            refusal,
            declines,
        }
    }

    pub(super) fn wake(&self) {
        self.bell.ring();
        self.hurry.ring();
    }

    pub(super) fn summon(&self) {
        if !self.is_summoned.replace(true) {
            self.wake();
        }
    }

    pub(super) fn refuse(&self, refusal: Rc<Refusal>) {
        self.refusal.set(Some(refusal));
        self.wake();
    }

    pub(super) fn has_session(&self) -> bool {
        self.session.borrow().as_ref().is_some_and(|session| !session.is_withdrawn())
    }

    pub(super) fn is_confirmed(&self) -> bool {
        self.session.borrow().as_ref().is_some_and(Session::is_confirmed)
    }

    pub(super) fn snapshot(&self) -> Option<KeySnapshot> {
        self.upstream.driver.read_hub(|hub| hub.key_snapshot(self.upstream.index, &self.name))
    }

    fn with_hub<T>(&self, act: impl FnOnce(&mut Hub, Now) -> T) -> T {
        self.upstream.driver.with_hub(act)
    }

    pub(super) async fn serve(self: Rc<Self>) {
        let [a, b, c, d, ..] = self.name.key.0;
        let mut backoff = Backoff::new(u32::from_le_bytes([a, b, c, d]));
        let (mut greeting, mut has_failed) = (Greeting::default(), false);
        loop {
            let pause = match Box::pin(self.catch_up(&mut greeting)).await {
                Ok(pause) => {
                    backoff.reset();
                    if std::mem::take(&mut has_failed) {
                        let master = self.upstream.index;
                        self.with_hub(|hub, _| {
                            hub.set_salt_trouble(master, &self.name, Trouble::NONE)
                        });
                    }
                    pause
                }
                Err(fault) => {
                    let pause = Duration::from_millis(backoff.next_wait().as_millis());
                    if matches!(fault, Fault::Salt(Error::NotAccepted(_))) {
                        self.note(fault);
                        (greeting, has_failed) = (Greeting::default(), false);
                        Some(pause.clamp(ASK_AGAIN / 10, ASK_AGAIN))
                    } else {
                        has_failed |= self.note(fault);
                        Some(pause)
                    }
                }
            };
            self.bell.wait(pause).await;
        }
    }

    /// Does all that is due, and returns when to look again if nothing happens before.
    async fn catch_up(&self, greeting: &mut Greeting) -> Result<Option<Duration>, Fault> {
        let Some(snapshot) = self.snapshot() else { return Ok(None) };
        if let Some(session) = &*self.session.borrow() {
            session.set_spare(snapshot.link.is_none());
        }
        if snapshot.link.is_none() {
            self.refusal.take();
            let is_withdrawn = self.session.borrow().as_ref().is_some_and(Session::is_withdrawn);
            let is_due = self.is_summoned.get() || is_withdrawn || snapshot.departure.is_some();
            if !snapshot.accepted || !(is_due || self.pending_return()? != PendingReturn::None) {
                // Signing in again with this key would block the id's new key in `salt-key`.
                self.session.borrow_mut().take_if(|_| snapshot.is_superseded);
                return Ok(None);
            }
        }
        let session = self.session().await?;
        self.is_summoned.set(false);
        self.report_departure(&session, greeting).await?;
        // The greeting goes first, so that Salt has new grains before the return that announces
        // them. But a pillar that fails must not hold up returns.
        let greeted = match snapshot.is_resuming {
            true => self.greet_while_serving(&session, greeting).await,
            false => self.greet(&session, greeting).await,
        };
        let returned = self.give_returns(&session).await?;
        Ok(greeted?.into_iter().chain(returned).min())
    }

    /// A session whose key Salt has accepted within the hour, and since it last changed its own.
    pub(super) async fn session(&self) -> Result<Session, Fault> {
        let _foreground = self.upstream.priority.foreground();
        let _signing_in = self.signing_in.lock().await;
        let (upstream, held) = (&self.upstream, self.session.borrow().clone());
        let session = match held {
            Some(session) if session.is_confirmed() => session,
            Some(session) => {
                if !session.is_withdrawn() {
                    self.wait_for_turn().await;
                }
                session.confirm().await?;
                upstream.note_success(Port::Requests);
                session
            }
            None => {
                let identity = upstream.identities.get(&self.name).await?;
                self.wait_for_turn().await;
                let session =
                    upstream.master.sign_in_with(&identity, &self.autosign_grains()).await?;
                upstream.note_success(Port::Requests);
                session
            }
        };
        let snapshot = self.snapshot();
        if !snapshot.is_some_and(|snapshot| snapshot.accepted) {
            self.with_hub(|hub, now| hub.salt_accepts(upstream.index, &self.name, now))
                .map_err(|error| Fault::Here(error.into()))?;
        }
        session.set_spare(snapshot.is_none_or(|snapshot| snapshot.link.is_none()));
        if self.session.replace(Some(session.clone())).is_none() {
            upstream.signed_in.ring();
        }
        Ok(session)
    }

    /// The grains that the device's setting `autosign_grains` names. A device sends its grains only
    /// once this master has accepted it, so until then there are none.
    fn autosign_grains(&self) -> Map {
        let known = self.upstream.driver.read_hub(|hub| hub.grains_for_salt(&self.name));
        let grains = Value::from(known.map(|(grains, _)| grains));
        let names = Announced::from_grains(&grains).autosign_grains;
        Map(names.iter().map(|name| (name[..].into(), grains.get(name).cloned().into())).collect())
    }

    async fn wait_for_turn(&self) {
        let urgent = async {
            while !self.snapshot().is_some_and(|it| it.is_awaited && it.link.is_some()) {
                self.hurry.wait(None).await;
            }
            self.upstream.turn_to_sign_in(true).await;
        };
        future::or(urgent, self.upstream.turn_to_sign_in(false)).await;
    }

    fn pending_return(&self) -> Result<PendingReturn, Fault> {
        let now = crate::driver::now();
        let pending = self
            .upstream
            .driver
            .read_hub(|hub| hub.pending_return(self.upstream.index, &self.name, now));
        pending.map_err(|error| Fault::Here(error.into()))
    }

    async fn give_returns(&self, session: &Session) -> Result<Option<Duration>, Fault> {
        if let Some(refusal) = self.refusal.take() {
            let (receipt, calls, why) = &*refusal;
            session
                .send_return(receipt, &failures(*calls, &format!("Job not run: {why}.")))
                .await?;
        }
        loop {
            match self.pending_return()? {
                PendingReturn::None => return Ok(None),
                PendingReturn::Soon => {
                    return Ok(Some(Duration::from_millis(STAND_IN_AFTER.as_millis())));
                }
                PendingReturn::Ready(pending) => {
                    self.give(session, &pending).await?;
                    self.with_hub(|hub, now| hub.handle_return_given(&self.name, &pending, now));
                }
            }
        }
    }

    /// A return that can never be given counts as given, or it would hold up all the later ones.
    async fn give(&self, session: &Session, pending: &Return) -> Result<(), Fault> {
        let _foreground = self.upstream.priority.foreground();
        let send = async {
            let receipt = Receipt::from_stored(&pending.receipt)?;
            let results: Vec<_> = pending.answers.iter().map(call_result).collect();
            match session.send_return(&receipt, &results).await {
                Err(error @ Error::TooLarge) => {
                    let why = format!("Job ran, but its result cannot go to Salt: {error}.");
                    session.send_return(&receipt, &failures(results.len(), &why)).await
                }
                sent => sent,
            }
        };
        match send.await {
            Ok(()) => self.upstream.note_success(Port::Requests),
            Err(error @ Error::Declined(_)) if self.declines.get() + 1 < MAX_DECLINES => {
                self.declines.update(|count| count + 1);
                return Err(error.into());
            }
            Err(
                error @ (Error::TooLarge
                | Error::Damaged(_)
                | Error::Malformed(_)
                | Error::Declined(_)),
            ) => {
                log::error!("gave up a return of {}: {}", self.name.id, self.explain(error.into()));
            }
            Err(error) => return Err(error.into()),
        }
        self.declines.set(0);
        Ok(())
    }

    /// Acts on a fault, and has `manage.why` show it. Returns whether it is a failure of this key
    /// alone, which only its next success can clear.
    fn note(&self, fault: Fault) -> bool {
        let (master, name) = (self.upstream.index, &self.name);
        let detail = match &fault {
            Fault::Salt(Error::NotAccepted(why)) => {
                self.upstream.note_success(Port::Requests);
                self.session.take();
                self.is_summoned.set(false);
                let (cause, detail) = match why {
                    Unaccepted::Pending => (Cause::SALT_PENDING, String::new()),
                    Unaccepted::Refused => (Cause::SALT_DENIED, String::new()),
                    Unaccepted::Full => (Cause::SALT_FAILED, why.to_string()),
                };
                self.with_hub(|hub, now| {
                    hub.salt_refuses(master, name, Trouble { cause, detail }, now)
                });
                return false;
            }
            // The request only waited too long in our own queue.
            Fault::Salt(Error::Busy) => return false,
            Fault::Salt(error) if self.upstream.note_failure(Port::Requests, error) => {
                return false;
            }
            fault => fault.to_string(),
        };
        log::warn!("{}: {}", name.id, self.explain(fault));
        let trouble = Trouble { cause: Cause::SALT_FAILED, detail };
        self.with_hub(|hub, _| hub.set_salt_trouble(master, name, trouble));
        true
    }

    pub(super) fn explain(&self, fault: Fault) -> super::Error {
        match fault {
            Fault::Salt(error) => super::Error::Salt(self.upstream.address.clone(), error),
            Fault::Here(error) => error,
        }
    }
}

fn call_result((function, answer): &(String, Answer)) -> CallResult {
    let outputter =
        (CATALOGUE.outputter(function) == Format::Highstate).then(|| "highstate".into());
    CallResult { value: answer.value(), retcode: answer.retcode(), outputter }
}

fn failures(calls: usize, why: &str) -> Vec<CallResult> {
    vec![CallResult { value: why.into(), retcode: 1, outputter: None }; calls]
}
