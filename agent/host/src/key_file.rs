//! A private key and what belongs with it, kept in two files so that either can be lost.
//! Format version 1, in text:
//!
//! ```text
//! skosh-key 1
//! key <64 hex digits>
//! id till-07                 a minion's name, if it chose its own
//! pin <fingerprint>          once for each master key that a minion trusts
//! heir <finger> <pin>        a key that a minion trusts for that entry of `master_finger`
//! next <64 hex digits>       a master's new key, during a rotation
//! retired <fingerprint>      the key that a master had before
//! check <16 hex digits>      the start of the SHA-256 of the lines above, each ended by LF
//! ```

use std::{
    fmt, fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use skosh_core::{
    key::{Fingerprint, SecretKey},
    wire::Digest,
};

use crate::durable;

const HEADING: &str = "skosh-key ";
const VERSION: &str = "1";
/// A longer file is not one of ours.
const MAX_LEN: u64 = 8192;

#[derive(Clone)]
pub struct Identity {
    pub key: SecretKey,
    pub id: Option<String>,
    pub pins: Vec<Fingerprint>,
    /// For each entry of `master_finger` whose key has been rotated, every key that it now stands for.
    pub heirs: Vec<(Fingerprint, Fingerprint)>,
    pub next: Option<SecretKey>,
    pub retired: Option<Fingerprint>,
}

/// The two files that hold an identity. The first wins when both are valid.
#[derive(Clone, Debug)]
pub struct KeyFiles(pub [PathBuf; 2]);

pub struct Found {
    /// `None` if neither file is valid.
    pub identity: Option<Identity>,
    /// The files that are missing or damaged. It is empty on a first start, when neither exists.
    pub damaged: Vec<PathBuf>,
    /// Whether the two files differ, in which case the caller should call [`KeyFiles::save`].
    pub uneven: bool,
}

/// A key file exists but cannot be read. It may be valid, so no new key may replace it.
#[derive(Debug)]
pub struct Unreadable(PathBuf, io::Error);

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot read the key in {}: {}", self.0.display(), self.1)?;
        if self.1.kind() == io::ErrorKind::PermissionDenied {
            f.write_str("; run as its owner, or set `root_dir` to a folder of your own")?;
        }
        Ok(())
    }
}

impl std::error::Error for Unreadable {}

impl KeyFiles {
    pub fn load(&self) -> Result<Found, Unreadable> {
        let mut found = Found { identity: None, damaged: Vec::new(), uneven: false };
        let (mut missing, mut unreadable) = (0, None);
        for path in &self.0 {
            match read(path) {
                Ok(Some(identity)) => {
                    let first = found.identity.get_or_insert_with(|| identity.clone());
                    found.uneven |= first.to_text() != identity.to_text();
                    continue;
                }
                Ok(None) => {}
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) =>
                {
                    missing += 1
                }
                // The first file wins, so the copy cannot be used while the first is merely
                // inaccessible.
                Err(error) if is_out_of_reach(&error) && *path == self.0[0] => {
                    return Err(Unreadable(path.clone(), error));
                }
                Err(error) => unreadable = Some(Unreadable(path.clone(), error)),
            }
            found.damaged.push(path.clone());
            found.uneven = true;
        }
        if missing == self.0.len() {
            found.damaged.clear();
        }
        unreadable.filter(|_| found.identity.is_none()).map_or(Ok(found), Err)
    }

    /// Writes whichever of the files differs, one after the other.
    pub fn save(&self, identity: &Identity) -> io::Result<()> {
        let text = identity.to_text();
        for path in &self.0 {
            match read(path) {
                Ok(Some(held)) if held.to_text() == text => {}
                Err(error) if is_out_of_reach(&error) => return Err(error),
                _ => {
                    durable::make_private_dir(durable::folder_of(&durable::stored_at(path)?))?;
                    durable::write(path, &text)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether a file that could not be read may still be valid: it belongs to another user, or a later
/// version wrote it.
fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported)
}

/// `Ok(None)` if the file is damaged.
fn read(path: &Path) -> io::Result<Option<Identity>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_LEN).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // An editor or a clipboard may have added a byte-order mark, spaces or blank lines.
    let lines: Vec<_> = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let Some((check, lines)) = lines.split_last() else { return Ok(None) };
    if *check != check_line(&(lines.join("\n") + "\n")) {
        return Ok(None);
    }
    let values = |name: &'static str| lines.iter().filter_map(move |line| line.strip_prefix(name));
    if values(HEADING).next() != Some(VERSION) {
        return Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "a later version of Skosh wrote it; upgrade this one",
        ));
    }
    // A key is spelt as a fingerprint is, without the colons.
    let first = |name| values(name).find_map(|hex| hex.parse().ok());
    let key = |name| first(name).map(|Fingerprint(bytes)| SecretKey::from_bytes(bytes));
    let heir = |pair: &str| {
        let (finger, pin) = pair.split_once(' ')?;
        Some((finger.parse().ok()?, pin.parse().ok()?))
    };
    let heirs = values("heir ").filter_map(heir).collect();
    let (id, next, retired) =
        (values("id ").next().map(Into::into), key("next "), first("retired "));
    let pins = values("pin ").filter_map(|pin| pin.parse().ok()).collect();
    Ok(key("key ").map(|key| Identity { key, id, pins, heirs, next, retired }))
}

