//! Finding sectors and records in bytes that may be torn, stale or damaged.

use super::{
    Error, Geometry, Header, MAGIC, Mounted, Position, Record, Ring, SECTOR_HEADER, State, Storage,
    format::{self, RECORD_HEADER, SEAL},
};

/// The most bytes that are read at once. This bounds the stack that reading takes.
const CHUNK: usize = 64;

/// What lies at an offset.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Record(u16),
    Seal,
    Erased,
    Spoilt,
}

/// What a walk through one sector found.
struct Walk {
    /// The end of the last whole record.
    end: u32,
    /// Something other than erased bytes follows it.
    torn: bool,
    /// A whole record follows something that is not one.
    gap: bool,
}

impl<S: Storage> Ring<S> {
    /// Finds the records and checks every one. It never writes.
    pub fn mount(&mut self) -> Result<Mounted, Error> {
        self.mount_unchecked()?;
        match self.is_damaged() {
            Ok(damaged) => Ok(Mounted { damaged }),
            Err(error) => self.unmount().and(Err(error)),
        }
    }

    /// Mounts without looking for damage, so it reads only the headers and the newest sector.
    pub fn mount_unchecked(&mut self) -> Result<(), Error> {
        self.unmount()?;
        let geometry = self.geometry();
        let (mut newest, mut ours) = (None, false);
        for index in 0..geometry.sectors {
            let bytes = self.header_bytes(index)?;
            ours |= bytes.starts_with(&MAGIC);
            match Header::decode(&bytes)? {
                Some(header) if header.geometry != geometry => return Err(Error::Geometry),
                Some(Header { sequence, .. }) if self.index(sequence) == index => {
                    newest = newest.max(Some(sequence));
                }
                _ => {}
            }
        }
        let Some(newest) = newest else {
            if !ours && !self.is_blank()? {
                return Err(Error::Foreign);
            }
            self.state = State::Closed;
            return Ok(());
        };
        let mut oldest = newest.saturating_sub(geometry.sectors - 1);
        while oldest < newest && !self.holds(oldest)? {
            oldest += 1;
        }
        let walk = self.walk(newest)?;
        (self.sectors, self.head) = (oldest..newest + 1, walk.end);
        self.state = if walk.torn { State::Closed } else { State::Open };
        Ok(())
    }

    /// The first whole record at or after `from`, in later sectors too.
    pub fn seek(&mut self, mut from: Position) -> Result<Option<Record>, Error> {
        if from.sector < self.sectors.start {
            return Err(Error::Gone);
        }
        while from.sector < self.sectors.end {
            let is_newest = from.sector + 1 == self.sectors.end;
            let end = if is_newest { self.head } else { self.geometry().sector_size };
            from = from.max(self.start_of(from.sector));
            while from.offset < end {
                let (slot, offset) = self.probe(from)?;
                let next = Position { offset, ..from };
                if let Slot::Record(len) = slot {
                    return Ok(Some(Record { position: from, len: len.into(), next }));
                }
                from = next;
            }
            from = self.start_of(from.sector + 1);
        }
        Ok(None)
    }

    fn is_damaged(&mut self) -> Result<bool, Error> {
        let Geometry { sectors, .. } = self.geometry();
        let held = self.sectors();
        // The sector that is to be erased next is not checked, because an interrupted erase may
        // have left anything in it.
        for sequence in held.end.saturating_sub(sectors - 1)..held.end {
            if !self.holds(sequence)? || self.walk(sequence)?.gap {
                return Ok(true);
            }
        }
        // That sector is damaged if it holds a record with the next sequence number, after a header
        // that is neither valid nor being erased.
        let [first, ..] = self.header_bytes(self.index(held.end))?;
        let (slot, _) = self.probe(self.start_of(held.end))?;
        Ok(first != self.storage.erased() && matches!(slot, Slot::Record(_)))
    }

    fn header_bytes(&mut self, index: u32) -> Result<[u8; SECTOR_HEADER], Error> {
        let mut bytes = [0; SECTOR_HEADER];
        self.storage.read(index * self.geometry().sector_size, &mut bytes)?;
        Ok(bytes)
    }

