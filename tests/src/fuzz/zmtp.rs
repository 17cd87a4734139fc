//! What a ZeroMQ peer sends, behind a byte that picks the socket and the size of each read.

use std::time::Instant;

use skosh_salt::zmtp::{Codec, Kind, Message};

/// The messages, and then the error if there was one.
fn receive(codec: &mut Codec, bytes: &[u8], read_size: usize) -> (Vec<Message>, Option<String>) {
    let (now, mut messages) = (Instant::now(), Vec::new());
    let outcome = bytes.chunks(read_size).try_for_each(|read| {
        codec.handle_input(read, now);
        while codec.poll_handshake()?
            && let Some(message) = codec.poll_message()?
        {
            messages.push(message);
        }
        Ok::<_, skosh_salt::Error>(())
    });
    (messages, outcome.err().map(|error| error.to_string()))
}

pub fn zmtp(bytes: &[u8]) -> bool {
    let Some((&choice, bytes)) = bytes.split_first() else { return false };
    let kind = if choice & 1 == 0 { Kind::Dealer } else { Kind::Subscriber };
    let [mut whole, mut piecemeal, mut sender] = [(); 3].map(|()| Codec::new(kind, Instant::now()));
    let received = receive(&mut whole, bytes, usize::MAX);
    assert_eq!(receive(&mut piecemeal, bytes, usize::from(choice >> 1) + 1), received);
    assert_eq!(piecemeal.output(), whole.output());
    assert!(whole.output().len() <= 100 + bytes.len(), "it answers with more than it was sent");

    let (messages, error) = received;
    let greeting = sender.output().len();
    for message in &messages {
        sender.send(&message.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();
    }
    let peer: &[u8] = if kind == Kind::Dealer { b"\x06ROUTER" } else { b"\x03PUB" };
    let ready = [b"\x05READY\x0bSocket-Type\0\0\0", peer].concat();
    let (greeting, frames) = sender.output().split_at(greeting);
    let stream = [greeting, &[4, ready.len() as u8], &ready, frames].concat();
    let again = receive(&mut Codec::new(kind, Instant::now()), &stream, usize::MAX);
    assert_eq!((&again.0, again.1), (&messages, None));
    !messages.is_empty() && error.is_none()
}
