//! Reads a text file however an editor saved it.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use skosh_data::encoding::{self, SettingsText};

use super::{Error, Note};

/// The longest settings file, in bytes. Salt's stock file for a master is a twentieth of this.
pub(super) const MAX_FILE_LEN: usize = 1 << 20;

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
    let SettingsText { text, guessed_line } = encoding::decode_settings(&bytes)
        .map_err(|error| Error::new(path, None, error.to_string()))?;
    if guessed_line.is_some() {
        let message = "this is not UTF-8 and was read as Windows-1252; save the file as UTF-8";
        notes.push(Note::warning(Error::new(path, guessed_line, message.into())));
    }
    Ok(Some(text))
}
