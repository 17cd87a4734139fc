use proptest::prelude::*;

use super::{
    channel::{Channel, WINDOW_FRAMES},
    frame::{self, PREAMBLE},
    greeting::{self, Welcome},
    message::{KINDS, MAX_HEAD, Message},
    noise::Handshake,
    *,
};
use crate::{
    job::{BootNonce, JobNumber, MAX_FUNCTION_LEN, MAX_JID_LEN, Origin, Status, StoreId},
    key::SecretKey,
    testing::{key, seeded},
    time::Instant,
};

const NOW: Instant = Instant::START;

fn hex(text: &str) -> Vec<u8> {
    let digits: Vec<u8> = text.chars().filter_map(|c| c.to_digit(16)).map(|d| d as u8).collect();
    digits.chunks(2).map(|pair| pair[0] << 4 | pair[1]).collect()
}

/// The vector for this protocol from the Cacophony suite, which Noise implementations share.
#[test]
fn the_handshake_matches_the_published_vector() {
    let secret = |text| SecretKey::from_bytes(hex(text).try_into().unwrap());
    let initiator_key = secret("e61ef9919cde45dd5f82166404bd08e38bceb5dfdfded0a34c8df7ed542214d1");
    let initiator_ephemeral =
        secret("893e28b9dc6ca8d611ab664754b8ceb7bac5117349a4439a6b0569da977c464a");
    let responder_key = secret("4a3acbfdb163dec651dfa3194dece676d437029c62a408b4c5ea9114246e4893");
    let responder_ephemeral =
        secret("bbdb4cdbd309f1a1f2e1456967fe288cadd6f712d65dc7b7793d5e63da6b375b");
    let messages: [(&[u8], &str); 6] = [
        (
            b"Ludwig von Mises",
            "ca35def5ae56cec33dc2036731ab14896bc4c75dbb07a61f879f8e3afa4c79444c75647769672076\
             6f6e204d69736573",
        ),
        (
            b"Murray Rothbard",
            "95ebc60d2b1fa672c1f46a8aa265ef51bfe38e7ccb39ec5be34069f14480884381cbad1f276e038c\
             48378ffce2b65285e08d6b68aaa3629a5a8639392490e5b9bd5269c2f1e4f488ed8831161f19b781\
             5528f8982ffe09be9b5c412f8a0db50f8814c7194e83f23dbd8d162c9326ad",
        ),
        (
            b"F. A. Hayek",
            "c7195ffacac1307ff99046f219750fc47693e23c3cb08b89c2af808b444850a80ae475b9df0f169a\
             e80a89be0865b57f58c9fea0d4ec82a286427402f113e4b6ae769a1d95941d49b25030",
        ),
        (b"Carl Menger", "96763ed773f8e47bb3712f0e29b3060ffc956ffc146cee53d5e1df"),
        (
            b"Jean-Baptiste Say",
            "3e40f15f6f3a46ae446b253bf8b1d9ffb6ed9b174d272328ff91a7e2e5c79c07f5",
        ),
        (
            b"Eugen B\xf6hm von Bawerk",
            "eb3f3515110702e047a6c9da4478b6ead94873c11c0f2d710ddb3f09fce024b3a58502ae3f",
        ),
    ];

    let mut ends = [
        Handshake::new(true, b"John Galt", &initiator_key, initiator_ephemeral),
        Handshake::new(false, b"John Galt", &responder_key, responder_ephemeral),
    ];
    let (mut wire, mut read) = ([0; 256], [0; 256]);
    for (turn, &(payload, expected)) in messages[..3].iter().enumerate() {
        let len = ends[turn % 2].write(payload, &mut wire).unwrap();
        assert_eq!(wire[..len], hex(expected));
        assert_eq!(ends[1 - turn % 2].read(&wire[..len], &mut read), Some(payload));
    }
    let mut ends = ends.map(|end| end.ciphers().unwrap());
    for (turn, &(payload, expected)) in messages.iter().enumerate().skip(3) {
        wire[..payload.len()].copy_from_slice(payload);
        let len = ends[turn % 2].seal(&mut wire, payload.len()).unwrap();
        assert_eq!(wire[..len], hex(expected));
        assert_eq!(ends[1 - turn % 2].open(&mut wire[..len]), Some(payload));
    }
}

