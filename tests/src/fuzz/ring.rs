//! A ring that holds any records and has any damage, read as a ring, as a ledger and as a log.
//!
//! The input is a byte that picks the geometry, and then steps.

use std::collections::BTreeMap;

use skosh_core::{
    ledger::Ledger,
    log::{Allowance, Level, Log},
    ring::{Geometry, Position, Ring, model::Flash},
    time::Instant,
};

use super::Script;

type Records = BTreeMap<Position, Vec<u8>>;

fn read_all(ring: &mut Ring<&mut Flash>) -> Records {
    let (mut at, mut found) = (ring.start_of(ring.sectors().start), Records::new());
    while let Some(record) = ring.seek(at).unwrap() {
        assert!(at <= record.position && record.position < record.next);
        let mut payload = vec![0; record.len];
        assert_eq!(ring.read(&record, 0, &mut payload), Ok(record.len));
        found.insert(record.position, payload);
        at = record.next;
    }
    found
}

fn append(ring: &mut Ring<&mut Flash>, payload: &[u8]) -> Position {
    if ring.room() < payload.len().max(1) {
        ring.advance().unwrap();
    }
    ring.append(&[payload]).unwrap()
}

pub fn ring(bytes: &[u8]) -> bool {
    let mut script = Script(bytes);
    let (write_unit, sync_unit) = [(4, 4), (1, 1), (1, 128), (32, 32)][script.byte() as usize % 4];
    let geometry = Geometry { sector_size: 512, sectors: 3, write_unit, sync_unit };
    let mut flash = Flash::new(geometry);
    let (mut written, mut damage) = (Records::new(), Vec::new());
    let mut ring = Ring::new(&mut flash);
    ring.mount().unwrap();
    while let Some(step) = script.next() {
        match step % 4 {
            0 => {
                let payload = script.piece();
                written.insert(append(&mut ring, payload), payload.to_vec());
            }
            1 => ring.sync().unwrap(),
            2 => ring.advance().unwrap(),
            _ => damage.push((usize::from(step / 4) << 8 | script.byte() as usize, script.byte())),
        }
    }
    written.retain(|position, _| ring.sectors().contains(&position.sector));
    for (at, bits) in &damage {
        flash.bytes_mut()[at % geometry.size() as usize] ^= bits;
    }
    read_as_ledger(flash.clone());
    read_as_log(flash.clone());

    let mut ring = Ring::new(&mut flash);
    let Ok(mounted) = ring.mount() else {
        assert!(!damage.is_empty());
        return false;
    };
    let found = read_all(&mut ring);
    if damage.is_empty() {
        assert!(!mounted.damaged && found == written);
    }
    assert!(found.iter().all(|(at, payload)| written.get(at) == Some(payload)));
    // Whatever the ring held, it must accept more records. The flash refuses a write over bytes
    // that are not erased.
    let at = append(&mut ring, &[7; 100]);
    ring.mount().unwrap();
    assert_eq!(read_all(&mut ring).pop_last(), Some((at, vec![7; 100])));
    !found.is_empty()
}

fn read_as_ledger(mut flash: Flash) {
    let (mut ledger, first) = Ledger::<_, 4>::open(&mut flash);
    ledger.checkpoint();
    if !ledger.is_degraded() {
        assert_eq!(Ledger::<_, 4>::open(&mut flash).1.undelivered, first.undelivered);
    }
}

fn read_as_log(flash: Flash) {
    let mut log = Log::<_, 6>::open(flash, Allowance::Flash);
    log.write(Instant::START, Level::Error, "last");
    let mut text = String::new();
    let read = log.rows(Instant::START, &mut [0; 512], &mut |row| {
        text.clear();
        row.write(&mut text, None).unwrap();
        assert!(!text.contains(char::is_control), "{text:?}");
    });
    assert!(read.is_err() || log.trouble().is_some() || text.contains("last"), "{text:?}");
}
