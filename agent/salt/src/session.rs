//! What an accepted id can ask of the master.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, Instant, SystemTime},
};

use skosh_data::{
    map,
    value::{Map, Value},
};
use smol::lock::Mutex;

use crate::{
    CallResult, Error, Identity, Master, Receipt, Unaccepted,
    pool::Priority,
    public_key::{ENCRYPTION, SIGNATURE},
    seal::{SealKey, Unopened, bytes_at, new_nonce},
    sign_in::{PROTOCOL_VERSION, open_answer},
};

/// How long an acceptance is trusted. Salt does not announce that it has deleted a key, and may not
/// rotate the cluster key when it does.
const CONFIRM_AFTER: Duration = Duration::from_secs(3600);

/// Salt gives this one answer to an expired session key, a withdrawn key and a late request.
const BAD_LOAD: &str = "bad load";

/// The session key from a sign-in, and when it was granted.
#[derive(Clone)]
pub(crate) struct Grant {
    pub(crate) key: SealKey,
    pub(crate) cluster_key_name: [u8; 16],
    pub(crate) since: Instant,
}

/// What a minion sends for its pillar.
#[derive(Clone, Debug, Default)]
pub struct PillarRequest {
    pub grains: Map,
    /// A master with `pillarenv_from_saltenv` takes this for a `pillarenv` that is not given.
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// The master merges this over the pillar.
    pub overrides: Map,
    /// Whether a master with `pillar_cache` must compile anew.
    pub clean_cache: bool,
}

pub(crate) struct Member {
    master: Master,
    identity: Identity,
    grant: RefCell<Result<Grant, Unaccepted>>,
    /// Held while signing in, so that requests that fail together cost one sign-in.
    renewing: Mutex<()>,
    pub(crate) is_spare: Cell<bool>,
}

/// One accepted id on one master. A cheap handle; its requests may run at the same time. It speaks
/// only under its own id, whatever it is given to send.
#[derive(Clone)]
pub struct Session(pub(crate) Rc<Member>);

impl Session {
    pub(crate) fn new(master: Master, identity: Identity, grant: Grant) -> Self {
        let grant = RefCell::new(Ok(grant));
        Self(Rc::new(Member {
            master,
            identity,
            grant,
            renewing: Mutex::new(()),
            is_spare: Cell::new(false),
        }))
    }

    pub fn id(&self) -> &str {
        self.0.identity.id()
    }

    /// Whether Salt accepted this id within the hour, and since it last rotated its key.
    pub fn is_confirmed(&self) -> bool {
        !self.confirmed_for().is_zero()
    }

    /// For how much longer [`Self::is_confirmed`] holds, if Salt keeps its key.
    pub fn confirmed_for(&self) -> Duration {
        match (self.grant(), self.0.master.cluster()) {
            (Ok(grant), Ok(cluster)) if cluster.key.name == grant.cluster_key_name => {
                CONFIRM_AFTER.saturating_sub(grant.since.elapsed())
            }
            _ => Duration::ZERO,
        }
    }

    /// A spare id signs in for a new cluster key only if no other id can. Mark the ids that may
    /// have been retired, because a key that Salt has deleted comes back as pending when it signs
    /// in.
    pub fn set_spare(&self, is_spare: bool) {
        self.0.is_spare.set(is_spare);
    }

    /// Signs in again unless [`Self::is_confirmed`]. Call it before each job: the subscriber opens
    /// jobs with a key that any id fetched, so only this stops those of an id that Salt has deleted.
    pub async fn confirm(&self) -> Result<(), Error> {
        let _renewing = self.0.renewing.lock().await;
        self.grant()?;
        if self.is_confirmed() { Ok(()) } else { self.sign_in_again(Priority::Queued).await }
    }

    /// Returns a job, with one result for each of its calls, in order. After a timeout or a lost
    /// connection Salt may have it already, but a retry is harmless.
    pub async fn send_return(
        &self,
        receipt: &Receipt,
        results: &[CallResult],
    ) -> Result<(), Error> {
        match self.ask("_return", receipt.load(results).into()).await? {
            Value::Bool(false) => Err(Error::declined("`require_minion_sign_messages` is set")),
            _ => Ok(()),
        }
    }

