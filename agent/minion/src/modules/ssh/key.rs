//! One public key, as a line of OpenSSH's files has it.

use base64ct::{Base64, Encoding};

use crate::system::{Result, files::hash::digest};

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::modules) struct Key {
    /// The word before the kind: the options in `authorized_keys`, or the hosts in `known_hosts`.
    pub prefix: String,
    pub kind: String,
    /// The key itself, in Base64.
    pub data: String,
    pub comment: String,
}

fn is_kind(word: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-", "rsa-sha2-"].iter().any(|start| word.starts_with(start))
}

/// The full name of a kind of key, which may be given by one of Salt's short names.
pub(super) fn full_kind(given: &str) -> Result<&str> {
    match given {
        "r" | "rsa" => Ok("ssh-rsa"),
        "d" | "dsa" | "dss" => Ok("ssh-dss"),
        "e" | "ecdsa" => Ok("ecdsa-sha2-nistp256"),
        "ed25519" => Ok("ssh-ed25519"),
        _ if is_kind(given) && !given.contains(char::is_whitespace) => Ok(given),
        _ => Err(format!("Incorrect encryption key type '{given}'.").into()),
    }
}

/// The first word and the rest. A space inside double quotes does not end the word.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let ends = |letter: char| {
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\';
        letter.is_whitespace() && !is_quoted
    };
    let (word, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
    (word, rest.trim_start())
}

impl Key {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let (first, rest) = first_word(line);
        // A host's name may begin as a kind does, but no key does.
        let (prefix, rest) = if is_kind(first_word(rest).0) { (first, rest) } else { ("", line) };
        let (kind, rest) = first_word(rest);
        let (data, comment) = first_word(rest);
        let [prefix, kind, data, comment] = [prefix, kind, data, comment].map(String::from);
        let key = Self { prefix, kind, data, comment };
        (!line.starts_with('#') && is_kind(&key.kind) && key.bytes().is_some()).then_some(key)
    }

    fn bytes(&self) -> Option<Vec<u8>> {
        Base64::decode_vec(&self.data).ok().filter(|bytes| !bytes.is_empty())
    }

    /// The kind that the key itself names. A well-formed key is a row of fields, each after its
    /// length, and that is the first of them.
    pub(super) fn own_kind(&self) -> Option<String> {
        fn field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
            let (length, rest) = bytes.split_first_chunk()?;
            rest.split_at_checked(u32::from_be_bytes(*length) as usize)
        }
        let bytes = self.bytes()?;
        let (kind, mut rest) = field(&bytes)?;
        while !rest.is_empty() {
            rest = field(rest)?.1;
        }
        str::from_utf8(kind).ok().filter(|kind| is_kind(kind)).map(Into::into)
    }

    /// Fails if the line would call the key by another kind than its own, as sshd then ignores it.
    pub(in crate::modules) fn check_kind(&self) -> Result<()> {
        let kind = if self.kind.starts_with("rsa-sha2-") { "ssh-rsa" } else { &self.kind };
        match self.own_kind().filter(|own| own != kind) {
            Some(own) => Err(format!("The key is of the type {own}, and not {}", self.kind).into()),
            None => Ok(()),
        }
    }

    /// As in Salt, a space follows the key even if no comment does.
    pub(super) fn line(&self) -> String {
        format!("{} {} {} {}", self.prefix, self.kind, self.data, self.comment).trim_start().into()
    }

    /// Whether it makes one line that reads back as this key.
    pub(super) fn is_valid(&self) -> bool {
        let line = self.line();
        let is_same = |read: Self| read.prefix == self.prefix && read.data == self.data;
        !line.contains(['\n', '\r', '\0']) && Self::parse(&line).is_some_and(is_same)
    }

    /// The digest in Salt's form, which is pairs of hexadecimal digits with colons between.
    pub(super) fn fingerprint(&self, algorithm: Option<&str>) -> Result<String> {
        let algorithm = algorithm.unwrap_or("sha256").to_lowercase();
        let sum = digest(&algorithm, &self.bytes().unwrap_or_default())?;
        Ok(Vec::from_iter(sum.chunks(1).map(hex::encode)).join(":"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_may_quote_spaces_and_what_looks_like_a_kind() {
        let options = r#"command="ssh-agent \"a b\" x",no-pty"#;
        let key = Key::parse(&format!(" {options}\tssh-rsa  AAAA Ann's \"own\r")).unwrap();
        assert_eq!([&key.prefix, &key.data, &key.comment], [options, "AAAA", "Ann's \"own"]);
        assert_eq!(Key::parse("ssh-gate ssh-rsa AAAA").unwrap().prefix, "ssh-gate");
        for line in ["# ssh-rsa AAAA", "ssh-rsa", "ssh-rsa AAA!", "@revoked host ssh-rsa AAAA"] {
            assert_eq!(Key::parse(line), None, "{line}");
        }
    }
}
