//! One exchange of HTTP/1.1 with no TLS, on a connection of its own.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    net::{TcpStream, ToSocketAddrs},
    time::{Duration, Instant},
};

use skosh_api::http::{MAX_BODY, MAX_HEAD, Query, Reply};

use super::url::Url;
use crate::job::{JobContext, arguments::text};

/// How long each of a host's addresses is given to accept. It is Salt's figure.
const CONNECT_PATIENCE: Duration = Duration::from_secs(20);
/// How soon a wait notices that its job was ended.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A connection that fails at its deadline, or when its job is ended.
struct Connection<'a> {
    stream: TcpStream,
    job: &'a JobContext,
    deadline: Instant,
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
    left.ok_or_else(|| io::Error::other("Timeout during request"))
}

impl Read for Connection<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.job.check_running().map_err(io::Error::other)?;
            let left = time_left(self.deadline)?;
            // Windows leaves a socket unusable after a timeout, so there it waits only once.
            let wait = if cfg!(windows) { left } else { left.min(POLL_INTERVAL) };
            self.stream.set_read_timeout(Some(wait))?;
            match self.stream.read(buffer) {
                Err(error) if is_timeout(&error) => {}
                read => return read,
            }
        }
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

fn connect(url: &Url, deadline: Instant) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the host has no address"));
    for address in (&url.host[..], url.port).to_socket_addrs()? {
        outcome = TcpStream::connect_timeout(&address, time_left(deadline)?.min(CONNECT_PATIENCE));
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

pub(super) fn exchange(job: &JobContext, url: &Url, query: &Query) -> io::Result<Reply> {
    let deadline = Instant::now() + query.timeout;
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
    let (mut stream, mut unsent) = (connect(url, deadline)?, &request[..]);
    while !unsent.is_empty() {
        stream.set_write_timeout(Some(time_left(deadline)?))?;
        unsent = &unsent[stream.write(unsent)?..];
    }
    read_reply(&mut BufReader::new(Connection { stream, job, deadline }), query.method == "HEAD")
}

/// Reads a line, which must fit in `room`.
fn read_line(reader: &mut dyn BufRead, room: &mut usize) -> io::Result<String> {
    let mut line = Vec::new();
    *room -= reader.take(*room as u64).read_until(b'\n', &mut line)?;
    match line.last() {
        Some(b'\n') => Ok(String::from_utf8_lossy(&line).trim_end().into()),
        _ if *room == 0 => Err(too_long("headers are", MAX_HEAD)),
        _ => Err(closed()),
    }
}

fn too_long(what: &str, limit: usize) -> io::Error {
    io::Error::other(format!("the {what} longer than {limit} bytes"))
}

fn closed() -> io::Error {
    io::Error::other("the connection was closed before the reply's end")
}

fn malformed() -> io::Error {
    io::Error::other("the reply is not HTTP")
}

fn read_head(reader: &mut dyn BufRead, room: &mut usize) -> io::Result<Reply> {
    let line = read_line(reader, room)?;
    let (_, rest) =
        line.split_once(' ').filter(|_| line.starts_with("HTTP/1.")).ok_or_else(malformed)?;
    let (status, reason) = rest.split_once(' ').unwrap_or((rest, ""));
    let status = status.parse().map_err(|_| malformed())?;
    let mut reply = Reply { status, reason: reason.into(), ..Reply::default() };
    loop {
        let line = read_line(reader, room)?;
        match line.split_once(':') {
            Some((name, value)) => reply.add_header(name, value),
            None if line.is_empty() => return Ok(reply),
            None => return Err(malformed()),
        }
    }
}

/// Adds `length` bytes to the body, or with no length all that come.
fn read_body(reader: &mut dyn BufRead, body: &mut Vec<u8>, length: Option<u64>) -> io::Result<()> {
    let room = (MAX_BODY + 1 - body.len()) as u64;
    let count = reader.take(length.unwrap_or(room).min(room)).read_to_end(body)? as u64;
    match length {
        _ if count == room => Err(too_long("body is", MAX_BODY)),
        Some(length) if count < length => Err(closed()),
        _ => Ok(()),
    }
}

fn read_reply(reader: &mut dyn BufRead, is_head_only: bool) -> io::Result<Reply> {
    let mut room = MAX_HEAD;
    let mut reply = read_head(reader, &mut room)?;
    // A status below 200 only announces the real one.
    while reply.status < 200 {
        reply = read_head(reader, &mut room)?;
    }
    if is_head_only || matches!(reply.status, 204 | 304) {
        return Ok(reply);
    }
    if !reply.header("Transfer-Encoding").is_some_and(|it| it.eq_ignore_ascii_case("chunked")) {
        let length = reply.header("Content-Length").map(str::parse).transpose();
        read_body(reader, &mut reply.body, length.map_err(|_| malformed())?)?;
        return Ok(reply);
    }
    loop {
        let mut room = MAX_HEAD;
        let line = read_line(reader, &mut room)?;
        match u64::from_str_radix(line.split(';').next().unwrap_or_default().trim(), 16) {
            Ok(0) => return Ok(reply),
            Ok(length) => read_body(reader, &mut reply.body, Some(length))?,
            Err(_) => return Err(malformed()),
        }
        read_line(reader, &mut room)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(rest: &str) -> Result<usize, String> {
        let reply = format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n{rest}");
        let read = read_reply(&mut reply.as_bytes(), false);
        read.map(|reply| reply.body.len()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_body_ends_by_its_length_its_chunks_or_the_connection() {
        assert_eq!(body("content-length: 2\r\n\r\nabc"), Ok(2));
        assert_eq!(body("Transfer-Encoding: chunked\n\n2;x\r\nab\r\n1\r\nc\r\n0\r\n\r\n"), Ok(3));
        assert_eq!(body("\r\nabcd"), Ok(4));
        for cut in ["Content-Length: 5\r\n\r\nabc", "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n"]
        {
            assert!(body(cut).unwrap_err().contains("closed"));
        }
        assert!(body("Content-Length: x\r\n\r\n").unwrap_err().contains("not HTTP"));
    }

    #[test]
    fn the_headers_and_the_body_are_bounded() {
        assert_eq!(body(&format!("\r\n{}", "x".repeat(MAX_BODY))), Ok(MAX_BODY));
        assert!(body(&format!("\r\n{}", "x".repeat(MAX_BODY + 1))).unwrap_err().contains("body"));
        let padded = |length| body(&format!("A:{}\r\n\r\n", "x".repeat(length - 48)));
        assert_eq!(padded(MAX_HEAD), Ok(0));
        assert!(padded(MAX_HEAD + 1).unwrap_err().contains("headers"));
    }
}
