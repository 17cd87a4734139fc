//! A connection to the hub from inside the master, for templates and runners.

use std::{future::poll_fn, rc::Rc};

use super::Driver;
use crate::{
    control::{self, FrameError, MAX_REPLY, MAX_REQUEST, Reply, Request},
    hub::{Hub, Peer},
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    /// The hub's own words for why it refused a request.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("the master has ended this client's connection")]
    Closed,
}

/// It gets replies as an operator does: after their commit, and at its own pace. Dropping it ends
/// whatever it was waiting for.
pub(crate) struct Client {
    driver: Rc<Driver>,
    peer: Peer,
    input: Vec<u8>,
    /// How much of the input has been decoded.
    decoded: usize,
    /// The bytes of the last reply.
    last_len: usize,
}

impl Client {
    /// `add` is [`Hub::add_operator`] or [`Hub::add_runner`].
    pub(crate) fn new(driver: &Rc<Driver>, add: fn(&mut Hub) -> Peer) -> Self {
        let peer = driver.with_hub(|hub, _| add(hub));
        Self { driver: driver.clone(), peer, input: Vec::new(), decoded: 0, last_len: 0 }
    }

    pub(crate) fn last_len(&self) -> usize {
        self.last_len
    }

    /// Sends a request, and waits for its first reply.
    pub(crate) async fn ask(&mut self, request: Request) -> Result<Reply, ClientError> {
        control::check_len(&request, MAX_REQUEST)?;
        self.driver.with_hub(|hub, now| hub.handle_request(self.peer, request, now));
        self.receive().await
    }

    /// The next reply. [`Reply::Failed`] is an error. It is safe to cancel.
    pub(crate) async fn receive(&mut self) -> Result<Reply, ClientError> {
        loop {
            let mut rest = &self.input[self.decoded..];
            let reply = control::decode(&mut rest, MAX_REPLY);
            self.last_len = self.input.len() - rest.len() - self.decoded;
            self.decoded += self.last_len;
            match reply? {
                Some(Reply::Failed(why)) => return Err(ClientError::Refused(why)),
                Some(Reply::Warning(text)) => {
                    log::warn!("{text}");
                    continue;
                }
                Some(reply) => return Ok(reply),
                None => drop(self.input.drain(..std::mem::take(&mut self.decoded))),
            }
            if !poll_fn(|cx| self.driver.poll_output(self.peer, &mut self.input, cx)).await {
                return Err(ClientError::Closed);
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.driver.remove(self.peer);
    }
}