#[test]
fn the_handshake_talks_to_snow_in_both_roles() {
    for we_begin in [true, false] {
        let builder = snow::Builder::new("Noise_XX_25519_ChaChaPoly_SHA256".parse().unwrap());
        let builder = builder.local_private_key(&[2; 32]).unwrap().prologue(&PREAMBLE).unwrap();
        let mut snow =
            if we_begin { builder.build_responder() } else { builder.build_initiator() }.unwrap();
        let mut ours = Handshake::new(we_begin, &PREAMBLE, &key(1), key(3));
        let (mut wire, mut read) = ([0; 256], [0; 256]);
        for _ in 0..3 {
            if ours.is_our_turn() {
                let len = ours.write(b"ours", &mut wire).unwrap();
                assert_eq!(snow.read_message(&wire[..len], &mut read), Ok(4));
            } else {
                let len = snow.write_message(b"snow", &mut wire).unwrap();
                assert_eq!(ours.read(&wire[..len], &mut read), Some(&b"snow"[..]));
            }
        }
        assert_eq!(ours.peer(), Some(key(2).public()));
        assert_eq!(snow.get_remote_static(), Some(&key(1).public().0[..]));

        let mut channel = Channel::new(ours.ciphers().unwrap(), MIN_FRAME, NOW);
        let len = channel.send(&Message::Credit(7), &[], &mut wire, NOW).unwrap();
        let len =
            snow.into_transport_mode().unwrap().read_message(&wire[2..len], &mut read).unwrap();
        assert_eq!(read[..len], [6, 7]);
    }
}

#[test]
fn a_short_weak_or_untimely_handshake_message_is_refused_without_a_panic() {
    let responder = || Handshake::new(false, &PREAMBLE, &key(1), key(2));
    let mut buffer = [0; 256];
    assert_eq!(responder().read(&[9; 31], &mut buffer), None);
    assert_eq!(responder().write(&[], &mut buffer), None);

    let mut weak = responder();
    assert!(weak.read(&[0; 32], &mut buffer).is_some());
    assert_eq!(weak.read(&[9; 64], &mut buffer), None, "out of turn");
    assert_eq!(weak.write(&[], &mut buffer), None, "an ephemeral key of small order");
}

fn channels() -> [Channel; 2] {
    let mut ends = [true, false]
        .map(|first| Handshake::new(first, &[], &key(first.into()), key(7 + u8::from(first))));
    let (mut wire, mut read) = ([0; 256], [0; 256]);
    for turn in 0..3 {
        let len = ends[turn % 2].write(&[], &mut wire).unwrap();
        ends[1 - turn % 2].read(&wire[..len], &mut read).unwrap();
    }
    ends.map(|end| Channel::new(end.ciphers().unwrap(), MIN_FRAME, NOW))
}

fn sealed(channel: &mut Channel, message: Message<'_>, tail: &[u8]) -> Vec<u8> {
    let mut wire = [0; MIN_FRAME];
    let len = channel.send(&message, tail, &mut wire, NOW).unwrap();
    wire[..len].to_vec()
}

fn consumed(channel: &mut Channel, frame: &[u8]) -> Result<usize, Cause> {
    channel.receive(&mut frame.to_vec(), MIN_FRAME, NOW).map(|received| received.consumed)
}

