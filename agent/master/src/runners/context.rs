//! What a runner works with: its arguments, and a connection to the hub.

use std::{collections::BTreeMap, rc::Rc};

use skosh_core::time::Duration;
use skosh_data::args::Arguments;

use super::Error;
use crate::{
    control::{Answer, KeyRow, Publication, Reply, Request, RunnerCall, Targeting},
    driver::{Client, Driver},
    hub::Hub,
};

pub(super) struct Context {
    pub client: Client,
    call: RunnerCall,
}

impl Context {
    pub(super) fn new(driver: &Rc<Driver>, call: RunnerCall) -> Self {
        Self { client: Client::new(driver, Hub::add_runner), call }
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

    /// Runs a function on the connected minions that `target` matches, and waits for them all. The
    /// absent ones are answered for at once.
    pub(super) async fn survey(
        &mut self,
        target: Targeting,
        function: &str,
        timeout: Duration,
    ) -> Result<BTreeMap<String, Answer>, Error> {
        let user = self.call.user.clone();
        let publication = Publication::new(target, function, &Arguments::default(), user, timeout);
        let request = Request::Publish(Publication { lifetime_ms: 0, ..publication });
        let Reply::Published { minions, .. } = self.client.ask(request).await? else {
            return Err(Error::UnexpectedReply);
        };
        let mut answers = BTreeMap::new();
        while answers.len() < minions.len() {
            if let Reply::Answer { minion, answer, .. } = self.client.receive().await? {
                answers.insert(minion, answer);
            }
        }
        Ok(answers)
    }
}
