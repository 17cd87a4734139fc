//! As much of ZeroMQ's wire protocol, ZMTP 3, as Salt uses: the NULL mechanism, two kinds of
//! socket, and heartbeats. [`Codec`] makes the decisions and `Connection` moves its bytes.

mod codec;
#[cfg(test)]
mod tests;

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

pub use codec::{Codec, Kind, Message};
use smol::{Timer, future, net::TcpStream, prelude::*};

use crate::Error;

/// The time allowed for TCP's handshake, and then again for ZeroMQ's.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

const READ_SIZE: usize = 16 << 10;

/// Gives `None` if `work` has not finished after `limit`.
pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let expiry = async {
        Timer::after(limit).await;
        None
    };
    future::or(async { Some(work.await) }, expiry).await
}

pub(crate) struct Connection {
    stream: TcpStream,
    codec: Codec,
    pub(crate) peer: SocketAddr,
}

impl Connection {
    pub(crate) async fn open(peer: SocketAddr, kind: Kind) -> Result<Self, Error> {
        let stream = within(CONNECT_TIMEOUT, TcpStream::connect(peer)).await;
        let stream = stream.unwrap_or_else(|| Err(std::io::ErrorKind::TimedOut.into()));
        let stream = stream.map_err(|cause| Error::Connect(peer, cause))?;
        stream.set_nodelay(true).map_err(Error::Io)?;
        let mut connection = Self { stream, codec: Codec::new(kind, Instant::now()), peer };
        match within(CONNECT_TIMEOUT, connection.handshake()).await {
            Some(Ok(())) => Ok(connection),
            // Salt's TCP transport closes the connection on our greeting, and sends nothing.
            Some(Err(Error::Closed | Error::Io(_))) if connection.codec.has_heard_nothing() => {
                Err(Error::NotZeroMq)
            }
            Some(Err(error)) => Err(error),
            None => Err(Error::Timeout("the Salt master's ZeroMQ greeting")),
        }
    }

    async fn handshake(&mut self) -> Result<(), Error> {
        while !self.codec.poll_handshake()? || !self.codec.output().is_empty() {
            self.step().await?;
        }
        Ok(())
    }

    /// Queues a message, which is written during [`Self::receive`].
    pub(crate) fn send(&mut self, frames: &[&[u8]]) -> Result<(), Error> {
        self.codec.send(frames)
    }

    /// Waits for the next message. It is safe to cancel.
    pub(crate) async fn receive(&mut self) -> Result<Message, Error> {
        loop {
            if let Some(message) = self.codec.poll_message()? {
                return Ok(message);
            }
            self.step().await?;
        }
    }

    /// Whether a connection that nobody was reading is still open, with nothing unasked-for in it.
    pub(crate) async fn is_quiet(&mut self) -> bool {
        future::poll_once(self.receive()).await.is_none()
    }

    /// Writes, or else reads, or else lets the codec's deadline pass. Writing first means that a
    /// peer that does not read cannot make us pile up answers to its pings.
    async fn step(&mut self) -> Result<(), Error> {
        let Self { stream, codec, .. } = self;
        let wait = codec.deadline().saturating_duration_since(Instant::now());
        let transfer = async {
            if codec.output().is_empty() {
                let mut bytes = vec![0; READ_SIZE];
                let count = stream.read(&mut bytes).await?;
                codec.handle_input(&bytes[..count], Instant::now());
                Ok(count)
            } else {
                let count = stream.write(codec.output()).await?;
                codec.handle_written(count, Instant::now());
                Ok(count)
            }
        };
        match within(wait, transfer).await {
            Some(Ok(0)) => Err(Error::Closed),
            Some(Ok(_)) => Ok(()),
            Some(Err(cause)) => Err(Error::Io(cause)),
            None => codec.handle_timeout(Instant::now()),
        }
    }
}
