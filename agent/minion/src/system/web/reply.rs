//! Reading a reply of HTTP/1.1.

use std::io::{self, BufRead, Read};

use skosh_api::http::{MAX_HEAD, Reply};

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

/// The body of a reply, which ends where its head says.
pub(crate) struct Body<R> {
    reader: R,
    /// What is left of it, or of its present chunk. Without a length it ends with the connection.
    left: Option<u64>,
    /// Whether another chunk follows.
    is_chunked: bool,
}

/// Reads the status and the headers. The reply's own `body` is left empty.
pub(super) fn read<R: BufRead>(mut reader: R, is_head_only: bool) -> io::Result<(Reply, Body<R>)> {
    let mut room = MAX_HEAD;
    let mut reply = read_head(&mut reader, &mut room)?;
    // A status below 200 only announces the real one.
    while reply.status < 200 {
        reply = read_head(&mut reader, &mut room)?;
    }
    let has_body = !is_head_only && !matches!(reply.status, 204 | 304);
    let is_chunked = has_body
        && reply.header("Transfer-Encoding").is_some_and(|it| it.eq_ignore_ascii_case("chunked"));
    let left = match has_body && !is_chunked {
        true => reply.header("Content-Length").map(str::parse).transpose(),
        false => Ok(Some(0)),
    };
    Ok((reply, Body { reader, left: left.map_err(|_| malformed())?, is_chunked }))
}

impl<R: BufRead> Body<R> {
    fn begin_chunk(&mut self) -> io::Result<()> {
        let (mut room, mut line) = (MAX_HEAD, String::new());
        // The chunk before this one has a line's end after it.
        while line.is_empty() {
            line = read_line(&mut self.reader, &mut room)?;
        }
        let length = u64::from_str_radix(line.split(';').next().unwrap_or_default().trim(), 16);
        let length = length.map_err(|_| malformed())?;
        (self.left, self.is_chunked) = (Some(length), length > 0);
        Ok(())
    }

    /// Reads all of it, which may take up to `limit` bytes.
    #[cfg(any(test, feature = "http"))]
    pub(crate) fn into_bytes(self, limit: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let is_within = self.take(limit as u64 + 1).read_to_end(&mut bytes)? <= limit;
        if is_within { Ok(bytes) } else { Err(too_long("body is", limit)) }
    }
}

impl<R: BufRead> Read for Body<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == Some(0) && self.is_chunked {
            self.begin_chunk()?;
        }
        let Some(left) = self.left else { return self.reader.read(buffer) };
        let len = (&mut self.reader).take(left).read(buffer)?;
        self.left = Some(left - len as u64);
        if len == 0 && left > 0 && !buffer.is_empty() { Err(closed()) } else { Ok(len) }
    }
}

#[cfg(test)]
mod tests {
    use skosh_api::http::MAX_BODY;

    use super::*;

    fn body(rest: &str) -> Result<usize, String> {
        let reply = format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n{rest}");
        let read = read(reply.as_bytes(), false).and_then(|(_, body)| body.into_bytes(MAX_BODY));
        read.map(|body| body.len()).map_err(|error| error.to_string())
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
