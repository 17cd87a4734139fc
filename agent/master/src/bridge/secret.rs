//! The secret from which every device's key in Salt is derived. It is kept in a file, to be copied
//! to other bridges, and in the store, from which a lost file is made again.
//!
//! ```text
//! skosh-bridge-secret 1 <the secret, 64 hex digits> <its digest, 16 hex digits>
//! ```

use std::{fs, io, io::Read, path::Path};

use skosh_core::wire::Digest;
use skosh_data::encoding;
use skosh_host::{durable, entropy};

use super::Error;
use crate::{driver::Driver, waiting::Waiting};

const HEADING: &str = "skosh-bridge-secret 1";
/// How much of the file is read. Its one line fits however it is spaced.
const MAX_FILE: u64 = 1024;

/// Returns the secret to use. The file wins over the store, which is how a bridge is given
/// another's secret.
pub(super) fn settle(path: &Path, driver: &Driver) -> Result<[u8; 32], Error> {
    let stored = driver.read_hub(|hub| hub.store().bridge_secret())?;
    let secret = read_or_make(path, stored)?;
    if stored != Some(secret) {
        if stored.is_some() {
            log::warn!("{} has changed, so every device has a new key in Salt", path.display());
        }
        driver.with_hub(|hub, now| {
            hub.save_for_salt(now, |store| store.replace_bridge_secret(&secret))
        });
    }
    Ok(secret)
}

fn read_or_make(path: &Path, stored: Option<[u8; 32]>) -> Result<[u8; 32], Error> {
    let (_waiting, mut bytes) = (Waiting::on(path), Vec::new());
    match fs::File::open(path).and_then(|file| file.take(MAX_FILE).read_to_end(&mut bytes)) {
        Ok(_) => parse(&bytes).ok_or_else(|| Error::SecretDamaged(path.into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let saved = stored
                .map_or_else(entropy::bytes, Ok)
                .and_then(|secret| durable::write(path, print(&secret)).map(|()| secret));
            saved.map_err(|error| Error::SecretUnwritable(path.into(), error))
        }
        Err(error) => Err(Error::SecretUnreadable(path.into(), error)),
    }
}

fn print(secret: &[u8; 32]) -> String {
    format!("{HEADING} {} {}\n", hex::encode(secret), hex::encode(Digest::of(&[secret]).0))
}

/// An editor's byte-order mark and line ends do no harm.
fn parse(bytes: &[u8]) -> Option<[u8; 32]> {
    let text = str::from_utf8(bytes).ok()?.trim_start_matches(encoding::MARK);
    let secret = hex::FromHex::from_hex(text.split_whitespace().nth(2)?).ok()?;
    print(&secret).split_whitespace().eq(text.split_whitespace()).then_some(secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../samples/bridge-v1.secret");

    #[test]
    fn the_sample_opens_however_it_was_saved_but_not_with_a_digit_changed() {
        let secret = std::array::from_fn(|at| at as u8);
        assert_eq!(print(&secret), SAMPLE);
        assert_eq!(parse(format!("\u{feff}{}\r\n", SAMPLE.trim()).as_bytes()), Some(secret));
        assert_eq!(parse(SAMPLE.replace("0a0b", "0a0c").as_bytes()), None);
    }

    #[test]
    fn a_lost_file_is_made_again_from_the_store_and_a_damaged_one_is_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("secret");
        let first = read_or_make(&path, None).unwrap();
        assert_eq!(read_or_make(&path, Some([7; 32])).unwrap(), first);
        fs::remove_file(&path).unwrap();
        assert_eq!(read_or_make(&path, Some([7; 32])).unwrap(), [7; 32]);
        fs::write(&path, "half").unwrap();
        assert!(read_or_make(&path, Some([7; 32])).unwrap_err().to_string().contains("damaged"));
        assert_eq!(fs::read(&path).unwrap(), b"half");
    }
}
