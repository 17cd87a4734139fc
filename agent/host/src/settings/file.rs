//! Reads a text file however an editor saved it.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use super::{Error, Note};

/// The longest settings file, in bytes. Salt's stock file for a master is a twentieth of this.
pub(super) const MAX_FILE_LEN: usize = 1 << 20;

/// Windows-1252 from 0x80 to 0x9f; the rest of it is Latin-1.
const WINDOWS_1252: &str = "€\u{fffd}‚ƒ„…†‡ˆ‰Š‹Œ\u{fffd}Ž\u{fffd}\u{fffd}‘’“”•–—˜™š›œ\u{fffd}žŸ";

/// The file's text with `\n` line ends and no marks, or `None` if there is no such file.
pub(super) fn read(path: &Path, notes: &mut Vec<Note>) -> Result<Option<String>, Error> {
    let mut bytes = Vec::new();
    let limit = MAX_FILE_LEN as u64 + 1;
    match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Error::unreadable(path, &error)),
        Ok(len) if len > MAX_FILE_LEN => {
            let message = format!("it is longer than {} MiB; split it", MAX_FILE_LEN >> 20);
            return Err(Error::new(path, None, message));
        }
        Ok(_) => {}
    }
    let bytes = to_single_bytes(bytes).ok_or_else(|| {
        Error::new(path, None, "it is neither UTF-8 nor whole UTF-16; save it as UTF-8".into())
    })?;
    let mut text = String::with_capacity(bytes.len());
    let mut guessed = None;
    for (index, line) in lines(&bytes).enumerate() {
        // Joining files with `cat` or `copy` leaves marks at the start of later lines.
        let mut line = line;
        while let Some(rest) = line.strip_prefix("\u{feff}".as_bytes()) {
            line = rest;
        }
        match str::from_utf8(line) {
            Ok(line) => text.push_str(line),
            Err(error) => {
                if !has_comment(&line[..error.valid_up_to()]) {
                    guessed.get_or_insert(index + 1);
                }
                text.extend(line.iter().map(|&byte| from_windows_1252(byte)));
            }
        }
        text.push('\n');
    }
    if guessed.is_some() {
        let message = "this is not UTF-8 and was read as Windows-1252; save the file as UTF-8";
        notes.push(Note::warning(Error::new(path, guessed, message.into())));
    }
    // DOS ends a file with Ctrl-Z, and some writers pad it with NULs.
    let kept = text[..text.len() - 1].trim_end_matches(['\0', '\x1a']).len();
    if kept > 0 || !text.starts_with('\0') {
        text.truncate(kept);
    }
    Ok(Some(text))
}

/// Turns UTF-16 into UTF-8, and leaves other bytes alone.
fn to_single_bytes(bytes: Vec<u8>) -> Option<Vec<u8>> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return None,
        [0xff, 0xfe, ..] | [1..=0xff, 0, 1..=0xff, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=0xff, 0, 1..=0xff, ..] => u16::from_be_bytes,
        _ => return Some(bytes),
    };
    let (pairs, []) = bytes.as_chunks() else { return None };
    let units: Vec<u16> = pairs.iter().map(|&pair| unit(pair)).collect();
    String::from_utf16(&units).ok().map(String::into_bytes)
}

/// Splits at LF, CRLF, a lone CR, and the CRCRLF of a file converted twice.
fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n').flat_map(|mut line| {
        while let Some(rest) = line.strip_suffix(b"\r") {
            line = rest;
        }
        line.split(|&byte| byte == b'\r')
    })
}

fn has_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") || line.windows(2).any(|pair| matches!(pair, b" #" | b"\t#"))
}

fn from_windows_1252(byte: u8) -> char {
    let special = byte.checked_sub(0x80).and_then(|index| WINDOWS_1252.chars().nth(index.into()));
    special.unwrap_or(byte.into())
}
