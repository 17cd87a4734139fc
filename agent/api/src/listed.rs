//! The paths that a master lists. A file's name is bytes, and the wire carries text.
//!
//! A byte that text cannot hold is written as a NUL and two hex digits. No name has a NUL, so this is
//! never mistaken for another name, and a minion that does not know the rule fails on it.

const MARK: char = '\0';

/// A path's bytes as text. Only those that are not UTF-8 are escaped.
pub fn escape(path: &[u8]) -> String {
    let mut text = String::new();
    for chunk in path.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("{MARK}{byte:02x}")));
    }
    text
}

/// Escapes the backslashes too, which in a `salt://` URL would separate folders.
pub fn escape_backslashes(listed: &str) -> String {
    listed.replace('\\', &format!("{MARK}5c"))
}

/// The bytes of a listed path. An escape that these functions never write stays as it is, so none can
/// hide a slash or a dot.
pub fn unescape(listed: &str) -> Vec<u8> {
    let mut pieces = listed.split(MARK);
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.split_at_checked(2).map(|(hex, rest)| (u8::from_str_radix(hex, 16), rest)) {
            Some((Ok(byte @ (b'\\' | 0x80..)), rest)) => {
                bytes.push(byte);
                bytes.extend(rest.bytes());
            }
            _ => bytes.extend([0].into_iter().chain(piece.bytes())),
        }
    }
    bytes
}

/// A listed path for a person or a pattern.
pub fn shown(listed: &str) -> String {
    String::from_utf8_lossy(&unescape(listed)).into_owned()
}

/// A listed path as this system's own. `None` if it cannot be, as an escaped one cannot on Windows.
pub fn to_path(listed: &str) -> Option<std::path::PathBuf> {
    cfg_select! {
        unix => {
            let bytes = Some(unescape(listed)).filter(|bytes| !bytes.contains(&0))?;
            Some(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into())
        }
        _ => { (!listed.contains(MARK)).then(|| listed.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_reads_back() {
        let listed = escape_backslashes(&escape(b"caf\xe9/\xc3\xa9\\5c\xff"));
        assert_eq!(listed, "caf\0e9/é\x005c5c\0ff");
        assert_eq!(unescape(&listed), b"caf\xe9/\xc3\xa9\\5c\xff");
    }

    #[test]
    fn an_escape_cannot_hide_a_way_out_of_a_folder() {
        for listed in ["\x002e\x002e", "a\x002fb", "\0", "\0é", "\0e"] {
            assert_eq!(to_path(listed), None);
        }
    }
}
