//! The names in an archive, which are bytes with slashes between their parts.

use std::{ffi::OsStr, path::PathBuf};

use super::error::{Error, Result};

/// The name for a message or a result.
pub(super) fn shown(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}

/// The name without slashes at its end.
pub(super) fn trimmed(mut name: &[u8]) -> &[u8] {
    while let [rest @ .., b'/'] = name {
        name = rest;
    }
    name
}

/// The name without its first `count` parts, unless it has no more. A `.` counts as a part.
pub(super) fn stripped(name: &[u8], count: usize) -> Option<Vec<u8>> {
    let parts = name.split(|byte| *byte == b'/').filter(|part| !part.is_empty());
    let rest: Vec<_> = parts.skip(count).collect();
    (count == 0 || !rest.is_empty()).then(|| rest.join(&b'/'))
}

/// The path below the destination that a name stands for. The destination's own is empty. As tar
/// does, this takes an absolute name to start at the destination.
pub(super) fn relative(name: &[u8]) -> Result<PathBuf> {
    parts(name, cfg!(windows))?.into_iter().map(native).collect()
}

fn parts(name: &[u8], is_windows: bool) -> Result<Vec<&[u8]>> {
    let mut parts = Vec::new();
    for part in name.split(|byte| *byte == b'/' || is_windows && *byte == b'\\') {
        match part {
            b"" | b"." => {}
            b".." => return Err(Error::Escapes(shown(name))),
            _ if part.contains(&0) || is_windows && is_special_on_windows(part) => {
                return Err(Error::BadName(shown(name)));
            }
            _ => parts.push(part),
        }
    }
    Ok(parts)
}

/// Whether Windows would take this for something else than a file's name: a drive, a file's other
/// stream, a device, or a folder above, since it drops dots and spaces from the end of a name.
fn is_special_on_windows(part: &[u8]) -> bool {
    let stem = part.split(|byte| *byte == b'.').next().unwrap_or(part);
    let is_device = matches!(
        &stem.trim_ascii_end().to_ascii_uppercase()[..],
        b"CON"
            | b"PRN"
            | b"AUX"
            | b"NUL"
            | b"CONIN$"
            | b"CONOUT$"
            | [b'C', b'O', b'M', b'1'..=b'9']
            | [b'L', b'P', b'T', b'1'..=b'9']
    );
    is_device
        || part.iter().any(|byte| b":<>\"|?*".contains(byte) || *byte < b' ')
        || part.iter().all(|byte| b". ".contains(byte))
}

/// The bytes as this system's string. On Windows they must be UTF-8.
pub(super) fn native(bytes: &[u8]) -> Result<&OsStr> {
    cfg_select! {
        unix => Ok(std::os::unix::ffi::OsStrExt::from_bytes(bytes)),
        _ => str::from_utf8(bytes).map(OsStr::new).map_err(|_| Error::BadName(shown(bytes))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_the_destination() {
        assert_eq!(relative(b"//etc/./x/").unwrap(), PathBuf::from("etc/x"));
        for name in ["..", "../a", "a/../../b", "a/.."] {
            assert!(matches!(relative(name.as_bytes()), Err(Error::Escapes(_))), "{name}");
        }
    }

    #[test]
    fn what_is_a_drive_a_stream_or_a_device_on_windows_is_a_name_elsewhere() {
        for name in [r"a\..\..\b", "C:/a", "C:a", "a:stream", "a/nul.txt", "COM1", "a/.. /b"] {
            assert!(parts(name.as_bytes(), true).is_err(), "{name}");
            assert!(parts(name.as_bytes(), false).is_ok(), "{name}");
        }
        assert_eq!(
            parts(br"\\host\share/console", true).unwrap().join(&b' '),
            b"host share console"
        );
    }
}
