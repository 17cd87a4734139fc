use proptest::{collection::vec, prelude::*};

use super::{codec::*, *};
use crate::{
    MAX_MESSAGE,
    testing::{peer_handshake, seeded},
};

fn drain(codec: &mut Codec, now: Instant) -> Vec<u8> {
    let output = codec.output().to_vec();
    codec.handle_written(output.len(), now);
    output
}

fn ready_codec(now: Instant) -> Codec {
    let mut codec = Codec::new(Kind::Dealer, now);
    codec.handle_input(&peer_handshake("ROUTER"), now);
    assert!(codec.poll_handshake().unwrap());
    drain(&mut codec, now);
    codec
}

fn receive(bytes: &[u8]) -> Result<Option<Message>, Error> {
    let mut codec = ready_codec(Instant::now());
    codec.handle_input(bytes, Instant::now());
    codec.poll_message()
}

fn long_header(flags: u8, length: usize) -> Vec<u8> {
    [&[flags | 2], &(length as u64).to_be_bytes()[..]].concat()
}

#[test]
fn a_subscription_waits_for_the_publishers_ready() {
    let now = Instant::now();
    let mut codec = Codec::new(Kind::Subscriber, now);
    let greeting = drain(&mut codec, now);
    assert_eq!((greeting.len(), &greeting[9..17]), (64, &b"\x7f\x03\x00NULL\0"[..]));
    let theirs = peer_handshake("PUB");
    codec.handle_input(&theirs[..64], now);
    assert!(!codec.poll_handshake().unwrap());
    assert_eq!(drain(&mut codec, now), b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03SUB");
    codec.handle_input(&theirs[64..], now);
    assert!(codec.poll_handshake().unwrap());
    assert_eq!(codec.output(), [0, 1, 1]);
}

#[test]
fn another_server_or_the_other_port_is_named() {
    let greet = |bytes: &[u8]| {
        let mut codec = Codec::new(Kind::Dealer, Instant::now());
        codec.handle_input(bytes, Instant::now());
        codec.poll_handshake()
    };
    assert!(matches!(greet(b"H"), Err(Error::NotZeroMq)));
    assert!(matches!(greet(b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01CURVE"), Err(Error::NotZeroMq)));
    assert!(matches!(greet(&peer_handshake("PUB")), Err(Error::WrongPort)));
}

#[test]
fn a_ping_is_answered_with_its_context_even_inside_a_message() {
    let now = Instant::now();
    let mut codec = ready_codec(now);
    codec.handle_input(b"\x01\x00\x04\x09\x04PING\0\x64hi\x00\x01x", now);
    assert_eq!(codec.poll_message().unwrap(), Some(vec![vec![], b"x".to_vec()]));
    assert_eq!(codec.output(), b"\x04\x07\x04PONGhi");
}

#[test]
fn a_quiet_peer_is_pinged_and_a_dead_one_given_up() {
    let mut now = Instant::now();
    let mut codec = ready_codec(now);
    for answers in [true, true, false] {
        assert_eq!(codec.deadline(), now + PING_AFTER);
        now = codec.deadline();
        codec.handle_timeout(now).unwrap();
        assert_eq!(drain(&mut codec, now), b"\x04\x07\x04PING\0\0");
        if answers {
            codec.handle_input(b"\x04\x05\x04PONG", now);
            assert_eq!(codec.poll_message().unwrap(), None);
        }
    }
    codec.handle_timeout(now + PONG_WITHIN / 2).unwrap();
    assert!(matches!(codec.handle_timeout(now + PONG_WITHIN), Err(Error::Silent)));
}

#[test]
fn a_message_past_a_limit_is_refused_on_its_header() {
    assert!(matches!(receive(&long_header(0, MAX_MESSAGE)), Ok(None)));
    assert!(matches!(receive(&long_header(0, MAX_MESSAGE + 1)), Err(Error::TooLarge)));
    assert!(matches!(receive(&long_header(0, usize::MAX)), Err(Error::TooLarge)));
    let two_frames = [b"\x01\x01x".to_vec(), long_header(0, MAX_MESSAGE)].concat();
    assert!(matches!(receive(&two_frames), Err(Error::TooLarge)));
    assert!(matches!(receive(&long_header(4, MAX_COMMAND)), Ok(None)));
    assert!(matches!(receive(&long_header(4, MAX_COMMAND + 1)), Err(Error::Malformed(_))));
    assert!(matches!(receive(&[1, 0].repeat(MAX_FRAMES)), Err(Error::Malformed(_))));

    let mut codec = ready_codec(Instant::now());
    assert!(matches!(codec.send(&[b"x", &vec![0; MAX_MESSAGE]]), Err(Error::TooLarge)));
    assert!(codec.output().is_empty());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn messages_survive_any_cutting_of_the_stream(
        messages in vec(vec(vec(any::<u8>(), 0..400), 1..=MAX_FRAMES), 0..4),
        cut in 1..700_usize,
    ) {
        let now = Instant::now();
        let mut sender = ready_codec(now);
        for message in &messages {
            sender.send(&message.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();
        }
        let mut receiver = Codec::new(Kind::Dealer, now);
        let mut received = Vec::new();
        for piece in [&peer_handshake("ROUTER"), sender.output()].concat().chunks(cut) {
            receiver.handle_input(piece, now);
            if receiver.poll_handshake().unwrap() {
                received.extend(std::iter::from_fn(|| receiver.poll_message().unwrap()));
            }
        }
        prop_assert_eq!(received, messages);
    }

    #[test]
    fn junk_at_any_point_gives_an_error_or_bounded_messages(
        good in 0..100_usize,
        junk in vec(prop_oneof![0..8_u8, any::<u8>()], 0..200),
    ) {
        let mut stream = peer_handshake("ROUTER");
        stream.truncate(good);
        stream.extend(&junk);
        let mut codec = Codec::new(Kind::Dealer, Instant::now());
        codec.handle_input(&stream, Instant::now());
        if let Ok(true) = codec.poll_handshake() {
            while let Ok(Some(message)) = codec.poll_message() {
                prop_assert!(message.len() <= MAX_FRAMES && message.concat().len() < junk.len());
            }
        }
    }
}
