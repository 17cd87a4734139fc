//! The reactor: it takes each event that the `reactor` setting names, has its files rendered, and
//! does what they say.
//!
//! It has one event in hand at a time. The hub decides which is next and how soon, and passes over
//! those that would keep a loop going.

use std::{rc::Rc, time::Duration};

use async_io::Timer;
use skosh_api::bind::Given;
use skosh_data::{glob, text::printable};
use skosh_host::clock;
use smol::{
    channel,
    future::{self, FutureExt},
};

use crate::{
    control::{KeyChange, KeyState, Publication, Reply, Request, RunnerCall, Targeting},
    driver::{Client, ClientError, Driver},
    hub::{Event, Hub, NextEvent, REACTOR_USER},
    runners::{self, Budget, Runner},
    services::Services,
    worker::Deed,
};

/// How long one entry may hold up the next. A job is not waited for, so this bounds runners.
const MAX_DEED_TIME: Duration = Duration::from_secs(30);
/// How long a runner's own job waits for a sign of life from each minion.
const RUNNER_TIMEOUT_MS: u64 = 5000;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Wrong(String),
    #[error(transparent)]
    Hub(#[from] ClientError),
    #[error(transparent)]
    Runner(#[from] runners::Error),
    #[error("its target matches no minion")]
    NoMinion,
    #[error("{0} of its minions have too many unfinished jobs")]
    Busy(usize),
    #[error("it did not end within {} s", MAX_DEED_TIME.as_secs())]
    TooSlow,
}

pub(crate) struct Reactor {
    pub driver: Rc<Driver>,
    pub services: Rc<Services>,
    pub budget: Budget,
}

impl Reactor {
    pub(crate) async fn run_for_ever(self) {
        let peer = self.driver.with_hub(|hub, _| hub.add_reactor());
        loop {
            let mut timer = match self.driver.with_hub(Hub::next_event) {
                NextEvent::Ready(event) => {
                    Box::pin(self.react_to(&event)).await;
                    continue;
                }
                NextEvent::NotBefore(due) => Timer::at(clock::to_std(due)),
                NextEvent::None => Timer::never(),
            };
            self.driver.named_by_flush(peer).or(async { _ = (&mut timer).await }).await;
        }
    }

    async fn react_to(&self, event: &Event) {
        let (tag, mut entries) = (&event.tag, self.services.reactor_entries());
        entries.retain(|entry| glob::matches(&entry.tag, tag));
        for file in entries.iter().flat_map(|entry| &entry.files) {
            for (file, deeds) in self.services.render_reactions(file, event).await {
                let report =
                    |why: String| log::error!("reactor: {file}, for {tag}: {}", printable(&why));
                for (id, deed) in deeds.map_err(|why| report(why.to_string())).unwrap_or_default() {
                    let give_up = async {
                        Timer::after(MAX_DEED_TIME).await;
                        Err(Error::TooSlow)
                    };
                    match self.perform(deed).or(give_up).await {
                        Ok(done) => log::info!("reactor: {file}, for {tag}: '{id}' {done}"),
                        Err(why) => report(format!("'{id}' failed: {why}")),
                    }
                }
            }
        }
    }

    /// Returns what the log is to say of it.
    async fn perform(&self, deed: Deed) -> Result<String, Error> {
        match deed {
            Deed::Publish(publication) => self.publish(*publication).await,
            Deed::Run(function, arguments) => self.run(function, &arguments).await,
            Deed::ChangeKeys(change, glob) => self.change_keys(change, glob).await,
            Deed::Wrong(why) => Err(Error::Wrong(why)),
        }
    }

    fn connect(&self) -> Client {
        Client::new(&self.driver, Hub::add_runner)
    }

    async fn publish(&self, publication: Publication) -> Result<String, Error> {
        match self.connect().ask(Request::Publish(publication)).await? {
            Reply::Published { busy, .. } if !busy.is_empty() => Err(Error::Busy(busy.len())),
            Reply::Published { jid, minions, .. } if !minions.is_empty() => {
                Ok(format!("gave job {jid}"))
            }
            _ => Err(Error::NoMinion),
        }
    }

    /// As in Salt, the runner's value goes nowhere.
    async fn run(
        &self,
        function: String,
        given: &[(Option<String>, String)],
    ) -> Result<String, Error> {
        let given = given.iter().map(|(name, text)| match name {
            Some(name) => Given::Named(&name[..], &text[..]),
            None => Given::Positional(&text[..]),
        });
        let (arguments, done) = (Runner::named(&function)?.bind(given)?, format!("ran {function}"));
        let call = RunnerCall {
            function,
            arguments,
            user: REACTOR_USER.into(),
            timeout_ms: RUNNER_TIMEOUT_MS,
        };
        let (reader, pieces) = channel::bounded(1);
        let runner = runners::run(&self.driver, &self.services, &self.budget, call, reader);
        future::zip(runner, async { while pieces.recv().await.is_ok() {} }).await.0?;
        Ok(done)
    }

    /// As with `skosh-key`, only a pending key is accepted or rejected.
    async fn change_keys(&self, change: KeyChange, glob: String) -> Result<String, Error> {
        let (mut client, target) = (self.connect(), Targeting::new("glob", &glob.into()));
        let Reply::Keys(mut keys) = client.ask(Request::Keys(Some(target))).await? else {
            return Err(Error::NoMinion);
        };
        keys.retain(|key| change == KeyChange::Delete || key.state == KeyState::Pending);
        let (count, keys) = (keys.len(), keys.into_iter().map(|key| (key.id, key.key)).collect());
        client.ask(Request::ChangeKeys { change, keys }).await?;
        Ok(format!("changed {count} of the keys"))
    }
}
