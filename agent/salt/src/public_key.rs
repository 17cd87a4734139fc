//! RSA public keys: a master's signatures, and the fingerprints that `salt-key` prints.

use std::fmt;

use rsa::pkcs8::{DecodePublicKey, EncodePublicKey, LineEnding};
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256};
use skosh_core::key::Fingerprint;

use crate::Error;

/// The algorithms that we ask a master to use. Salt's default is SHA-1, which masters in FIPS mode
/// refuse.
pub(crate) const ENCRYPTION: &str = "OAEP-SHA224";
pub(crate) const SIGNATURE: &str = "PKCS1v15-SHA224";
/// A master signs publishes by its own setting, and this is the default.
pub(crate) const DEFAULT_SIGNATURE: &str = "PKCS1v15-SHA1";

/// The two fingerprints of one key. Salt 3008 changed what `salt-key` hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprints {
    /// The SHA-256 of the whole PEM text.
    pub since_3008: Fingerprint,
    /// The SHA-256 of its base64 lines. Salt's own `master_finger` takes this one in every version.
    pub before_3008: Fingerprint,
}

impl Fingerprints {
    fn of(pem: &str) -> Self {
        let hash = |text: &str| Fingerprint(Sha256::digest(text).into());
        let body: String = pem.split_inclusive('\n').filter(|l| !l.starts_with("-----")).collect();
        Self { since_3008: hash(pem), before_3008: hash(&body) }
    }

    pub fn contains(&self, fingerprint: &Fingerprint) -> bool {
        [self.since_3008, self.before_3008].contains(fingerprint)
    }
}

impl fmt::Display for Fingerprints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (before Salt 3008: {})", self.since_3008, self.before_3008)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct PublicKey {
    rsa: rsa::PublicKey,
    /// The key as Salt writes it to a file: lines of 64 characters, each ended by a line feed.
    pub(crate) pem: String,
}

impl PublicKey {
    pub(crate) fn new(rsa: rsa::PublicKey) -> Result<Self, Error> {
        Ok(Self { pem: rsa.to_public_key_pem(LineEnding::LF).map_err(Error::crypto)?, rsa })
    }

    pub(crate) fn parse(pem: &str) -> Option<Self> {
        Self::new(rsa::PublicKey::from_public_key_pem(pem.trim()).ok()?).ok()
    }

    /// The fingerprints of a master's key, which Salt keeps as it wrote it.
    pub(crate) fn fingerprints(&self) -> Fingerprints {
        Fingerprints::of(&self.pem)
    }

    /// The fingerprints of a minion's key, which Salt keeps without its last line feed.
    pub(crate) fn minion_fingerprints(&self) -> Fingerprints {
        Fingerprints::of(self.pem.trim_end())
    }

    pub(crate) fn has_signed(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> bool {
        match algorithm {
            SIGNATURE => self.rsa.pkcs1v15_verify::<Sha224>(message, signature).is_ok(),
            DEFAULT_SIGNATURE => self.rsa.pkcs1v15_verify::<Sha1>(message, signature).is_ok(),
            _ => false,
        }
    }
}