impl Identity {
    pub fn new(key: SecretKey) -> Self {
        Self { key, id: None, pins: Vec::new(), heirs: Vec::new(), next: None, retired: None }
    }

    fn to_text(&self) -> String {
        let mut text = format!("{HEADING}{VERSION}\nkey {}\n", hex::encode(self.key.as_bytes()));
        text.extend(self.id.iter().map(|id| format!("id {id}\n")));
        text.extend(self.pins.iter().map(|pin| format!("pin {pin}\n")));
        for (finger, pin) in &self.heirs {
            text += &format!("heir {finger} {pin}\n");
        }
        if let Some(next) = &self.next {
            text += &format!("next {}\n", hex::encode(next.as_bytes()));
        }
        if let Some(retired) = self.retired {
            text += &format!("retired {retired}\n");
        }
        format!("{text}{}\n", check_line(&text))
    }
}

fn check_line(above: &str) -> String {
    format!("check {}", hex::encode(Digest::of(&[above.as_bytes()]).0))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../samples/key-v1.txt");

    fn files(dir: &Path) -> KeyFiles {
        KeyFiles([dir.join("key"), dir.join("copy")])
    }

    #[test]
    fn the_checked_in_sample_opens_also_as_notepad_saves_it() {
        for text in [SAMPLE.to_owned(), format!("\u{feff}{}\r\n", SAMPLE.replace('\n', "\r\n"))] {
            let dir = tempfile::tempdir().unwrap();
            fs::write(dir.path().join("key"), text).unwrap();
            let identity = files(dir.path()).load().unwrap().identity.unwrap();
            assert_eq!((identity.key.as_bytes(), identity.id.as_deref()), (&[1; 32], Some("0777")));
            assert_eq!(
                (&identity.pins[..], &identity.to_text()[..]),
                (&[Fingerprint([2; 32])][..], SAMPLE)
            );
        }
    }

    #[test]
    fn the_sample_with_the_lines_of_a_rotation_opens() {
        let (dir, text) =
            (tempfile::tempdir().unwrap(), include_str!("../samples/key-v1-rotated.txt"));
        fs::write(dir.path().join("key"), text).unwrap();
        let identity = files(dir.path()).load().unwrap().identity.unwrap();
        assert_eq!(identity.heirs, [(Fingerprint([3; 32]), Fingerprint([2; 32]))]);
        assert_eq!(identity.next.as_ref().unwrap().as_bytes(), &[4; 32]);
        assert_eq!((identity.retired, &identity.to_text()[..]), (Some(Fingerprint([5; 32])), text));
    }

    #[test]
    fn either_file_can_be_zeroed_cut_changed_or_deleted() {
        let harms = [
            Some(vec![0; SAMPLE.len()]),
            Some(SAMPLE[..90].into()),
            Some(SAMPLE.replace("0777", "0778").into()),
            None,
        ];
        for (index, harm) in
            [0, 1].into_iter().flat_map(|index| harms.iter().map(move |harm| (index, harm)))
        {
            let dir = tempfile::tempdir().unwrap();
            let files = files(dir.path());
            fs::write(&files.0[1 - index], SAMPLE).unwrap();
            harm.iter().for_each(|bytes| fs::write(&files.0[index], bytes).unwrap());

            let found = files.load().unwrap();
            assert_eq!((&found.damaged[..], found.uneven), (&files.0[index..=index], true));
            files.save(&found.identity.unwrap()).unwrap();
            assert_eq!(fs::read_to_string(&files.0[index]).unwrap(), SAMPLE);
        }
    }

    #[test]
    fn a_first_start_is_not_damage_and_a_later_version_is_not_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let found = files(dir.path()).load().unwrap();
        assert!(found.identity.is_none() && found.damaged.is_empty());

        fs::write(
            dir.path().join("key"),
            format!("skosh-key 2\n{}\n", check_line("skosh-key 2\n")),
        )
        .unwrap();
        fs::write(dir.path().join("copy"), SAMPLE).unwrap();
        assert!(files(dir.path()).save(&Identity::new(SecretKey::from_bytes([1; 32]))).is_err());
        let error = files(dir.path()).load().err().unwrap();
        assert!(error.to_string().contains("a later version"), "{error}");
    }
}
