//! The system's random generator, which can fail.

use std::io;

use skosh_core::key::SecretKey;

pub fn bytes<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

pub fn key() -> io::Result<SecretKey> {
    bytes().map(SecretKey::from_bytes)
}
