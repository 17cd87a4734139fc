//! An id and its RSA key, which is derived so that two bridges with one secret present the same.
//!
//! Derivation, version 1. For each prime, HKDF-SHA256 gives 128 bytes from the secret, with
//! [`DERIVATION`] as its salt and `'p' or 'q' | device key (32) | id` as its info. They are a
//! big-endian number whose top two bits and lowest bit are then set. The prime is the first from
//! there upward that is not 1 modulo 65537, the public exponent.
//!
//! Stored form:
//!
//! ```text
//! version = 1 | p (128, big-endian) | q (128) | first 16 of SHA-256(all before | id)
//! ```

use std::{num::NonZeroU32, sync::Arc};

use crypto_bigint::{BoxedUint, Limb, NonZero};
use crypto_primes::{Flavor, hazmat::SmallFactorsSieve, is_prime};
use hkdf::Hkdf;
use rsa::traits::{PrivateKeyParts, PublicKeyParts};
use sha2::{Sha224, Sha256};
use zeroize::Zeroizing;

use crate::{
    Error, Fingerprints,
    public_key::PublicKey,
    seal::{SealKey, short_hash},
};

const DERIVATION: &[u8] = b"skosh salt identity v1";
const STORED_VERSION: u8 = 1;
const PRIME_LEN: usize = 128;
const PRIME_BITS: NonZeroU32 = NonZeroU32::new(PRIME_LEN as u32 * 8).unwrap();
const EXPONENT: u32 = 65537;

/// An id with its RSA key. It is cheap to clone, and may cross threads.
#[derive(Clone)]
pub struct Identity(Arc<Parts>);

struct Parts {
    id: String,
    private: rsa::PrivateKey,
    public: PublicKey,
    token: Vec<u8>,
}

impl Identity {
    /// Searches for primes, so it blocks: for tens of milliseconds, and at times several hundred.
    /// Whoever has `secret` can derive every identity.
    pub fn derive(secret: &[u8; 32], id: &str, device_key: &[u8; 32]) -> Result<Self, Error> {
        let hkdf = Hkdf::<Sha256>::new(Some(DERIVATION), secret);
        let prime = |name: &[u8]| {
            let mut start = Zeroizing::new([0; PRIME_LEN]);
            let info = [name, device_key, id.as_bytes()];
            hkdf.expand_multi_info(&info, &mut *start).map_err(Error::crypto)?;
            start[0] |= 0xc0;
            start[PRIME_LEN - 1] |= 1;
            first_suitable_prime(number(&*start))
        };
        Self::from_primes(id, prime(b"p")?, prime(b"q")?)
    }

    /// The private key, in 273 bytes.
    pub fn to_stored(&self) -> Zeroizing<Vec<u8>> {
        let mut stored = Zeroizing::new(Vec::with_capacity(1 + 2 * PRIME_LEN + 16));
        stored.push(STORED_VERSION);
        for prime in self.0.private.primes() {
            let bytes = Zeroizing::new(prime.to_be_bytes());
            stored.extend_from_slice(&bytes[bytes.len() - PRIME_LEN..]);
        }
        let check = stored_check(&stored, self.id());
        stored.extend(check);
        stored
    }

    /// Blocks for a few milliseconds. Another id's bytes are refused.
    pub fn from_stored(id: &str, stored: &[u8]) -> Result<Self, Error> {
        match stored.split_last_chunk() {
            Some((body @ [STORED_VERSION, primes @ ..], check))
                if primes.len() == 2 * PRIME_LEN && *check == stored_check(body, id) =>
            {
                let (p, q) = primes.split_at(PRIME_LEN);
                Self::from_primes(id, number(p), number(q))
            }
            _ => Err(Error::Damaged("Salt key")),
        }
    }

