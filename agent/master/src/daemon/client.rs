//! An operator inside the daemon, for its own work that needs jobs run on minions.

use std::{future::poll_fn, rc::Rc};

use super::Server;
use crate::{
    control::{self, MAX_REPLY, Reply, Request},
    hub::Peer,
};

/// It counts towards [`MAX_OPERATORS`](crate::hub::MAX_OPERATORS), and can follow many jobs at once.
pub struct Client {
    server: Rc<Server>,
    peer: Peer,
    inbox: Vec<u8>,
    /// How much of the inbox has been decoded.
    taken: usize,
}

impl Server {
    pub fn client(self: &Rc<Self>) -> Client {
        Client {
            server: self.clone(),
            peer: self.with_hub(|hub, _| hub.add_operator()),
            inbox: Vec::new(),
            taken: 0,
        }
    }
}

impl Client {
    pub fn send(&self, request: &Request) {
        let mut bytes = Vec::new();
        control::encode(request, &mut bytes);
        self.server.with_hub(|hub, now| hub.handle_input(self.peer, &mut bytes, now));
    }

    /// Once the hub has dismissed this client, every reply is a failure. Safe to cancel.
    pub async fn receive(&mut self) -> Reply {
        loop {
            let mut rest = &self.inbox[self.taken..];
            let decoded = control::decode(&mut rest, MAX_REPLY);
            self.taken = self.inbox.len() - rest.len();
            match decoded {
                Ok(Some(reply)) => return reply,
                Ok(None) => drop(self.inbox.drain(..std::mem::take(&mut self.taken))),
                Err(why) => return Reply::Failed(why),
            }
            if !poll_fn(|cx| self.server.poll_output(self.peer, &mut self.inbox, cx)).await {
                return Reply::Failed("the master has ended this client's connection".into());
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.server.remove(self.peer);
    }
}