    fn holds(&mut self, sequence: u32) -> Result<bool, Error> {
        let header = Header::decode(&self.header_bytes(self.index(sequence))?)?;
        Ok(header.is_some_and(|header| header.sequence == sequence))
    }

    /// Whether the storage holds only zeros and erased bytes, apart from an interrupted write of
    /// the first magic number.
    fn is_blank(&mut self) -> Result<bool, Error> {
        let Geometry { sector_size, sectors, .. } = self.geometry();
        let (mark, size) = ((sectors - 1) * sector_size, sectors * sector_size);
        let erased = self.storage.erased();
        let mut blank = true;
        let mut address = 0;
        while blank && address < size {
            let len = (size - address).min(CHUNK as u32);
            self.read_chunks(address, len, &mut |bytes| {
                for (&byte, address) in bytes.iter().zip(address..) {
                    blank &= byte == 0
                        || byte == erased
                        || MAGIC.get(address.wrapping_sub(mark) as usize) == Some(&byte);
                }
            })?;
            address += len;
        }
        Ok(blank)
    }

    fn walk(&mut self, sequence: u32) -> Result<Walk, Error> {
        let mut at = self.start_of(sequence);
        let mut walk = Walk { end: at.offset, torn: false, gap: false };
        while at.offset < self.geometry().sector_size {
            let (slot, next) = self.probe(at)?;
            match slot {
                Slot::Record(_) | Slot::Seal => {
                    walk = Walk { end: next, torn: false, gap: walk.gap || at.offset != walk.end };
                }
                Slot::Spoilt => walk.torn = true,
                Slot::Erased => {}
            }
            at.offset = next;
        }
        Ok(walk)
    }

    /// What lies at `at`, and the next offset at which a record could start.
    fn probe(&mut self, at: Position) -> Result<(Slot, u32), Error> {
        let Geometry { sector_size, write_unit, .. } = self.geometry();
        let Some(room) = (sector_size - at.offset).checked_sub(RECORD_HEADER) else {
            return Ok((Slot::Erased, sector_size));
        };
        let address = self.address(at);
        let mut header = [0; RECORD_HEADER as usize];
        self.storage.read(address, &mut header)?;
        if header == [self.storage.erased(); RECORD_HEADER as usize] {
            // A length and its check take four bytes, and are never all erased, so the scan can
            // skip four. It must not skip a byte that it has not read, in a wide write unit or at
            // the sector's end, since a write may follow there.
            let step = write_unit.clamp(4, RECORD_HEADER).min(room.max(1));
            // A run of erased bytes holds several such headers, which are all skipped now.
            let run = self.storage.erased_from(address).min(room).saturating_sub(RECORD_HEADER);
            return Ok((Slot::Erased, at.offset + step + (run & step.wrapping_neg())));
        }
        let Some((len, crc)) = format::decode_record_header(header)
            .filter(|&(len, _)| len == SEAL || u32::from(len) <= room)
        else {
            return Ok((Slot::Spoilt, format::align(at.offset + 1, write_unit)));
        };
        let mut digest = format::record_digest(at, len);
        if len != SEAL {
            self.read_chunks(address + RECORD_HEADER, len.into(), &mut |b| digest.update(b))?;
        }
        // A torn record is skipped whole, so that nothing in its payload can pose as a record.
        let slot = match len {
            _ if digest.finalize() != crc => Slot::Spoilt,
            SEAL => Slot::Seal,
            _ => Slot::Record(len),
        };
        Ok((slot, self.after(at.offset, len)))
    }

    fn read_chunks(
        &mut self,
        from: u32,
        len: u32,
        each: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error> {
        let mut buf = [0; CHUNK];
        let mut done = 0;
        while done < len {
            let chunk = buf.get_mut(..CHUNK.min((len - done) as usize)).unwrap_or_default();
            self.storage.read(from + done, chunk)?;
            each(chunk);
            done += chunk.len() as u32;
        }
        Ok(())
    }
}