    /// Puts an event on the master's bus, as `event.send` does.
    pub async fn send_event(&self, tag: &str, data: Value) -> Result<(), Error> {
        let load = map! { "tag" => tag, "data" => data, "pretag" => Value::Nil };
        self.ask("_minion_event", load).await.map(drop)
    }

    /// Puts an event on the master's bus as a beacon does, with `data` at its top.
    pub async fn send_beacon(&self, tag: &str, data: Value) -> Result<(), Error> {
        let events = vec![map! { "tag" => tag, "data" => data }];
        self.ask("_minion_event", map! { "events" => events, "pretag" => Value::Nil })
            .await
            .map(drop)
    }

    /// Sends the event `salt/minion/ID/start`, which reactors wait for.
    pub async fn announce_start(&self) -> Result<(), Error> {
        let id = self.id();
        self.send_event(&format!("salt/minion/{id}/start"), format!("Minion {id} started").into())
            .await
    }

    /// Puts the grains in the master's cache, and gives the pillar that it compiles from them.
    pub async fn pillar(&self, request: PillarRequest) -> Result<Map, Error> {
        let PillarRequest { grains, saltenv, pillarenv, overrides, clean_cache } = request;
        let load = map! {
            "grains" => grains, "ver" => "2", "saltenv" => saltenv, "pillarenv" => pillarenv,
            "pillar_override" => overrides, "clean_cache" => clean_cache,
        };
        let open = async |_: &SealKey, nonce: &str, answer| self.open_pillar(nonce, answer).await;
        match self.request("_pillar", load, open).await? {
            Value::Map(pillar) => Ok(pillar),
            _ => Err(Error::Malformed("pillar")),
        }
    }

    /// Pillar is sealed with a key of its own. Anyone could encrypt one to us, so what counts is the
    /// master's signature over that key, our nonce and the data together.
    async fn open_pillar(&self, nonce: &str, answer: Value) -> Result<Value, Error> {
        let malformed = || Error::Malformed("pillar");
        // A master that cannot find our key answers with bare sealed bytes.
        let sealed = bytes_at(&answer, "pillar").ok_or_else(|| Error::declined(BAD_LOAD))?;
        let key = self.0.identity.unwrap_key(bytes_at(&answer, "key")).await?;
        let opened = key.open("", sealed).map_err(|_| malformed())?;
        let (data, signature) =
            bytes_at(&opened, "data").zip(bytes_at(&opened, "sig")).ok_or_else(malformed)?;
        if !self.0.master.has_signed(SIGNATURE, data, signature) {
            return Err(Error::BadSignature);
        }
        let Ok(Value::Map(mut signed)) = Value::decode(data) else { return Err(malformed()) };
        if signed.get("nonce").and_then(Value::as_str) != Some(nonce)
            || signed.get("key").and_then(Value::as_bytes) != bytes_at(&answer, "key")
        {
            return Err(Error::Malformed("nonce"));
        }
        signed.remove("pillar").ok_or_else(malformed)
    }

    pub(crate) async fn ask(&self, command: &str, load: Value) -> Result<Value, Error> {
        self.request(command, load, open_sealed).await
    }

    /// Salt silently replaces a session key after a day, so a declined request is retried once
    /// after a new sign-in.
    async fn request(
        &self,
        command: &str,
        load: Value,
        open: impl AsyncFn(&SealKey, &str, Value) -> Result<Value, Error>,
    ) -> Result<Value, Error> {
        let attempt = async |grant: &Grant| {
            let nonce = new_nonce()?;
            let request = self.envelope(&grant.key, command, &load, &nonce)?;
            let answer = self.0.master.pool().exchange(&request, Priority::Queued).await?;
            open(&grant.key, &nonce, open_answer(&answer)?).await
        };
        let grant = self.grant()?;
        match attempt(&grant).await {
            Err(Error::Declined(words)) if words == BAD_LOAD => {}
            result => return result,
        }
        let renewing = self.0.renewing.lock().await;
        if self.grant()?.since == grant.since {
            self.sign_in_again(Priority::Queued).await?;
        }
        drop(renewing);
        attempt(&self.grant()?).await
    }

