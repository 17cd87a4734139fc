//! What a runner works with: its arguments, a connection to the hub, and the way to its reader.

use std::rc::Rc;

use skosh_core::time::Duration;
use skosh_data::{args::Arguments, value::Value};
use smol::channel::Sender;

use super::Error;
use crate::{
    control::{
        Answer, KeyRow, Packed, Publication, Reply, Request, RunnerCall, Targeting,
        pieces::{Piece, Step},
    },
    driver::{Client, Driver},
    hub::Hub,
};

/// A runner that holds this many bytes of its value reads no more until its reader has taken them.
const MAX_RUNNER_BATCH: usize = 64 << 10;

pub(super) struct Context {
    pub client: Client,
    driver: Rc<Driver>,
    call: RunnerCall,
    reader: Sender<Vec<Piece>>,
    batch: Vec<Piece>,
    batch_bytes: usize,
}

/// The answers that a survey has yet to give.
pub(super) struct Survey {
    client: Client,
    left: usize,
}

impl Survey {
    /// Gives each minion once, in the order of their answers.
    pub(super) async fn next(&mut self) -> Result<Option<(String, Answer)>, Error> {
        while self.left > 0 {
            if let Reply::Answer { minion, answer, .. } = self.client.receive().await? {
                self.left -= 1;
                return Ok(Some((minion, answer)));
            }
        }
        Ok(None)
    }
}

impl Context {
    pub(super) fn new(driver: &Rc<Driver>, call: RunnerCall, reader: Sender<Vec<Piece>>) -> Self {
        let client = Client::new(driver, Hub::add_runner);
        Self { client, driver: driver.clone(), call, reader, batch: Vec::new(), batch_bytes: 0 }
    }

    /// Gives a piece of the runner's value. It waits while the reader is behind.
    pub(super) async fn put(&mut self, path: Vec<Step>, value: impl Into<Value>) {
        let start = self.batch.len();
        Piece::split(path, &value.into(), &mut self.batch);
        self.count_from(start).await;
    }

    pub(super) async fn put_packed(&mut self, path: Vec<Step>, value: Packed) {
        self.batch.push(Piece { path, value });
        self.count_from(self.batch.len() - 1).await;
    }

    async fn count_from(&mut self, start: usize) {
        self.batch_bytes += self.batch[start..].iter().map(Piece::size).sum::<usize>();
        if self.batch_bytes >= MAX_RUNNER_BATCH {
            self.send_batch().await;
        }
    }

    pub(super) async fn send_batch(&mut self) {
        if std::mem::take(&mut self.batch_bytes) > 0 {
            // A front whose reader has gone drops the runner too.
            let _ = self.reader.send(std::mem::take(&mut self.batch)).await;
        }
    }

    /// How long the caller waits for a minion that shows no sign of life.
    pub(super) fn timeout(&self) -> Duration {
        Duration::from_millis(self.call.timeout_ms)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.call.arguments.iter().find(|(given, _)| given == name).map(|(_, text)| &text[..])
    }

    pub(super) fn flag(&self, name: &'static str, default: bool) -> Result<bool, Error> {
        match self.text(name).map(str::to_lowercase).as_deref() {
            None => Ok(default),
            Some("true" | "yes" | "1") => Ok(true),
            Some("false" | "no" | "0") => Ok(false),
            Some(text) => Err(Error::NotAFlag(name, text.into())),
        }
    }

    pub(super) fn number(&self, name: &'static str) -> Result<Option<i64>, Error> {
        let parse = |text: &str| text.parse().map_err(|_| Error::NotANumber(name, text.into()));
        self.text(name).map(parse).transpose()
    }

    /// The keys of any state that `target` matches.
    pub(super) async fn keys(&mut self, target: Option<Targeting>) -> Result<Vec<KeyRow>, Error> {
        match self.client.ask(Request::Keys(target)).await? {
            Reply::Keys(keys) => Ok(keys),
            _ => Err(Error::UnexpectedReply),
        }
    }

    /// Runs a function on the connected minions that `target` matches. The absent ones are answered
    /// for at once.
    pub(super) async fn survey(
        &self,
        target: Targeting,
        function: &str,
        timeout: Duration,
    ) -> Result<Survey, Error> {
        let (mut client, user) =
            (Client::new(&self.driver, Hub::add_runner), self.call.user.clone());
        let publication = Publication::new(target, function, &Arguments::default(), user, timeout);
        match client.ask(Request::Publish(Publication { lifetime_ms: 0, ..publication })).await? {
            Reply::Published { minions, .. } => Ok(Survey { client, left: minions.len() }),
            _ => Err(Error::UnexpectedReply),
        }
    }
}

/// The path to an entry of the map at `path`. Entries appear by rank, and then by name.
pub(super) fn entry(path: &[Step], rank: i64, name: &str) -> Vec<Step> {
    [path, &[Step::Key(rank, name.into())]].concat()
}

/// The path to a minion's item in the list at `path`. Items appear by id, and then by number.
pub(super) fn item(path: &[Step], id: &str, number: i64) -> Vec<Step> {
    [path, &[Step::Item(id.into(), number)]].concat()
}