#[test]
fn a_frame_with_any_bit_changed_is_refused() {
    let [mut sender, mut receiver] = channels();
    let frame = sealed(&mut sender, Message::Chunk { offset: 0 }, b"data");
    for bit in 0..frame.len() * 8 {
        // Followed by more of the stream, in case the length is what grew.
        let mut tampered = [&frame[..], &[0; MIN_FRAME]].concat();
        tampered[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(consumed(&mut receiver, &tampered), Err(Cause::GARBLED), "bit {bit}");
    }
    assert_eq!(consumed(&mut receiver, &frame), Ok(frame.len()));
}

#[test]
fn replayed_reordered_and_reflected_frames_are_refused() {
    let [mut sender, mut receiver] = channels();
    let [first, second] = [(); 2].map(|()| sealed(&mut sender, Message::Pong, &[]));
    assert_eq!(consumed(&mut sender, &first), Err(Cause::GARBLED));
    assert_eq!(consumed(&mut receiver, &second), Err(Cause::GARBLED));
    assert_eq!(consumed(&mut receiver, &first), Ok(19));
    assert_eq!(consumed(&mut receiver, &first), Err(Cause::GARBLED));
}

#[test]
fn an_oversized_frame_is_refused_by_its_length_alone() {
    let [_, mut receiver] = channels();
    assert_eq!(consumed(&mut receiver, &[0, 254]), Ok(0));
    assert_eq!(consumed(&mut receiver, &[0, 255]), Err(Cause::GARBLED));
}

#[test]
fn chunks_stop_when_the_credit_is_spent_and_go_on_when_it_returns() {
    let [mut sender, mut receiver] = channels();
    let mut offset = 0;
    while let Some(len) = sender.next_chunk_len(usize::MAX) {
        sealed(&mut sender, Message::Chunk { offset }, &vec![0; len]);
        receiver.gather(offset, &vec![0; len], usize::MAX).unwrap();
        offset += len as u32;
    }
    assert_eq!(offset as usize / MIN_FRAME, WINDOW_FRAMES - 1);
    let credit = receiver.upkeep().unwrap();
    assert_eq!(credit, Message::Credit(offset));
    consumed(&mut sender, &sealed(&mut receiver, credit, &[])).unwrap();
    assert!(sender.next_chunk_len(usize::MAX).is_some());
}

#[test]
fn chunks_must_follow_on_and_stay_within_the_limit() {
    let [_, mut receiver] = channels();
    assert_eq!(receiver.body(true, &[], 10), Err(Cause::GARBLED));
    assert!(receiver.gather(0, &[0; 6], 10).is_ok());
    assert_eq!(receiver.gather(5, &[0], 10), Err(Cause::GARBLED));
    assert_eq!(receiver.gather(6, &[0; 5], 10), Err(Cause::GARBLED));
    assert!(receiver.gather(6, &[0; 4], 10).is_ok());
    assert_eq!(receiver.body(true, &[], 10), Ok(Body::Chunked(10)));
    assert_eq!(receiver.body(false, &[0; 11], 10), Err(Cause::GARBLED));
}

const NUMBER: JobNumber = JobNumber { epoch: 1, count: 300 };

#[test]
fn every_message_has_golden_bytes() {
    let verdict = Verdict {
        refusal: Cause::KEY_REJECTED,
        retry_after_secs: 3600,
        grains: Some(Digest([9; 8])),
    };
    let job = Job { number: NUMBER, origin: Some(Origin([7; 8])), jid: "42", function: "a.b" };
    let outcome = Outcome { number: NUMBER, status: Status::CUT, retcode: -2, kept_as: Some("42") };
    let golden = [
        (Message::Ping, "00"),
        (Message::Pong, "01"),
        (Message::Verdict(verdict), "02 09 901c 01 0909090909090909"),
        (Message::Bye(Cause::STOPPED), "03 0f"),
        (Message::Health(Cause::DISK_DEGRADED), "04 11"),
        (Message::Chunk { offset: 128 }, "05 8001"),
        (Message::Credit(32768), "06 808002"),
        (Message::Grains { chunked: true }, "07 01"),
        (Message::Job { job, chunked: false }, "08 01ac02 01 0707070707070707 023432 03612e62 00"),
        (Message::Ask(NUMBER), "09 01ac02"),
        (Message::Outcome { outcome, chunked: true }, "0a 01ac02 04 03 01 023432 01"),
        (Message::Stored(NUMBER), "0b 01ac02"),
        (Message::Request { id: 5, name: "x", chunked: false }, "0c 05 0178 00"),
        (Message::Unsupported { id: 5 }, "0d 05"),
        (Message::Reply { id: 5, ok: true, chunked: false }, "0e 05 01 00"),
        (Message::Salt(Cause(32)), "0f 20"),
        (Message::NewKey { retired: true }, "10 01"),
        (Message::Trusts, "11"),
        (Message::Notice { notice: Notice::PROMISE, chunked: false }, "12 01 00"),
        (Message::Holds(Prefix { len: 300, digest: Digest([9; 8]) }), "13 ac02 0909090909090909"),
        (Message::Stream, "14"),
    ];
    assert_eq!(golden.len(), usize::from(KINDS));
    for (message, bytes) in golden {
        assert_eq!(postcard::to_slice(&message, &mut [0; MAX_HEAD]).unwrap(), hex(bytes));
        assert_eq!(Message::decode(&hex(&format!("{bytes} c3"))), Ok(Some((message, &[0xc3][..]))));
    }
    assert_eq!(Message::decode(&[KINDS, 1, 2]), Ok(None), "a later version's kind is skipped");
}

#[test]
fn the_longest_head_fits_and_a_longer_name_is_refused() {
    let number = JobNumber { epoch: u32::MAX, count: u32::MAX };
    let (jid, long) = ("1".repeat(MAX_JID_LEN), "f".repeat(MAX_FUNCTION_LEN + 1));
    let job = |function| Message::Job {
        job: Job { number, origin: Some(Origin([0; 8])), jid: &jid, function },
        chunked: true,
    };
    let mut buffer = [0; 2 * MAX_HEAD];
    assert!(postcard::to_slice(&job(&long[1..]), &mut buffer).unwrap().len() <= MAX_HEAD);
    assert_eq!(
        Message::decode(postcard::to_slice(&job(&long), &mut buffer).unwrap()),
        Err(Cause::GARBLED)
    );
}

const HELLO: Hello<'static> = Hello {
    id: "till",
    role: Role::PROBE,
    version: "1.0",
    target: "arm",
    capabilities: Capabilities::NONE,
    max_frame: 256,
    max_call: 1000,
    max_jobs: 2,
    heartbeat_secs: 30,
    boot: BootNonce([0xbb; 8]),
    highest: NUMBER,
    ended: Cause::CRASHED,
    obstacle: Cause::REFUSED,
};