    fn envelope(
        &self,
        key: &SealKey,
        command: &str,
        load: &Value,
        nonce: &str,
    ) -> Result<Vec<u8>, Error> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut load = load.as_map().cloned().unwrap_or_default();
        load.insert("cmd", command);
        load.insert("id", self.id());
        load.insert("nonce", nonce);
        load.insert("ts", now.as_secs() as i64);
        load.insert("tok", Value::Bytes(self.0.identity.token().to_vec()));
        let envelope = map! {
            "enc" => "aes",
            "version" => PROTOCOL_VERSION,
            "id" => self.id(),
            "enc_algo" => ENCRYPTION,
            "sig_algo" => SIGNATURE,
            "load" => Value::Bytes(key.seal("", &load.into())?),
        };
        Ok(envelope.encode())
    }

    fn grant(&self) -> Result<Grant, Error> {
        self.0.grant.borrow().clone().map_err(Error::NotAccepted)
    }

    /// Whether a sign-in has shown that Salt no longer accepts this id.
    pub fn is_withdrawn(&self) -> bool {
        self.0.grant.borrow().is_err()
    }

    pub(crate) async fn sign_in_again(&self, priority: Priority) -> Result<(), Error> {
        let grant = match self.0.master.authenticate(&self.0.identity, &Map::new(), priority).await
        {
            Ok(grant) => Ok(grant),
            Err(Error::NotAccepted(why)) => Err(why),
            Err(error) => return Err(error),
        };
        *self.0.grant.borrow_mut() = grant;
        self.grant().map(drop)
    }
}

async fn open_sealed(key: &SealKey, nonce: &str, answer: Value) -> Result<Value, Error> {
    match answer.as_bytes().map(|sealed| key.open(nonce, sealed)) {
        Some(Ok(value)) => Ok(value),
        // The session key was replaced between our request and its answer.
        Some(Err(Unopened::WrongKey)) => Err(Error::declined(BAD_LOAD)),
        Some(Err(Unopened::Malformed)) | None => Err(Error::Malformed("sealed answer")),
    }
}

#[cfg(test)]
mod tests {
    use smol::{block_on, future::zip};

    use super::*;
    use crate::testing::{FakeSalt, IMPOSTOR, MASTER, MINION};

    fn signed_in() -> (FakeSalt, Session) {
        let salt = FakeSalt::start();
        let session = block_on(salt.client().sign_in(&MINION)).unwrap();
        (salt, session)
    }

    #[test]
    fn requests_with_an_expired_key_share_one_new_sign_in() {
        let (salt, session) = signed_in();
        salt.state().session_key += 1;
        let (first, second) = block_on(zip(session.announce_start(), session.announce_start()));
        first.and(second).unwrap();
        assert_eq!(salt.state().sign_ins, 2);
    }

    #[test]
    fn a_declined_request_is_tried_again_only_once() {
        let (salt, session) = signed_in();
        salt.state().declines = true;
        assert!(matches!(block_on(session.announce_start()), Err(Error::Declined(_))));
        assert_eq!(salt.state().requests, 2);
    }

    #[test]
    fn acceptance_is_checked_again_after_an_hour() {
        let (salt, session) = signed_in();
        salt.state().deleted = Some(MINION.id());
        block_on(session.confirm()).unwrap();
        session.0.grant.borrow_mut().as_mut().unwrap().since -= CONFIRM_AFTER;
        for result in [block_on(session.confirm()), block_on(session.announce_start())] {
            assert!(matches!(result, Err(Error::NotAccepted(Unaccepted::Pending))));
        }
        assert_eq!(salt.state().requests, 0);
    }

    #[test]
    fn pillar_is_believed_only_with_the_masters_signature_over_our_nonce() {
        let (_salt, session) = signed_in();
        let open = |signer, nonce| {
            block_on(session.open_pillar(nonce, crate::testing::pillar_answer(signer, "n")))
        };
        assert_eq!(open(&MASTER, "n").unwrap(), map! { "site" => 7 });
        assert!(matches!(open(&IMPOSTOR, "n"), Err(Error::BadSignature)));
        assert!(matches!(open(&MASTER, "later"), Err(Error::Malformed("nonce"))));
    }
}
