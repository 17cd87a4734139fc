//! Why something failed, as a value to act on and a sentence to show.

use std::{fmt, io, net::SocketAddr};

use crate::{Fingerprints, MAX_MESSAGE};

/// The most characters of a peer's own message that an error repeats.
const MAX_QUOTE: usize = 120;

/// Salt's answer to a key that it does not accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unaccepted {
    Pending,
    /// The key is rejected, or denied because the id has another key. Salt does not say which.
    Refused,
    /// The master has reached its `max_minions`.
    Full,
}

impl fmt::Display for Unaccepted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pending => "the key is pending in Salt: accept it with `salt-key -a`",
            Self::Refused => {
                "Salt has rejected the key, or denies it because it holds another for this id: \
                 see `salt-key -L`, and remove the old one with `salt-key -d`"
            }
            Self::Full => "the Salt master is full: raise its `max_minions`",
        })
    }
}

#[derive(Debug)]
pub enum Error {
    NotAccepted(Unaccepted),
    Resolve(io::Error),
    Connect(SocketAddr, io::Error),
    /// The peer does not greet as ZeroMQ does.
    NotZeroMq,
    /// The peer is ZeroMQ, but not the kind of socket that belongs on this port.
    WrongPort,
    Closed,
    Io(io::Error),
    /// The peer has stopped answering heartbeats.
    Silent,
    /// The text says what was awaited. A request may or may not have been carried out.
    Timeout(&'static str),
    /// No request connection came free in time. Nothing was sent.
    Busy,
    /// A message in either direction is over the limit. Retrying cannot help.
    TooLarge,
    /// The master's key has these fingerprints, and the settings list neither.
    WrongFingerprint(Fingerprints),
    /// The master's key has these fingerprints, and is not the pinned one.
    KeyChanged(Fingerprints),
    BadSignature,
    /// The master would not carry out a request. The text is its own reason.
    Declined(String),
    /// The text names the part of an answer that breaks the protocol.
    Malformed(&'static str),
    /// No accepted id is signed in, so the publish port and the cluster key are unknown.
    NoSession,
    /// A stored identity, pin, receipt or replay record that cannot be read.
    Damaged(&'static str),
    /// An operation on our own keys failed, as when the system has no random numbers.
    Crypto(String),
}

impl Error {
    pub(crate) fn declined(words: &str) -> Self {
        Self::Declined(words.chars().take(MAX_QUOTE).collect())
    }

    pub(crate) fn crypto(cause: impl fmt::Display) -> Self {
        Self::Crypto(cause.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAccepted(why) => why.fmt(f),
            Self::Resolve(cause) => write!(f, "cannot look up the Salt master: {cause}"),
            Self::Connect(address, cause) => write!(f, "cannot connect to {address}: {cause}"),
            Self::NotZeroMq => f.write_str(
                "the peer does not speak ZeroMQ: check the port, and that the Salt master has \
                 `transport: zeromq`, since `tcp` and `ws` are not supported",
            ),
            Self::WrongPort => f.write_str(
                "the port is the wrong kind of ZeroMQ socket: give the Salt master's `ret_port`, \
                 usually 4506",
            ),
            Self::Closed => f.write_str("the Salt master closed the connection"),
            Self::Io(cause) => write!(f, "the connection to the Salt master failed: {cause}"),
            Self::Silent => f.write_str("the Salt master stopped answering heartbeats"),
            Self::Timeout(awaited) => write!(f, "timed out waiting for {awaited}"),
            Self::Busy => f.write_str("the Salt master is still busy with earlier requests"),
            Self::TooLarge => write!(f, "a message is larger than {} MiB", MAX_MESSAGE >> 20),
            Self::WrongFingerprint(found) => {
                write!(f, "the Salt master's key is not in `salt_master_finger`: it is {found}")
            }
            Self::KeyChanged(found) => write!(
                f,
                "the Salt master's key has changed to {found}: if `salt-key -F` agrees, put that \
                 in `salt_master_finger`"
            ),
            Self::BadSignature => f.write_str(
                "the answer is not signed by the Salt master's known key: if that key was \
                 replaced, put the new one in `salt_master_finger`",
            ),
            Self::Declined(words) => write!(f, "the Salt master declined the request: {words:?}"),
            Self::Malformed(part) => write!(f, "the Salt master sent a malformed {part}"),
            Self::NoSession => f.write_str("no accepted id is signed in to the Salt master"),
            Self::Damaged(what) => write!(f, "the stored {what} is damaged or of a later version"),
            Self::Crypto(cause) => write!(f, "a key operation failed: {cause}"),
        }
    }
}

impl std::error::Error for Error {}

/// Why a publish was not taken as a job. The subscription goes on.
#[derive(Debug)]
pub enum Dropped {
    /// The text names the part of the publish that breaks the protocol.
    Malformed(&'static str),
    Unsigned,
    BadSignature,
    Replayed {
        jid: String,
    },
    /// The publish is old: it is sealed with a key that the master no longer uses.
    StaleKey,
    /// The cluster key has changed, and signing in for the new one failed.
    NoKey(Error),
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(part) => write!(f, "its {part} is malformed"),
            Self::Unsigned => f.write_str(
                "it is not signed: the Salt master needs `sign_pub_messages: true`, its default",
            ),
            Self::BadSignature => f.write_str("it is not signed by the Salt master's known key"),
            Self::Replayed { jid } => write!(f, "job {jid:?} is a replay"),
            Self::StaleKey => f.write_str("it is sealed with a key that Salt no longer uses"),
            Self::NoKey(cause) => write!(f, "the key to open it could not be fetched: {cause}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peers_words_are_cut_and_cannot_steer_a_terminal() {
        let shown = Error::declined(&format!("\x1b[2J\n{}", "z".repeat(1000))).to_string();
        assert_eq!(shown.matches('z').count(), MAX_QUOTE - 5);
        assert!(!shown.contains(char::is_control), "{shown}");
    }
}