fn item(greeting: &impl serde::Serialize) -> Vec<u8> {
    greeting::encode(greeting, &mut [0; greeting::MAX_ITEM]).unwrap().to_vec()
}

#[test]
fn the_greetings_have_golden_bytes_and_skip_later_kinds() {
    let hello =
        "00 22 0474696c6c 02 03312e30 0361726d 00 8002 e807 02 1e bbbbbbbbbbbbbbbb 01ac02 10 02";
    assert_eq!(item(&HELLO), hex(hello));
    let with_notices = Hello { capabilities: Capabilities::NOTICES, ..HELLO };
    assert_eq!(item(&with_notices), hex(&hello.replace("0361726d 00", "0361726d 01")));
    assert_eq!(Hello::decode(&hex(&format!("63 02 ffff {hello}"))), Some(HELLO));

    let prefix = Prefix { len: 300, digest: Digest([9; 8]) };
    let resuming = hex(&format!("{hello} 01 0a ac02 0909090909090909"));
    assert_eq!(greeting::encode_hello(&HELLO, Some(prefix), &mut [0; _]), Some(&resuming[..]));
    assert_eq!(greeting::decode_prefix(&resuming), Some(prefix));
    assert_eq!(
        (Hello::decode(&resuming), greeting::decode_prefix(&hex(hello))),
        (Some(HELLO), None)
    );

    let welcome = Welcome {
        store: StoreId([0x55; 8]),
        capabilities: Capabilities::NONE,
        max_frame: 16384,
        max_body: 1 << 24,
    };
    assert_eq!(item(&welcome), hex("00 10 5555555555555555 00 808001 80808008"));
    assert_eq!(Welcome::decode(&item(&welcome)), Some(welcome));
    assert_eq!(&PREAMBLE, b"SKSH\x01");

    let hints = crate::pins::Hints::of(&[crate::key::Fingerprint([7; 32])]);
    assert_eq!(greeting::encode_hints(&hints, &mut [0; _]), hex("00 04 07070707"));
    assert_eq!(greeting::decode_hints(&hex("63 01 ff 00 04 07070707")), hints);
}

