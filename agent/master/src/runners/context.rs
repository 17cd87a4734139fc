//! What a runner works with: its arguments, a connection to the hub, and the way to its reader.

use std::rc::Rc;

use skosh_api::bind::REST;
use skosh_core::time::Duration;
use skosh_data::{
    args::{self, Arguments},
    value::Value,
};
use smol::channel::Sender;

use super::{
    Error, Runner,
    budget::{Budget, Share},
};
use crate::{
    control::{
        Answer, KeyRow, KeyState, Packed, Publication, Reply, Request, RunnerCall, Targeting,
        pieces::{Piece, Step},
    },
    driver::{Client, Driver},
    hub::Hub,
    services::Services,
};

/// A runner that holds this many bytes of its value reads no more until its reader has taken them.
const MAX_RUNNER_BATCH: usize = 64 << 10;

/// A connection to the hub, whose replies count against the runner's share of memory.
pub(super) struct Connection {
    client: Client,
    share: Rc<Share>,
}

impl Connection {
    fn new(driver: &Rc<Driver>, share: &Rc<Share>) -> Self {
        Self { client: Client::new(driver, Hub::add_runner), share: share.clone() }
    }

    pub(super) async fn ask(&mut self, request: Request) -> Result<Reply, Error> {
        let reply = self.client.ask(request).await?;
        self.share.pass(self.client.last_len()).map(|()| reply)
    }

    pub(super) async fn receive(&mut self) -> Result<Reply, Error> {
        let reply = self.client.receive().await?;
        self.share.pass(self.client.last_len()).map(|()| reply)
    }
}

pub(super) struct Context {
    pub client: Connection,
    pub share: Rc<Share>,
    pub services: Rc<Services>,
    /// Whether its target has matched nobody, which an empty value would not show.
    pub has_missed: bool,
    runner: &'static Runner,
    driver: Rc<Driver>,
    call: RunnerCall,
    reader: Sender<Vec<Piece>>,
    batch: Vec<Piece>,
    batch_bytes: usize,
}

/// The answers that a survey has yet to give.
pub(super) struct Survey {
    client: Connection,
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
    pub(super) fn new(
        (driver, services, budget): (&Rc<Driver>, &Rc<Services>, &Budget),
        runner: &'static Runner,
        call: RunnerCall,
        reader: Sender<Vec<Piece>>,
    ) -> Self {
        let share = Rc::new(Share::of(budget));
        let (client, driver, services) =
            (Connection::new(driver, &share), driver.clone(), services.clone());
        Self {
            client,
            share,
            services,
            has_missed: false,
            runner,
            driver,
            call,
            reader,
            batch: Vec::new(),
            batch_bytes: 0,
        }
    }

    /// Gives a piece of the runner's value. It waits while the reader is behind.
    pub(super) async fn put(
        &mut self,
        path: Vec<Step>,
        value: impl Into<Value>,
    ) -> Result<(), Error> {
        let start = self.batch.len();
        Piece::split(path, &value.into(), &mut self.batch);
        self.count_from(start).await
    }

    pub(super) async fn put_packed(&mut self, path: Vec<Step>, value: Packed) -> Result<(), Error> {
        self.batch.push(Piece { path, value });
        self.count_from(self.batch.len() - 1).await
    }

    async fn count_from(&mut self, start: usize) -> Result<(), Error> {
        self.batch_bytes += self.batch[start..].iter().map(Piece::size).sum::<usize>();
        self.share.pass(self.batch_bytes)?;
        if self.batch_bytes >= MAX_RUNNER_BATCH {
            self.send_batch().await;
            smol::future::yield_now().await;
        }
        Ok(())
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

    /// The arguments that the runner does not name, typed as those of a job are.
    pub(super) fn others(&self) -> Arguments {
        let mut others = Arguments::default();
        for (name, text) in &self.call.arguments {
            if name == REST.name {
                others.positional.push(args::typed(text));
            } else if self.runner.parameters.iter().all(|parameter| parameter.name != name) {
                others.named.insert(&name[..], args::typed(text));
            }
        }
        others
    }

    /// The items of an argument such as `a,b` or `[a, b]`. They stay text, since they are ids.
    pub(super) fn list(&self, name: &str) -> Option<Vec<&str>> {
        let items = self.text(name)?.trim_matches(['[', ']']).split([',', ' ']);
        Some(items.map(|item| item.trim_matches(['\'', '"'])).filter(|it| !it.is_empty()).collect())
    }

    /// The arguments `tgt` and `tgt_type`.
    pub(super) fn target(&self, default_kind: &str) -> Targeting {
        let kind = self.text("tgt_type").unwrap_or(default_kind);
        let listed = self.list("tgt").filter(|_| kind == "list").map(Value::from_iter);
        Targeting::new(kind, &listed.unwrap_or(self.text("tgt").unwrap_or("*").into()))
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

    /// The ids of the accepted minions that the arguments `tgt` and `tgt_type` match.
    pub(super) async fn targeted(&mut self) -> Result<Vec<String>, Error> {
        let keys = self.keys(Some(self.target("glob"))).await?.into_iter();
        let accepted = keys.filter(|key| key.state == KeyState::Accepted);
        let ids: Vec<_> = accepted.map(|key| key.id).collect();
        self.has_missed = ids.is_empty() && self.text("tgt").is_some();
        Ok(ids)
    }

    pub(super) fn read_hub<T>(&self, read: impl FnOnce(&Hub) -> T) -> T {
        self.driver.read_hub(read)
    }

    /// Runs a function on the connected minions that `target` matches. The absent ones are answered
    /// for at once.
    pub(super) async fn survey(
        &self,
        target: Targeting,
        function: &str,
        arguments: &Arguments,
        timeout: Duration,
    ) -> Result<Survey, Error> {
        let (mut client, user) =
            (Connection::new(&self.driver, &self.share), self.call.user.clone());
        let publication = Publication::new(target, function, arguments, user, timeout);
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
