use super::*;

const NOW: Instant = Instant::START;
const FIRST: StreamId = StreamId(0);

/// Every stream has the same end, whose tails are all `x`.
struct Alike(End);

impl Ends for Alike {
    fn end(&self, _: StreamId) -> End {
        self.0
    }

    fn take(&mut self, _: StreamId, tail: Tail, to: &mut [u8]) -> usize {
        let len = to.len().min(if tail == Tail::Data { self.0.unsent } else { 1 });
        self.0.unsent -= if tail == Tail::Data { len } else { 0 };
        to.split_at_mut(len).0.fill(b'x');
        len
    }
}

fn idle() -> End {
    End { capacity: FIRST_CREDIT, ..End::default() }
}

fn drain(streams: &mut Streams, ends: &mut Alike) -> Vec<Vec<u8>> {
    let mut out = [0; 1000];
    let next =
        || streams.poll_transmit(&mut out, true, ends, NOW).map(|len| out.split_at(len).0.into());
    core::iter::from_fn(next).collect()
}

fn accepted() -> Streams {
    let mut streams = Streams::new(Side::Accepts);
    assert_eq!(streams.handle_frame(b"\0\0x", NOW), Ok(Some(Event::Opened(FIRST, b"x"))));
    streams
}

#[test]
fn each_frame_has_golden_bytes() {
    let mut streams = Streams::new(Side::Opens);
    streams.open();
    let mut ends = Alike(End { unsent: 2, capacity: 2 * FIRST_CREDIT, has_ended: true, ..idle() });
    let opening: [&[u8]; 4] = [b"\0\0x", b"\x04\0\x80\x80\x04", b"\x01\0xx", b"\x02\0"];
    assert_eq!(drain(&mut streams, &mut ends), opening);
    assert_eq!(streams.handle_frame(b"\x01\0abc", NOW), Ok(Some(Event::Data(FIRST, b"abc"))));
    ends.0.is_dropped = true;
    assert_eq!(drain(&mut streams, &mut ends), [&b"\x05\x03"[..], b"\x03\0x"]);
}

#[test]
fn an_id_is_used_again_only_once_both_ends_have_closed() {
    let mut streams = Streams::new(Side::Opens);
    assert_eq!(core::iter::from_fn(|| streams.open()).count(), MAX_STREAMS);
    drain(&mut streams, &mut Alike(End { is_dropped: true, ..idle() }));
    assert_eq!(streams.open(), None);
    assert_eq!(streams.handle_frame(b"\x01\x07late", NOW), Ok(None));
    assert_eq!(streams.handle_frame(b"\x03\x07", NOW), Ok(None));
    assert_eq!([streams.open(), streams.open()], [Some(StreamId(7)), None]);
    assert_eq!(Streams::new(Side::Accepts).open(), None);
}

#[test]
fn a_frame_that_breaks_the_rules_is_an_error_and_one_of_a_later_version_is_skipped() {
    let past_credit = [&b"\x01\0"[..], &[0; FIRST_CREDIT + 1]].concat();
    let wrong: [&[&[u8]]; 9] = [
        &[b""],
        &[b"\0\0"],
        &[&[0, MAX_STREAMS as u8]],
        &[b"\x01\x01"],
        &[&past_credit],
        &[b"\x02\0", b"\x01\0x"],
        &[b"\x02\0", b"\x02\0"],
        &[b"\x03\0", b"\x04\0\x01"],
        &[b"\x05\x01"],
    ];
    for frames in wrong {
        let (mut streams, (last, before)) = (accepted(), frames.split_last().unwrap());
        before.iter().for_each(|frame| assert!(streams.handle_frame(frame, NOW).is_ok()));
        assert_eq!(streams.handle_frame(last, NOW), Err(Cause::GARBLED), "{:?}", last.get(..2));
    }
    assert!(accepted().handle_frame(past_credit.split_last().unwrap().1, NOW).is_ok());
    assert_eq!(accepted().handle_frame(&[KINDS], NOW), Ok(None));
    assert_eq!(Streams::new(Side::Opens).handle_frame(b"\0\0", NOW), Err(Cause::GARBLED));
}

#[test]
fn a_sender_stops_at_its_window_and_at_its_credit() {
    let (mut streams, mut ends) = (accepted(), Alike(End { unsent: 1 << 20, ..idle() }));
    let mut sent = |streams: &mut Streams| {
        let len = drain(streams, &mut ends).iter().map(|frame| frame.len() - 2).sum::<usize>();
        let mut frame = [0; 8];
        let frame = postcard::to_slice(&Frame::Received(len as u32), &mut frame).unwrap();
        streams.handle_frame(frame, NOW).map(|_| len).unwrap()
    };
    let (window, first) = (streams.window(), sent(&mut streams));
    assert!((window..window + 1000).contains(&first));
    assert_eq!([sent(&mut streams), sent(&mut streams)], [FIRST_CREDIT - first, 0]);
    assert_eq!(streams.handle_frame(b"\x04\0\x09", NOW), Ok(None));
    assert_eq!(sent(&mut streams), 9);
}

#[test]
fn the_window_keeps_within_its_bounds() {
    let mut pacer = Pacer::new();
    let mut round = |start: u64, millis: u64| {
        let [start, end] = [start, start + millis].map(Instant::from_millis);
        let mut sent = 0;
        while let len @ 1.. = pacer.room(start) {
            pacer.handle_sent(len, start);
            sent += len;
        }
        pacer.handle_received(1, start).and(pacer.handle_received(sent - 1, end)).unwrap();
        pacer.window()
    };
    assert_eq!((0..9).map(|at| round(at, 1)).last(), Some(MAX_WINDOW));
    assert_eq!((1..9).map(|at| round(at * 9000, 9000)).last(), Some(MIN_WINDOW));
}
