use proptest::prelude::*;

use super::{model::Flash, *};

const NOR: Geometry = Geometry { sector_size: 128, sectors: 3, write_unit: 4, sync_unit: 4 };
const WIDE: Geometry = Geometry { sector_size: 256, sectors: 2, write_unit: 32, sync_unit: 32 };
const CACHED: Geometry = Geometry { sector_size: 256, sectors: 3, write_unit: 1, sync_unit: 64 };

fn mounted(flash: Flash) -> Ring<Flash> {
    let mut ring = Ring::new(flash);
    assert_eq!(ring.mount(), Ok(Mounted { damaged: false }));
    ring
}

fn payload(number: usize) -> Vec<u8> {
    // Runs of 0xFF and of zeros are what a ring could mistake for free space.
    let fill = [0xFF, 0, 0x55][number % 3];
    [vec![number as u8], vec![fill; number * 7 % 40]].concat()
}

fn add(ring: &mut Ring<Flash>, bytes: &[u8]) -> Result<Position, Error> {
    if ring.room() < bytes.len() {
        ring.advance()?;
    }
    let (front, back) = bytes.split_at(bytes.len() / 3);
    let position = ring.append(&[front, back])?;
    ring.sync().map(|()| position)
}

fn records(ring: &mut Ring<Flash>) -> Vec<Vec<u8>> {
    let (mut all, mut at) = (Vec::new(), ring.start_of(ring.sectors().start));
    while let Some(record) = ring.seek(at).unwrap() {
        let mut bytes = vec![0; record.len];
        assert_eq!(ring.read(&record, 0, &mut bytes), Ok(record.len));
        all.push(bytes);
        at = record.next;
    }
    all
}

fn filled(geometry: Geometry, count: usize) -> Ring<Flash> {
    let mut ring = mounted(Flash::new(geometry));
    for number in 0..count {
        add(&mut ring, &payload(number)).unwrap();
    }
    ring
}

#[test]
fn a_power_cut_at_any_byte_of_any_write_or_erase_keeps_all_earlier_records() {
    for geometry in [NOR, WIDE, CACHED] {
        for cut in 0.. {
            let mut ring = mounted(Flash::new(geometry));
            ring.storage().cut_power_after(cut);
            let done: Vec<_> = (0..30).map_while(|n| add(&mut ring, &payload(n)).ok()).collect();
            if done.len() == 30 {
                assert!(ring.sectors().start > 2, "the ring never came round");
                break;
            }
            let owed = done.iter().enumerate().filter(|(_, at)| at.sector >= ring.sectors().start);
            let owed: Vec<_> = owed.map(|(number, _)| payload(number)).collect();

            ring.storage().power_on();
            let mut ring = mounted(ring.into_storage());
            let mut found = records(&mut ring);
            found.pop_if(|last| *last == payload(done.len()));
            assert!(found.ends_with(&owed), "{geometry:?} cut at {cut}");
            assert!(found.iter().all(|bytes| *bytes == payload(bytes[0].into())));

            add(&mut ring, b"after").unwrap();
            assert_eq!(records(&mut mounted(ring.into_storage())).last().unwrap(), b"after");
        }
    }
}

#[test]
fn records_do_not_come_back_after_a_restart_cut_at_any_byte() {
    for (geometry, count) in [(NOR, 3), (NOR, 14), (CACHED, 3), (CACHED, 14)] {
        for cut in 0..geometry.sector_size + 32 {
            let mut ring = filled(geometry, count);
            let newest = ring.sectors().end;
            ring.storage().cut_power_after(cut.into());
            let _ = ring.restart();
            ring.storage().power_on();
            let mut ring = mounted(ring.into_storage());
            if ring.sectors().end == newest { ring.restart() } else { ring.advance() }.unwrap();
            // As long as the first stale record, so that the second would follow on from it.
            let position = add(&mut ring, b"n").unwrap();
            assert_eq!(position, ring.start_of(newest - 1));
            assert_eq!(records(&mut mounted(ring.into_storage())).last().unwrap(), b"n");
        }
    }
}

#[test]
fn a_synced_block_is_left_alone_and_an_unsynced_one_is_filled() {
    for len in 1..100 {
        let mut ring = mounted(Flash::new(CACHED));
        add(&mut ring, &vec![1; len]).unwrap();
        let boundary = (SECTOR_HEADER + 8 + len).next_multiple_of(64) as u32;
        assert_eq!(mounted(ring.storage().clone()).append(&[b"x"]).unwrap().offset, boundary);
        assert_eq!(ring.append(&[b"x"]).unwrap().offset, boundary);
        assert_eq!(mounted(ring.into_storage()).append(&[b"x"]).unwrap().offset, boundary + 9);
    }
}

#[test]
fn a_record_fits_up_to_the_room_and_no_further() {
    let mut ring = mounted(Flash::new(NOR));
    assert_eq!((ring.room(), ring.append(&[])), (0, Err(Error::TooLarge)));
    ring.advance().unwrap();
    assert_eq!((ring.room(), ring.max_record()), (96, 96));
    assert_eq!(ring.append(&[&[7; 97]]), Err(Error::TooLarge));
    ring.append(&[&[7; 96]]).unwrap();
    assert_eq!(ring.room(), 0);
    assert_eq!(records(&mut mounted(ring.into_storage())), [[7; 96]]);
}

