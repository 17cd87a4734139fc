use skosh_core::ring::Ring;

use super::*;

/// Loses power once so many bytes have reached the file.
struct Cut(RingFile, usize);

impl Storage for Cut {
    fn geometry(&self) -> Geometry {
        self.0.geometry()
    }

    fn read(&mut self, offset: u32, buf: &mut [u8]) -> Result<(), Error> {
        self.0.read(offset, buf)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        let len = bytes.len().min(self.1);
        self.1 -= len;
        self.0.write(offset, &bytes[..len])?;
        if len < bytes.len() { Err(Error::Storage) } else { Ok(()) }
    }

    fn erase(&mut self, sector: u32) -> Result<(), Error> {
        self.write(sector * BLOCK, &[0; BLOCK as usize])
    }

    fn sync(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn erased(&self) -> u8 {
        0
    }
}

fn mounted<S: Storage>(storage: S) -> Ring<S> {
    let mut ring = Ring::new(storage);
    assert!(!ring.mount().unwrap().damaged);
    ring
}

fn add<S: Storage>(ring: &mut Ring<S>, number: u8, len: usize) -> Result<(), Error> {
    if ring.room() < len {
        ring.advance()?;
    }
    ring.append(&[&vec![number; len]]).map(drop)
}

fn numbers(path: &Path) -> Vec<u8> {
    let mut ring = mounted(RingFile::new(path, MIN_SIZE));
    let (mut all, mut at, mut first) = (Vec::new(), ring.start_of(ring.sectors().start), [0]);
    while let Some(record) = ring.seek(at).unwrap() {
        ring.read(&record, 0, &mut first).unwrap();
        all.extend(first);
        at = record.next;
    }
    all
}

fn scratch() -> (tempfile::TempDir, PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("ring");
    (dir, path)
}

#[test]
fn a_power_cut_at_any_byte_of_an_erase_and_a_write_keeps_all_earlier_records() {
    let (_dir, path) = scratch();
    let mut ring = mounted(RingFile::new(&path, MIN_SIZE));
    (1..=8).for_each(|number| add(&mut ring, number, 2000).unwrap());
    let before = fs::read(&path).unwrap();
    for cut in 0.. {
        ring.storage().write(0, &before).unwrap();
        let done = add(&mut mounted(Cut(RingFile::new(&path, MIN_SIZE), cut)), 9, 100).is_ok();
        let expected = match cut {
            0 => 1..=8,
            _ => 3..=8 + u8::from(done),
        };
        assert_eq!(numbers(&path), expected.collect::<Vec<_>>(), "cut at {cut}");
        if done {
            assert_eq!(cut, 4096 + SECTOR_HEADER + 8 + 100);
            break;
        }
    }
}

#[test]
fn a_file_whose_very_first_write_was_cut_is_still_ours() {
    for cut in 1..=MAGIC.len() {
        let (_dir, path) = scratch();
        add(&mut mounted(Cut(RingFile::new(&path, MIN_SIZE), 4096 + cut)), 1, 1).unwrap_err();
        add(&mut mounted(RingFile::new(&path, MIN_SIZE)), 2, 1).unwrap();
        assert_eq!(numbers(&path), [2]);
    }
}

#[test]
fn the_file_is_made_whole_by_the_first_write_and_not_by_reading() {
    let (_dir, path) = scratch();
    let mut ring = mounted(RingFile::new(&path, 1_000_000));
    assert!(!path.exists());
    add(&mut ring, 1, 1).unwrap();
    let metadata = fs::metadata(&path).unwrap();
    assert_eq!(metadata.len(), 1_000_000);
    #[cfg(unix)]
    assert!(std::os::unix::fs::MetadataExt::blocks(&metadata) * 512 >= 1_000_000, "it is sparse");
}

#[test]
fn sectors_shrink_with_the_file() {
    for (size, sector_size, sectors) in
        [(0, 4096, 4), (64 << 10, 16 << 10, 4), (1 << 20, 64 << 10, 16)]
    {
        let geometry = Layout::Blocks.geometry(size);
        assert_eq!((geometry.sector_size, geometry.sectors), (sector_size, sectors));
    }
    assert_eq!(Layout::Blocks.geometry(u64::MAX).size(), MAX_SIZE);
}

#[test]
fn a_ring_keeps_the_size_it_was_made_with() {
    let (_dir, path) = scratch();
    add(&mut mounted(RingFile::new(&path, 70_000)), 1, 1).unwrap();
    let mut ring = mounted(RingFile::new(&path, 1 << 20));
    add(&mut ring, 2, 1).unwrap();
    assert_eq!((ring.storage().size(), fs::metadata(&path).unwrap().len()), (70_000, 70_000));
    assert_eq!(numbers(&path), [1, 2]);
}

#[test]
fn somebody_elses_file_is_never_changed() {
    let (_dir, path) = scratch();
    for content in [b"a text log\n".to_vec(), [vec![0; 100_000], b"data".to_vec()].concat()] {
        fs::write(&path, &content).unwrap();
        let mut ring = Ring::new(RingFile::new(&path, MIN_SIZE));
        ring.mount().and_then(|_| ring.advance()).unwrap_err();
        ring.format().unwrap_err();
        assert!(
            ring.storage().last_error().unwrap().to_string().contains("other than a Skosh ring")
        );
        assert_eq!(fs::read(&path).unwrap(), content);
    }
}

#[test]
fn it_works_again_when_the_disk_does() {
    let (_dir, path) = scratch();
    let mut ring = mounted(RingFile::new(&path, MIN_SIZE));
    fs::create_dir(&path).unwrap();
    assert_eq!(add(&mut ring, 1, 1), Err(Error::Storage));
    assert_eq!(ring.storage().last_error().unwrap().to_string(), "it is not a regular file");
    fs::remove_dir(&path).unwrap();
    add(&mut ring, 2, 1).unwrap();
    assert!(ring.storage().last_error().is_none());
    assert_eq!(numbers(&path), [2]);
}

#[test]
fn skipping_a_run_of_zeros_passes_over_no_stray_byte() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("ring");
    let open = || RingFile::with_layout(&path, 64 << 10, Layout::Packed { spare: 0 });
    let mut ring = mounted(open());
    ring.advance().unwrap();
    let end = ring.append(&[b"abc"]).unwrap().offset + 11;
    let size = ring.into_storage().geometry().sector_size;
    for at in (end..end + 40).chain(BLOCK - 20..BLOCK + 20).chain(size - 40..size) {
        for byte in [1, 0] {
            open().write(at, &[byte]).unwrap();
            assert_eq!(mounted(open()).room() > 0, byte == 0, "a {byte} at {at}");
        }
    }
}
