use skosh_core::{id::MAX_ID_LEN, minion::MAX_PINS};

use super::*;

const SAMPLE: &[u8] = include_bytes!("../samples/identity-v1.bin");

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

fn sample() -> Record {
    let mut record = Record::default();
    record.push(Kind::KEY, &[&[1; 32]]).unwrap();
    record.push(Kind::SEED, &[&[2; 32]]).unwrap();
    record.push(Kind::ID, &[b"gate-1"]).unwrap();
    record.push_master(Host::Name("skosh.example.com"), 4507).unwrap();
    record.push_master(Host::Ip(ip("192.0.2.1")), 1).unwrap();
    record.push_master(Host::Ip(ip("2001:db8::1")), 2).unwrap();
    record.push(Kind::PIN, &[&[3; 32]]).unwrap();
    record.push(Kind::HEARTBEAT, &[&300u16.to_le_bytes()]).unwrap();
    record.push(Kind::GRAINS, &[b"\x81\xa4site\xa4oslo"]).unwrap();
    record.push_address(Kind::ADDRESS, ip("192.0.2.7"), 24).unwrap();
    record.push_address(Kind::GATEWAY, ip("192.0.2.254"), 0).unwrap();
    record.push_address(Kind::DNS, ip("2001:db8::53"), 0).unwrap();
    record
}

fn load(copies: [&[u8]; 2]) -> Result<(Record, Loaded), Fault> {
    let mut record = Record::default();
    let loaded = record.load(&mut |copy, into| {
        into.fill(ERASED);
        into[..copies[copy].len()].copy_from_slice(copies[copy]);
    })?;
    Ok((record, loaded))
}

#[test]
fn the_sample_of_version_1_opens_and_is_what_we_write() {
    let (record, loaded) = load([SAMPLE, SAMPLE]).unwrap();
    assert!(loaded.copies_match);
    assert_eq!((record.id(), record.heartbeat_secs()), (Some("gate-1"), Some(300)));
    assert_eq!((record.key().unwrap().as_bytes(), record.seed()), (&[1; 32], Some(&[2; 32])));
    assert!(record.pins().eq([Fingerprint([3; 32])]));
    assert!(record.masters().eq([
        (Host::Name("skosh.example.com"), 4507),
        (Host::Ip(ip("192.0.2.1")), 1),
        (Host::Ip(ip("2001:db8::1")), 2),
    ]));
    assert!(record.addresses(Kind::ADDRESS).eq([(ip("192.0.2.7"), 24)]));
    assert!(record.addresses(Kind::DNS).eq([(ip("2001:db8::53"), 0)]));
    assert_eq!(sample().seal(), SAMPLE);
}

#[test]
fn any_flipped_bit_is_seen_and_the_other_copy_taken() {
    for bit in 0..sample().end() * 8 {
        let mut damaged = SAMPLE.to_vec();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(load([&damaged, &[]]).err(), Some(Fault::Damaged), "bit {bit}");
        assert_eq!(load([&damaged, SAMPLE]).unwrap().1, Loaded { copy: 1, copies_match: false });
        assert_eq!(load([SAMPLE, &damaged]).unwrap().1, Loaded { copy: 0, copies_match: false });
    }
}

#[test]
fn the_later_generation_holds_and_keeps_kinds_that_it_does_not_know() {
    let (mut record, _) = load([SAMPLE, SAMPLE]).unwrap();
    record.push(Kind(200), &[b"later"]).unwrap();
    record.remove(Kind::MASTER);
    let newer = record.seal().to_vec();
    for copies in [[SAMPLE, &newer], [&newer, SAMPLE]] {
        let (record, loaded) = load(copies).unwrap();
        assert_eq!(
            (record.masters().count(), record.pins().count(), loaded.copies_match),
            (0, 1, false)
        );
        assert_eq!(record.body(Kind(200)), Some(&b"later"[..]));
    }
}

#[test]
fn blank_keyless_and_newer_records_are_told_apart() {
    assert_eq!(load([&[], &[0; 64]]).err(), Some(Fault::Blank));
    let mut keyless = sample();
    keyless.remove(Kind::KEY);
    assert_eq!(load([keyless.seal(), &[]]).err(), Some(Fault::Damaged));
    let mut newer = sample();
    newer.0[MAGIC.len()] += 1;
    assert_eq!(load([newer.seal(), SAMPLE]).err(), Some(Fault::Newer));
}

#[test]
fn the_fullest_record_has_room_for_its_settings_again_on_trial() {
    let mut record = Record::default();
    for kind in [Kind::KEY, Kind::SEED].into_iter().chain([Kind::PIN; MAX_PINS]) {
        record.push(kind, &[&[0; 32]]).unwrap();
    }
    record.push(Kind::GRAINS, &[&[0; MAX_ITEM]]).unwrap();
    record.push(Kind::ID, &[&[b'x'; MAX_ID_LEN]]).unwrap();
    record.push(Kind::HEARTBEAT, &[&[0; 2]]).unwrap();
    for kind in [Kind::ADDRESS, Kind::GATEWAY, Kind::DNS] {
        record.push_address(kind, ip("192.0.2.1"), 0).unwrap();
        record.push_address(kind, ip("2001:db8::1"), 0).unwrap();
    }
    let name = "x".repeat(MAX_NAME + 1);
    assert_eq!(record.push_master(Host::Name(&name), 1), Err(TooLarge));
    for _ in 0..MAX_MASTERS {
        record.push_master(Host::Name(&name[1..]), 1).unwrap();
    }
    assert_eq!(record.push_master(Host::Name("x"), 1), Err(TooLarge));
    assert_eq!(record.push(Kind::GRAINS, &[&[0; MAX_ITEM + 1]]), Err(TooLarge));

    for kind in (16..32).map(Kind) {
        for body in record.bodies(kind).map(<[u8]>::to_vec).collect::<Vec<_>>() {
            record.push(Kind(kind.0 | 0x80), &[&body]).unwrap();
        }
    }
    let left = MAX_RECORD - record.end();
    assert!(left >= 8, "a trial also needs its deadline");
    assert_eq!(record.push(Kind(200), &[&vec![0; left - 1]]), Err(TooLarge));
    record.push(Kind(200), &[&vec![0; left - 2]]).unwrap();
    let full = record.seal();
    assert!(load([full, full]).is_ok());
}