    fn from_primes(id: &str, p: BoxedUint, q: BoxedUint) -> Result<Self, Error> {
        let private = rsa::PrivateKey::from_p_q(p, q, EXPONENT.into()).map_err(Error::crypto)?;
        let public = PublicKey::new(private.to_public_key())?;
        let token = make_token(&private)?;
        Ok(Self(Arc::new(Parts { id: id.to_owned(), private, public, token })))
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// What `salt-key -f` prints for this id.
    pub fn fingerprints(&self) -> Fingerprints {
        self.0.public.minion_fingerprints()
    }

    pub(crate) fn public(&self) -> &PublicKey {
        &self.0.public
    }

    /// The token that proves, in each request, that we hold this key.
    pub(crate) fn token(&self) -> &[u8] {
        &self.0.token
    }

    /// Opens a key that the master encrypted to us, on the blocking pool.
    pub(crate) async fn unwrap_key(&self, wrapped: Option<&[u8]>) -> Result<SealKey, Error> {
        let (parts, wrapped) = (self.0.clone(), wrapped.unwrap_or_default().to_vec());
        let unwrap = move || {
            SealKey::parse(&Zeroizing::new(parts.private.oaep_decrypt::<Sha224>(&wrapped).ok()?))
        };
        smol::unblock(unwrap).await.ok_or(Error::Malformed("encrypted key"))
    }

    #[cfg(test)]
    pub(crate) fn private(&self) -> &rsa::PrivateKey {
        &self.0.private
    }
}

fn number(bytes: &[u8]) -> BoxedUint {
    BoxedUint::from_be_slice_truncated(bytes, bytes.len() as u32 * 8)
}

fn stored_check(body: &[u8], id: &str) -> [u8; 16] {
    short_hash(&Zeroizing::new([body, id.as_bytes()].concat()))
}

/// The sieve only skips composites, so the result does not depend on the library's version.
fn first_suitable_prime(start: BoxedUint) -> Result<BoxedUint, Error> {
    const MODULUS: NonZero<Limb> = NonZero::<Limb>::new_unwrap(Limb::from_u32(EXPONENT));
    SmallFactorsSieve::new(start, PRIME_BITS, false)
        .map_err(Error::crypto)?
        .find(|number| number.rem_limb(MODULUS) != Limb::ONE && is_prime(Flavor::Any, number))
        .ok_or_else(|| Error::crypto("no prime follows the starting point"))
}

/// The word `salt`, signed as ANSI X9.31 has it but with no hash: the block `6B BB.. BA | word | CC`
/// goes through the private operation, and the smaller of the result and its negative is sent.
fn make_token(key: &rsa::PrivateKey) -> Result<Vec<u8>, Error> {
    const TAIL: &[u8] = b"\xbasalt\xcc";
    let block = [&[0x6b], &vec![0xbb; key.size() - 1 - TAIL.len()][..], TAIL].concat();
    let blinding = Some(&mut getrandom::SysRng);
    let signature = rsa::hazmat::rsa_decrypt_and_check(key, blinding, &number(&block));
    let signature = signature.map_err(Error::crypto)?;
    Ok(key.n().wrapping_sub(&signature).min(signature).to_be_bytes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made from the description above by a separate program, in Python.
    const SAMPLE: &[u8] = include_bytes!("../samples/identity-v1.bin");

    fn derive(secret: u8, id: &str, device_key: u8) -> Identity {
        Identity::derive(&[secret; 32], id, &[device_key; 32]).unwrap()
    }

    #[test]
    fn derivation_gives_the_golden_key() {
        assert_eq!(*derive(1, "till-1", 2).to_stored(), SAMPLE);
    }

    #[test]
    fn secret_id_and_device_key_each_change_both_primes() {
        for other in [derive(3, "till-1", 2), derive(1, "till-2", 2), derive(1, "till-1", 3)] {
            let primes = &other.to_stored()[1..];
            assert!(
                primes.chunks(PRIME_LEN).zip(SAMPLE[1..].chunks(PRIME_LEN)).all(|(a, b)| a != b)
            );
        }
    }

    #[test]
    fn a_prime_that_would_share_a_factor_with_the_exponent_is_passed_over() {
        let start = |n: u32| number(&[&[0; PRIME_LEN - 4][..], &n.to_be_bytes()].concat());
        // 917,519 is the prime 14 * 65537 + 1.
        assert!(is_prime(Flavor::Any, &start(917_519)));
        assert_eq!(first_suitable_prime(start(917_519)).unwrap(), start(917_549));
        assert_eq!(first_suitable_prime(start(917_549)).unwrap(), start(917_549));
    }

    #[test]
    fn the_stored_sample_gives_the_token_and_fingerprints_that_salt_computes() {
        let identity = Identity::from_stored("till-1", SAMPLE).unwrap();
        assert_eq!(identity.token(), include_bytes!("../samples/token.bin"));
        let Fingerprints { since_3008, before_3008 } = identity.fingerprints();
        assert_eq!(since_3008.0[..6], [0xb8, 0x41, 0x10, 0xc4, 0x8c, 0xdc]);
        assert_eq!(before_3008.0[..6], [0x5b, 0x7c, 0xc6, 0x74, 0x8d, 0xdc]);
    }

    #[test]
    fn a_stored_key_that_is_cut_altered_or_another_ids_is_refused() {
        let is_refused =
            |id, bytes: &[u8]| matches!(Identity::from_stored(id, bytes), Err(Error::Damaged(_)));
        assert!(is_refused("till-2", SAMPLE));
        for place in 0..SAMPLE.len() {
            let mut altered = SAMPLE.to_vec();
            altered[place] ^= 2;
            assert!(is_refused("till-1", &altered) && is_refused("till-1", &SAMPLE[..place]));
        }
    }
}
