//! The pax records that the `tar` crate leaves to its caller: exact times, long names of owners,
//! extended attributes, and the three ways in which GNU and BSD tar describe a sparse file.

use std::{
    io::{self, Read},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::tar::MAX_HEADERS;
use crate::modules::archive::{
    entry::{Entry, Kind, Layout, Piece},
    name,
};

/// Adds to an entry what its records say.
pub(super) fn extend(entry: &mut Entry, member: &mut tar::Entry<'_, impl Read>) -> io::Result<()> {
    let Some(records) = member.pax_extensions()? else { return Ok(()) };
    // The map of a sparse file is an offset and a length for each piece.
    let (mut sparse_size, mut map, mut is_map_in_data) = (None, Vec::new(), false);
    for record in records {
        let record = record?;
        let (key, value) = (name::shown(record.key_bytes()), record.value_bytes());
        match key.as_str() {
            "mtime" => entry.modified = time(&name::shown(value)).or(entry.modified),
            "uname" => entry.user.name = name::shown(value),
            "gname" => entry.group.name = name::shown(value),
            "SCHILY.acl.access" | "SCHILY.acl.default" => entry.has_access_list = true,
            "RHT.security.selinux" => entry.has_security_context = true,
            "GNU.sparse.name" => entry.name = value.into(),
            "GNU.sparse.size" | "GNU.sparse.realsize" => sparse_size = Some(number(value)?),
            "GNU.sparse.major" => is_map_in_data = number(value)? > 0,
            "GNU.sparse.offset" | "GNU.sparse.numbytes" | "GNU.sparse.map" => {
                for digits in value.split(|byte| *byte == b',') {
                    map.push(number(digits)?);
                }
            }
            other => {
                let label = other.strip_prefix("SCHILY.xattr.");
                entry.labels.extend(label.map(|label| (label.into(), value.into())));
            }
        }
    }
    if let (Some(size), Kind::File(layout)) = (sparse_size, &mut entry.kind) {
        let mut stored = member.size();
        let mut data = member.take(MAX_HEADERS as u64);
        if is_map_in_data {
            map = read_map(&mut data)?;
            stored -= MAX_HEADERS as u64 - data.limit();
        }
        *layout = pieces(&map, stored, size).ok_or_else(bad_map)?;
    }
    Ok(())
}

/// Reads seconds since 1970, with any fraction.
fn time(text: &str) -> Option<SystemTime> {
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    let nanos = format!("{fraction:0<9.9}").parse().ok()?;
    UNIX_EPOCH.checked_add(Duration::new(seconds.parse().ok()?, nanos))
}

fn number(digits: &[u8]) -> io::Result<u64> {
    name::shown(digits).parse().map_err(|_| bad_map())
}

fn bad_map() -> io::Error {
    io::Error::other("the map of a sparse file is invalid")
}

/// Reads a map from the start of an entry's data. It fills whole blocks, with one number on each
/// line, and the first is the count of pieces.
fn read_map(data: &mut dyn Read) -> io::Result<Vec<u64>> {
    let (mut numbers, mut digits, mut block) = (Vec::new(), Vec::new(), [0; 512]);
    loop {
        data.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                digits.push(byte);
                continue;
            }
            numbers.push(number(&std::mem::take(&mut digits))?);
            if let [count, map @ ..] = &numbers[..]
                && map.len() as u64 == count.saturating_mul(2)
            {
                return Ok(map.into());
            }
        }
    }
}

/// Returns `None` unless the pieces lie within the file and add up to what is stored.
fn pieces(map: &[u64], mut stored: u64, size: u64) -> Option<Layout> {
    let (pairs, []) = map.as_chunks() else { return None };
    let mut pieces = Vec::new();
    for &[offset, length] in pairs {
        offset.checked_add(length).filter(|end| *end <= size)?;
        stored = stored.checked_sub(length)?;
        pieces.push(Piece { offset, length });
    }
    (stored == 0).then_some(Layout::Pieces { pieces, size })
}
