//! One exchange of HTTP/1.1, on a connection of its own. For HTTPS the master turns the plain bytes
//! into TLS and back, over a stream, and the minion carries the TLS to the server.

use std::{
    cell::Cell,
    collections::VecDeque,
    io::{self, BufReader, Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use async_io::Async;
use skosh_api::{
    http::{CIPHER, PLAIN, Query, Reply, TLS, TLS_CAPACITY, Terms},
    requests::PING,
    stream::{Record, Stream},
    url::Url,
};
use skosh_data::value::Map;
use smol::future::{FutureExt, pending};

use super::{CONNECT_PATIENCE, Error, reply, reply::Body};
use crate::job::{JobContext, arguments::text, workers::within};

/// How long a server may send nothing.
const MAX_SILENCE: Duration = Duration::from_secs(120);
const READ_SIZE: usize = 16 << 10;

/// A connection that fails at its deadline, or when its job is ended.
pub(crate) struct Connection<'a> {
    socket: Async<TcpStream>,
    tls: Option<Stream>,
    has_server_ended: Cell<bool>,
    unread: VecDeque<u8>,
    job: &'a JobContext,
    deadline: Instant,
}

/// Sends the request, and reads the head of its reply.
pub(crate) fn exchange<'a>(
    job: &'a JobContext,
    url: &Url,
    query: &Query,
    terms: &Terms,
) -> Result<(Reply, Body<BufReader<Connection<'a>>>), Error> {
    let mut head = format!("{} {} HTTP/1.1\r\nConnection: close\r\n", query.method, url.target);
    if !query.headers.iter().any(|(name, _)| text(name).eq_ignore_ascii_case("host")) {
        head += &format!("Host: {}\r\n", url.authority);
    }
    for (name, value) in query.headers.iter() {
        head += &format!("{}: {}\r\n", text(name), text(value));
    }
    if let Some(body) = &query.body {
        head += &format!("Content-Length: {}\r\n", body.len());
    }
    let request = [head.as_bytes(), b"\r\n", query.body.as_deref().unwrap_or_default()].concat();
    let connection = Connection::open(job, url, query.timeout, terms)?;
    match &connection.tls {
        Some(tls) => request.chunks(READ_SIZE).for_each(|piece| tls.write_record(PLAIN, piece)),
        None => connection.wait(connection.send(&request))?,
    }
    Ok(reply::read(BufReader::new(connection), query.method == "HEAD")?)
}

impl<'a> Connection<'a> {
    fn open(job: &'a JobContext, url: &Url, limit: Duration, terms: &Terms) -> Result<Self, Error> {
        let deadline = Instant::now() + limit;
        // A master that has no streams does not know this request either.
        if url.is_secure {
            let no_tls =
                |why| io::Error::other(format!("only its master can speak TLS, and {why}"));
            job.ask_master(PING, Map::new().into()).map_err(no_tls).map_err(Error::Unreachable)?;
        }
        let socket = super::connect(&url.host, url.port, limit.min(CONNECT_PATIENCE));
        let socket = Async::new(socket.map_err(Error::Unreachable)?)?;
        let mut body = Map(vec![("host".into(), url.host.as_str().into())]);
        terms.add_to(&mut body);
        let tls = url.is_secure.then(|| job.open_stream(TLS, body.into()));
        let tls = tls.transpose().map_err(io::Error::other)?;
        tls.iter().for_each(|tls| tls.widen(TLS_CAPACITY));
        Ok(Self {
            socket,
            tls,
            has_server_ended: false.into(),
            unread: VecDeque::new(),
            job,
            deadline,
        })
    }

    fn wait<T>(&self, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let left = self.deadline.checked_duration_since(Instant::now());
        let done = left.map(|left| self.job.wait(within(left.min(MAX_SILENCE), work)));
        let done = done.transpose().map_err(io::Error::other)?.flatten();
        done.unwrap_or_else(|| Err(io::Error::other("Timeout during request")))
    }

    async fn send(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.socket.write_with(|mut it| it.write(bytes)).await?..];
        }
        Ok(())
    }

    /// Gives no bytes at the server's end. It is safe to cancel.
    async fn receive(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; READ_SIZE];
        let len = self.socket.read_with(|mut it| it.read(&mut bytes)).await?;
        bytes.truncate(len);
        Ok(bytes)
    }

    /// Carries TLS both ways, until the master has made something plain of it.
    async fn receive_through(&self, tls: &Stream) -> io::Result<Vec<u8>> {
        let to_master = async || {
            // Reading from the stream finds why it has failed.
            while !self.has_server_ended.get() && tls.room().await.is_ok() {
                let bytes = self.receive().await?;
                self.has_server_ended.set(bytes.is_empty());
                if bytes.is_empty() { tls.end() } else { tls.write_record(CIPHER, &bytes) }
            }
            pending().await
        };
        loop {
            let from_master = async { tls.read_record().await.map_err(io::Error::other) };
            match from_master.or(to_master()).await? {
                // A server that has said all and gone need not hear the rest.
                Some(Record { kind: CIPHER, bytes }) => drop(self.send(&bytes).await),
                Some(Record { bytes, .. }) => return Ok(bytes),
                None => return Ok(Vec::new()),
            }
        }
    }
}

impl Read for Connection<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            let next = async {
                match &self.tls {
                    Some(tls) => self.receive_through(tls).await,
                    None => self.receive().await,
                }
            };
            self.unread = self.wait(next)?.into();
        }
        self.unread.read(buffer)
    }
}
