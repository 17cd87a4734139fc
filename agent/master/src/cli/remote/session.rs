//! The connection to the master during a session: its streams, and the answer of its job.

use std::{
    cell::RefCell,
    future::poll_fn,
    io,
    os::unix::net::UnixStream,
    pin::Pin,
    task::{Context, Poll},
};

use async_io::Async;
use skosh_api::stream::{self, Incoming, MAX_UNSENT, Mux};
use skosh_core::stream::{MAX_STREAMS, Side};
use skosh_data::{
    output::{paragraph, python_str},
    value::Value,
};
use skosh_host::clock;
use smol::{
    channel::{self, Receiver, Sender},
    future::FutureExt,
    io::{AsyncRead, AsyncWrite},
};

use crate::{
    cli::{Error, client::Client, warn},
    control::{self, Answer, MAX_REPLY, Packed, Reply, Request, STREAM_FRAME},
};

pub(super) struct Session {
    minion: String,
    connection: RefCell<Connection>,
    /// A stream that finds this full is refused.
    streams: Receiver<Incoming>,
    answers: Receiver<Answer>,
}

struct Connection {
    socket: Async<UnixStream>,
    mux: Mux,
    input: Vec<u8>,
    output: Vec<u8>,
    buffer: Box<[u8]>,
    streams: Sender<Incoming>,
    answers: Sender<Answer>,
}

impl Session {
    pub(super) fn new(client: Client, minion: &str) -> Result<Self, Error> {
        let (socket, input) = client.into_parts();
        let ((opened, streams), (answered, answers)) =
            (channel::bounded(MAX_STREAMS), channel::bounded(1));
        let connection = RefCell::new(Connection {
            socket: Async::new(socket)?,
            mux: Mux::new(Side::Accepts),
            input,
            output: Vec::new(),
            buffer: vec![0; STREAM_FRAME].into(),
            streams: opened,
            answers: answered,
        });
        Ok(Self { minion: minion.into(), connection, streams, answers })
    }

    /// Carries the streams until `work` is done.
    pub(super) fn run<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let exchange = poll_fn(|cx| match self.connection.borrow_mut().exchange(cx) {
            Ok(()) => Poll::Pending,
            Err(error) => Poll::Ready(Err(error)),
        });
        smol::block_on(work.or(exchange))
    }

    /// The next stream that the minion opens. It fails if the job ends first.
    pub(super) async fn next_stream(&self) -> Result<Incoming, Error> {
        let next = async { self.streams.recv().await.map_err(|_| Error::UnexpectedReply) };
        next.or(async { Err(self.refusal(&self.answer().await?)) }).await
    }

    pub(super) async fn answer(&self) -> Result<Answer, Error> {
        self.answers.recv().await.map_err(|_| Error::UnexpectedReply)
    }

    /// Why the session's own stream has failed. The job's answer says so, if the stream does not.
    pub(super) async fn failure(&self, error: stream::Error) -> Error {
        match error {
            stream::Error::Closed => {
                self.answer().await.map_or_else(|it| it, |it| self.refusal(&it))
            }
            other => self.about_minion(&other.to_string()),
        }
    }

    fn refusal(&self, answer: &Answer) -> Error {
        let value = answer.value();
        let text = python_str(value.get("ended").unwrap_or(&value));
        let is_unknown = matches!(value, Value::Str(_)) && text.contains("' is not available");
        self.about_minion(match is_unknown {
            true => "it has no module `remote`. It is too old or too small for that, or its settings forbid it",
            false => text.trim_start_matches("ERROR: "),
        })
    }

    pub(super) fn about_minion(&self, text: &str) -> Error {
        Error::Refused(format!("{}: {}", self.minion, paragraph(text)))
    }
}

impl Connection {
    /// Moves some bytes each way, and has the task woken when there may be more.
    fn exchange(&mut self, cx: &mut Context<'_>) -> Result<(), Error> {
        let read = Pin::new(&mut self.socket).poll_read(cx, &mut self.buffer);
        match read.map_err(Error::Lost)? {
            Poll::Ready(0) => return Err(Error::Lost(io::ErrorKind::UnexpectedEof.into())),
            Poll::Ready(len) => {
                self.input.extend_from_slice(&self.buffer[..len]);
                cx.waker().wake_by_ref();
            }
            Poll::Pending => {}
        }
        self.take_replies()?;

        self.mux.wake_on_change(cx.waker());
        while let Some(len) =
            self.mux.poll_transmit(&mut self.buffer, self.output.len() < MAX_UNSENT, clock::now())
        {
            control::encode(&Request::Stream(Packed(self.buffer[..len].into())), &mut self.output);
        }
        if !self.output.is_empty()
            && let Poll::Ready(written) = Pin::new(&mut self.socket).poll_write(cx, &self.output)
        {
            self.output.drain(..written.map_err(Error::Lost)?);
            cx.waker().wake_by_ref();
        }
        Ok(())
    }

    fn take_replies(&mut self) -> Result<(), Error> {
        let mut rest = &self.input[..];
        while let Some(reply) = control::decode(&mut rest, MAX_REPLY)? {
            match reply {
                Reply::Stream(frame) => {
                    let opened = self.mux.handle_frame(&frame.0, clock::now());
                    let opened = opened.map_err(|_| Error::UnexpectedReply)?;
                    drop(opened.map(|incoming| self.streams.try_send(incoming)));
                }
                Reply::Answer { answer, .. } => drop(self.answers.try_send(answer)),
                Reply::Warning(text) => warn(&text),
                Reply::Failed(why) => return Err(Error::Refused(why)),
                _ => return Err(Error::UnexpectedReply),
            }
        }
        self.input.drain(..self.input.len() - rest.len());
        Ok(())
    }
}
