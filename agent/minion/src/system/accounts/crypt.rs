//! The password hashes that begin with `$5$` and `$6$`, as Ulrich Drepper specified them.

use crate::system::{Error, Result, files::hash::digest};

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const SALT_LENGTH: usize = 16;
const ROUNDS: usize = 5000;
/// The work grows with the square of a password's length. This is libxcrypt's bound too.
const MAX_PASSWORD: usize = 511;

fn letter(bits: usize) -> char {
    ALPHABET[bits % ALPHABET.len()].into()
}

/// Hashes a password with the algorithm and the salt of `old`, if it has any that can be used.
#[cfg(feature = "state")]
pub(crate) fn hash_like(password: &str, old: &str) -> Result<String> {
    match Vec::from_iter(old.split('$'))[..] {
        [_, "5", salt, _] => hash(password, Some(salt), "sha256"),
        [_, "6", salt, _] => hash(password, Some(salt), "sha512"),
        _ => hash(password, None, "sha512"),
    }
}

pub(crate) fn hash(password: &str, salt: Option<&str>, algorithm: &str) -> Result<String> {
    let refuse = |what: &str| Error::unsupported(format!("{what} is not supported by Skosh"));
    let mark = match algorithm {
        "sha256" => 5,
        "sha512" => 6,
        other => return Err(refuse(&format!("The algorithm '{other}'"))),
    };
    let mut random = [0; SALT_LENGTH];
    getrandom::fill(&mut random).map_err(|error| format!("No random numbers: {error}"))?;
    let salt: String = match salt {
        Some(salt) => salt.chars().take(SALT_LENGTH).collect(),
        None => random.into_iter().map(|byte| letter(byte.into())).collect(),
    };
    if salt.starts_with("rounds=")
        || salt.contains(|it: char| !it.is_ascii_graphic() || "$:".contains(it))
    {
        return Err(refuse("A salt with rounds, a space, a colon or a dollar sign"));
    } else if password.len() > MAX_PASSWORD {
        return Err(format!("The password is longer than {MAX_PASSWORD} bytes").into());
    }
    let sum = stretch(algorithm, password.as_bytes(), salt.as_bytes())?;
    Ok(format!("${mark}${salt}${}", encode(&sum)))
}

fn stretch(algorithm: &str, password: &[u8], salt: &[u8]) -> Result<Vec<u8>> {
    let sum = |parts: &[&[u8]]| digest(algorithm, &parts.concat());
    let repeated =
        |bytes: &[u8], length| Vec::from_iter(bytes.iter().copied().cycle().take(length));
    let alternate = sum(&[password, salt, password])?;
    let mut start = [password, salt, &repeated(&alternate, password.len())].concat();
    for bit in 0..usize::BITS - password.len().leading_zeros() {
        start.extend_from_slice(if password.len() >> bit & 1 == 1 { &alternate } else { password });
    }
    let mut state = sum(&[&start])?;
    let salt = repeated(&sum(&[&salt.repeat(16 + usize::from(state[0]))])?, salt.len());
    let password = repeated(&sum(&[&password.repeat(password.len())])?, password.len());
    for round in 0..ROUNDS {
        let (first, last) = if round % 2 == 1 { (&password, &state) } else { (&state, &password) };
        let salt: &[u8] = if round % 3 == 0 { &[] } else { &salt };
        state = sum(&[first, salt, if round % 7 == 0 { &[] } else { &password }, last])?;
    }
    Ok(state)
}

/// Each four letters stand for one byte from each third of the sum, in an order that rotates.
fn encode(sum: &[u8]) -> String {
    let (third, mut text) = (sum.len() / 3, String::new());
    let mut push = |bits: usize, count| text.extend((0..count).map(|at| letter(bits >> (6 * at))));
    for index in 0..third {
        // The two algorithms rotate in opposite directions.
        let turn = if sum.len() == 64 { index } else { 2 * index };
        let byte = |place: usize| usize::from(sum[index + third * ((turn + place) % 3)]);
        push(byte(0) << 16 | byte(1) << 8 | byte(2), 4);
    }
    let rest = &sum[3 * third..];
    push(rest.iter().rev().fold(0, |bits, byte| bits << 8 | usize::from(*byte)), rest.len() + 1);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashes_are_those_of_the_c_library() {
        let of = |algorithm| hash("Hello world!", Some("saltstring"), algorithm).unwrap();
        assert_eq!(of("sha256"), "$5$saltstring$5B8vYYiY.CVt1RlTTf8KbXBH3hsxY/GNooZaBBGWEc5");
        assert_eq!(
            of("sha512"),
            "$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1"
        );
    }

    #[test]
    fn a_salt_cannot_break_the_line_and_a_password_is_bounded() {
        for salt in ["a:b", "a$b", "a\nb", "rounds=9$a"] {
            assert!(hash("a", Some(salt), "sha512").unwrap_err().is_unsupported(), "{salt}");
        }
        assert_ne!(hash("a", None, "sha512").unwrap(), hash("a", None, "sha512").unwrap());
        assert!(hash(&"a".repeat(MAX_PASSWORD), None, "sha256").is_ok());
        assert!(hash(&"a".repeat(MAX_PASSWORD + 1), None, "sha256").is_err());
    }
}