#[test]
fn a_hello_outside_the_limits_is_refused_and_the_largest_fits() {
    let (id, label) = ("i".repeat(128), "v".repeat(33));
    for bad in [
        Hello { id: "a\0b", ..HELLO },
        Hello { version: "\x1b[2J", ..HELLO },
        Hello { target: &label, ..HELLO },
        Hello { max_frame: 255, ..HELLO },
        Hello { max_frame: 16385, ..HELLO },
        Hello { max_jobs: 0, ..HELLO },
        Hello { heartbeat_secs: 0, ..HELLO },
        Hello { heartbeat_secs: 3601, ..HELLO },
    ] {
        assert_eq!(Hello::decode(&item(&bad)), None, "{bad:?}");
    }
    let highest = JobNumber { epoch: u32::MAX, count: u32::MAX };
    let largest = Hello {
        id: &id,
        version: &label[1..],
        target: &label[1..],
        max_call: u32::MAX,
        highest,
        ..HELLO
    };
    assert_eq!(Hello::decode(&item(&largest)), Some(largest));
}

#[test]
fn a_wrong_preamble_says_what_it_is() {
    assert_eq!(frame::check_preamble(b"SKS"), Ok(false));
    assert_eq!(frame::check_preamble(b"SKSH\x01more"), Ok(true));
    assert_eq!(frame::check_preamble(b"SKSH\x02"), Err(Cause::VERSION_MISMATCH));
    assert_eq!(frame::check_preamble(b"SSH-2.0"), Err(Cause::NOT_SKOSH));
    assert_eq!(frame::check_preamble(b"\xff\0\0\0\0\0\0\0\x01\x7f"), Err(Cause::SALT_PORT));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn whatever_decodes_as_a_message_encodes_to_the_same_message(
        kind in 0..KINDS + 2,
        rest in prop::collection::vec(prop_oneof![0u8..4, any::<u8>()], 0..40),
    ) {
        let bytes = [&[kind][..], &rest].concat();
        if let Ok(Some((message, _))) = Message::decode(&bytes) {
            let mut buffer = [0; MAX_HEAD];
            let again = postcard::to_slice(&message, &mut buffer).unwrap();
            prop_assert_eq!(Message::decode(again), Ok(Some((message, &[][..]))));
        }
    }

    #[test]
    fn a_damaged_greeting_is_refused_or_within_the_limits(at in 0usize..36, byte: u8, len in 0usize..60) {
        let mut bytes = item(&HELLO);
        bytes[at] = byte;
        bytes.truncate(len);
        if let Some(hello) = Hello::decode(&bytes) {
            prop_assert_eq!(crate::id::check(hello.id), Ok(()));
            prop_assert!((MIN_FRAME..=MAX_FRAME).contains(&hello.max_frame.into()));
        }
        prop_assert!(Welcome::decode(&bytes).is_none_or(|welcome| usize::from(welcome.max_frame) >= MIN_FRAME));
    }
}
