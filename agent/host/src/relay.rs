//! Joins a TCP connection to a stream, at either end of a forwarded port.

use std::{
    cell::Cell,
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    time::Duration,
};

use async_io::Async;
use skosh_api::{
    remote::CONNECTION_CAPACITY,
    stream::{self, Stream},
};
use smol::future::{self, yield_now};

const READ_SIZE: usize = 64 << 10;

/// The bytes that have crossed in each direction.
#[derive(Debug, Default)]
pub struct Traffic {
    pub to_stream: Cell<u64>,
    pub from_stream: Cell<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error(transparent)]
    Stream(#[from] stream::Error),
}

/// A socket that is reset when dropped, unless all went well. Its peer could otherwise take a
/// transfer that was cut short for a whole one.
struct Socket<'a> {
    socket: &'a Async<TcpStream>,
    is_whole: bool,
}

impl Drop for Socket<'_> {
    fn drop(&mut self) {
        if !self.is_whole {
            drop(socket2::SockRef::from(self.socket.get_ref()).set_linger(Some(Duration::ZERO)));
        }
    }
}

/// Moves bytes until both directions have ended, or either fails.
pub async fn relay(
    socket: Async<TcpStream>,
    stream: Stream,
    traffic: &Traffic,
) -> Result<(), Error> {
    let mut guard = Socket { socket: &socket, is_whole: false };
    socket.get_ref().set_nodelay(true)?;
    stream.widen(CONNECTION_CAPACITY);
    let outward = async {
        let mut buffer = vec![0; READ_SIZE];
        loop {
            stream.room().await?;
            let len = socket.read_with(|mut it| it.read(&mut buffer)).await?;
            if len == 0 {
                return Ok::<_, Error>(stream.finish().await?);
            }
            stream.write(&buffer[..len]);
            traffic.to_stream.update(|bytes| bytes + len as u64);
            yield_now().await;
        }
    };
    // A peer closes in good order only after it has read this side's end.
    let outward = future::or(outward, async { Err(stream.closed().await.into()) });
    let inward = async {
        while let Some(bytes) = stream.read().await? {
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                rest = &rest[socket.write_with(|mut it| it.write(rest)).await?..];
            }
            traffic.from_stream.update(|count| count + bytes.len() as u64);
        }
        // This fails if the peer has gone already, which the other direction then finds.
        drop(socket.get_ref().shutdown(Shutdown::Write));
        Ok(())
    };
    future::try_zip(outward, inward).await?;
    guard.is_whole = true;
    Ok(())
}
