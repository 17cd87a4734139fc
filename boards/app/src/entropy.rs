//! Ephemeral keys that never repeat, even where the hardware's generator returns zeros.
//!
//! A key is the hash of the secret seed, the boot's number, the attempt's number and fresh noise.
//!
//! ```text
//! boots area  | 00 00 00 00 | 00 00 00 00 | FF FF FF FF | ...      one mark for each boot
//! ```
//!
//! A boot's number is the offset after the last mark, and it writes a mark there before it makes a
//! key. Whenever the count would start again (the area is full, new, or wiped by a fault) the seed
//! in the identity record is replaced first, so no seed is ever used with the same number twice.

use core::cell::RefCell;

use embedded_storage::nor_flash::NorFlash;
use skosh_core::{
    key::{KEY_LEN, SecretKey, sha256},
    ring::Storage,
};
use skosh_record::{BOOTS, Kind};

use crate::{flash::Area, identity};

const MIN_MARK: u32 = 4;
const MARK: [u8; 32] = [0; 32];

pub(crate) struct Entropy {
    seed: SecretKey,
    boot: Option<u32>,
    attempts: u32,
}

impl Entropy {
    pub(crate) fn new(seed: &[u8; KEY_LEN]) -> Self {
        Self { seed: SecretKey::from_bytes(*seed), boot: None, attempts: 0 }
    }

    /// Returns `None` while this boot cannot be counted in flash.
    pub(crate) fn ephemeral(
        &mut self,
        flash: &RefCell<impl NorFlash>,
        noise: &[u8],
    ) -> Option<SecretKey> {
        if self.boot.is_none() {
            self.boot = self.count_boot(flash, noise);
        }
        self.attempts = self.attempts.checked_add(1)?;
        Some(self.mix(b"key", self.boot?, noise))
    }

    /// Returns a number that differs between boards and between boots, for the jitter of retries
    /// and for the serial link. It is not secret.
    pub(crate) fn boot_seed(&self, logged_boot: u32, noise: &[u8]) -> u32 {
        let hash = self.mix(b"spread", logged_boot, noise);
        u32::from_le_bytes(hash.as_bytes().first_chunk().copied().unwrap_or_default())
    }

    fn mix(&self, purpose: &[u8], boot: u32, noise: &[u8]) -> SecretKey {
        let (boot, attempts) = (boot.to_le_bytes(), self.attempts.to_le_bytes());
        SecretKey::from_bytes(sha256(&[purpose, self.seed.as_bytes(), &boot, &attempts, noise]))
    }

    fn count_boot(&mut self, flash: &RefCell<impl NorFlash>, noise: &[u8]) -> Option<u32> {
        let mut area = Area::new(flash, &BOOTS);
        let geometry = area.geometry();
        let (size, mark) = (geometry.size() as u32, geometry.write_unit.max(MIN_MARK));
        let (mut next, mut byte) = (size, [0]);
        while next > 0 && area.read(next - 1, &mut byte).map(|()| byte == [0xFF]).ok()? {
            next -= 1;
        }
        next = (next + mark - 1) & mark.wrapping_neg();
        if next == 0 || next == size {
            // The new seed derives from the stored one, which an update that failed half-way may
            // have changed already.
            identity::update(flash, &mut |record| {
                self.seed = Self::new(record.seed()?).mix(b"seed", 0, noise);
                record.remove(Kind::SEED);
                record.push(Kind::SEED, &[self.seed.as_bytes()]).ok()
            })?;
            area.erase_all().ok()?;
            next = 0;
        }
        area.write_checked(next, MARK.get(..mark as usize)?).ok()?;
        Some(next)
    }
}