#[test]
fn an_overwritten_record_is_gone() {
    let mut ring = filled(NOR, 1);
    let record = ring.seek(ring.start_of(0)).unwrap().unwrap();
    (0..3).for_each(|_| ring.advance().unwrap());
    assert_eq!(ring.seek(record.position), Err(Error::Gone));
    assert_eq!(ring.read(&record, 0, &mut [0]), Err(Error::Gone));
}

#[test]
fn a_failed_write_closes_the_sector_and_the_next_one_works() {
    let mut ring = filled(NOR, 1);
    ring.storage().set_failing(true);
    assert_eq!((ring.append(&[b"lost"]), ring.room()), (Err(Error::Storage), 0));
    assert_eq!(ring.advance(), Err(Error::Storage));
    ring.storage().set_failing(false);
    add(&mut ring, b"kept").unwrap();
    assert_eq!(records(&mut mounted(ring.into_storage())), [&payload(0)[..], b"kept"]);
}

#[test]
fn damage_is_reported_and_costs_only_the_record_it_hit() {
    // The second sector's header, then the first record's length, CRC and payload.
    for (offset, lost) in [(128 + 9, 4..5), (24, 0..1), (29, 0..1), (32, 0..1)] {
        let mut flash = filled(NOR, 5).into_storage();
        flash.bytes_mut()[offset] ^= 0x10;
        let mut ring = Ring::new(flash);
        assert_eq!(ring.mount(), Ok(Mounted { damaged: true }), "{offset}");
        let kept: Vec<_> = (0..5).filter(|number| !lost.contains(number)).map(payload).collect();
        assert_eq!(records(&mut ring), kept);
    }
}

#[test]
fn nothing_is_written_over_a_bit_that_has_flipped_in_erased_space() {
    for geometry in [NOR, WIDE, Geometry { write_unit: 1, sync_unit: 1, ..NOR }] {
        let mut sound = filled(geometry, 1);
        let free = geometry.sector_size as usize - sound.room() - 8..geometry.sector_size as usize;
        for offset in free {
            let mut flash = sound.storage().clone();
            flash.bytes_mut()[offset] ^= 1;
            let mut ring = mounted(flash);
            assert_eq!((ring.room(), records(&mut ring)), (0, vec![payload(0)]), "at {offset}");
        }
    }
}

#[test]
fn zeros_are_blank_and_other_data_is_never_overwritten() {
    let mut flash = Flash::new(NOR);
    flash.bytes_mut().fill(0);
    add(&mut mounted(flash.clone()), b"first").unwrap();
    flash.bytes_mut()[383] = b'x';
    let mut ring = Ring::new(flash);
    assert_eq!(ring.mount(), Err(Error::Foreign));
    assert_eq!((ring.advance(), ring.restart()), (Err(Error::Unmounted), Err(Error::Unmounted)));
    assert_eq!(ring.storage().bytes_mut()[383], b'x');
}

#[test]
fn another_layout_or_a_newer_version_is_refused() {
    let mut other = Flash::new(Geometry { write_unit: 1, sync_unit: 1, ..NOR });
    other.bytes_mut().copy_from_slice(filled(NOR, 1).storage().bytes_mut());
    assert_eq!(Ring::new(other).mount(), Err(Error::Geometry));
    assert_eq!(Ring::new(Flash::new(Geometry { sectors: 1, ..NOR })).mount(), Err(Error::Geometry));

    let mut newer = filled(NOR, 1).into_storage();
    newer.bytes_mut()[4] = 2;
    let crc = crate::crc::checksum(&[&newer.bytes_mut()[..20]]);
    newer.bytes_mut()[20..24].copy_from_slice(&crc.to_le_bytes());
    assert_eq!(Ring::new(newer).mount(), Err(Error::Version));
}

#[test]
fn the_sample_of_version_1_opens_and_is_still_what_is_written() {
    let sample = include_bytes!("../../samples/ring-v1.bin");
    let mut flash = Flash::new(CACHED);
    flash.bytes_mut().copy_from_slice(sample);
    let mut written = filled(CACHED, 11);
    assert_eq!(records(&mut mounted(flash)), (0..11).map(payload).collect::<Vec<_>>());
    assert_eq!(written.storage().bytes_mut(), sample);
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn random_bytes_are_foreign(bytes in prop::collection::vec(any::<u8>(), 384)) {
        let mut flash = Flash::new(NOR);
        flash.bytes_mut().copy_from_slice(&bytes);
        prop_assert_eq!(Ring::new(flash).mount(), Err(Error::Foreign));
    }

    #[test]
    fn a_ring_spattered_with_junk_invents_nothing_and_takes_new_records(
        geometry in prop::sample::select(&[NOR, CACHED][..]),
        count in 8..30usize,
        junk in prop::collection::vec((4..384usize, any::<u8>()), 0..60),
    ) {
        let mut flash = filled(geometry, count).into_storage();
        junk.into_iter().for_each(|(offset, byte)| flash.bytes_mut()[offset] = byte);
        let mut ring = Ring::new(flash);
        ring.mount().unwrap();
        prop_assert!(records(&mut ring).iter().all(|bytes| *bytes == payload(bytes[0].into())));
        add(&mut ring, b"after").unwrap();
        prop_assert_eq!(records(&mut ring).pop().unwrap(), b"after");
    }
}
