//! Salt's symmetric envelope, and the clear maps that carry it.
//!
//! ```text
//! IV (16) | AES-192-CBC("pickle::" | nonce, in a reply | MessagePack) | HMAC-SHA256 of both (32)
//! ```

use aes::{
    Aes192,
    cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit, block_padding::Pkcs7},
};
use base64ct::{Base64, Encoding};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use skosh_core::value::Reader;
use skosh_data::value::Value;
use zeroize::Zeroizing;

use crate::Error;

const CIPHER_KEY_LEN: usize = 24;
const MAC_LEN: usize = 32;
const IV_LEN: usize = 16;
/// Salt puts this marker before the data, although no pickle is involved.
const PREFIX: &[u8] = b"pickle::";

/// The most values in an unencrypted map. It is read before any signature is checked, and a byte of
/// MessagePack can become dozens in memory.
const MAX_CLEAR_VALUES: usize = 64;

pub(crate) fn decode_clear(bytes: &[u8]) -> Option<Value> {
    let mut reader = Reader::new(bytes);
    let values = std::iter::from_fn(|| reader.token().ok()).take(MAX_CLEAR_VALUES + 1).count();
    (values <= MAX_CLEAR_VALUES).then(|| Value::decode(bytes).ok())?
}

pub(crate) fn bytes_at<'a>(map: &'a Value, key: &str) -> Option<&'a [u8]> {
    map.get(key)?.as_bytes()
}

fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::crypto)?;
    Ok(bytes)
}

/// Makes the nonce that ties an answer to its request.
pub(crate) fn new_nonce() -> Result<String, Error> {
    Ok(format!("{:032x}", u128::from_be_bytes(random()?)))
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unopened {
    /// The data was sealed with another key, or altered.
    WrongKey,
    /// The data was sealed with this key, but is not a value for this nonce.
    Malformed,
}

/// A cluster, session or pillar key.
#[derive(Clone)]
pub(crate) struct SealKey {
    cipher: Zeroizing<[u8; CIPHER_KEY_LEN]>,
    mac: Hmac<Sha256>,
    /// A hash that tells keys apart, and is safe to store.
    pub(crate) name: [u8; 16],
}

impl SealKey {
    /// Salt hands keys out as base64.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let mut buffer = Zeroizing::new([0; CIPHER_KEY_LEN + MAC_LEN]);
        let (cipher, mac) = Base64::decode(text, &mut *buffer).ok()?.split_first_chunk()?;
        (mac.len() == MAC_LEN).then_some(Self {
            cipher: Zeroizing::new(*cipher),
            mac: Hmac::new_from_slice(mac).ok()?,
            name: short_hash(text),
        })
    }

    /// `nonce` is empty for all but replies.
    pub(crate) fn seal(&self, nonce: &str, value: &Value) -> Result<Vec<u8>, Error> {
        let mut plain = [PREFIX, nonce.as_bytes()].concat();
        value.encode_into(&mut plain);
        let iv = random::<IV_LEN>()?;
        let cipher = cbc::Encryptor::<Aes192>::new((&*self.cipher).into(), &iv.into());
        let mut sealed = [&iv[..], &cipher.encrypt_padded_vec::<Pkcs7>(&plain)].concat();
        sealed.extend(self.mac.clone().chain_update(&sealed).finalize().into_bytes());
        Ok(sealed)
    }

    pub(crate) fn open(&self, nonce: &str, sealed: &[u8]) -> Result<Value, Unopened> {
        let (signed, tag) = sealed.split_last_chunk::<MAC_LEN>().ok_or(Unopened::WrongKey)?;
        self.mac.clone().chain_update(signed).verify_slice(tag).or(Err(Unopened::WrongKey))?;
        let (iv, body) = signed.split_first_chunk::<IV_LEN>().ok_or(Unopened::Malformed)?;
        let cipher = cbc::Decryptor::<Aes192>::new((&*self.cipher).into(), iv.into());
        let plain = cipher.decrypt_padded_vec::<Pkcs7>(body).or(Err(Unopened::Malformed))?;
        let packed = plain.strip_prefix(PREFIX).and_then(|p| p.strip_prefix(nonce.as_bytes()));
        packed.and_then(|packed| Value::decode(packed).ok()).ok_or(Unopened::Malformed)
    }
}

/// The first half of a SHA-256.
pub(crate) fn short_hash(bytes: &[u8]) -> [u8; 16] {
    let hash = Sha256::digest(bytes);
    std::array::from_fn(|index| hash[index])
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};
    use skosh_data::map;

    use super::*;
    use crate::testing::{seal_key, seeded};

    #[test]
    fn a_reply_sealed_by_salt_opens_for_its_nonce_and_key_alone() {
        let sealed = include_bytes!("../samples/reply.bin");
        let nonce = "0123456789abcdef".repeat(2);
        assert_eq!(seal_key(1).open(&nonce, sealed), Ok(map! { "ok" => true }));
        assert_eq!(seal_key(1).open(&"0".repeat(32), sealed), Err(Unopened::Malformed));
        assert_eq!(seal_key(2).open(&nonce, sealed), Err(Unopened::WrongKey));
    }

    #[test]
    fn a_key_of_another_length_is_refused() {
        for length in [0, 24, 55, 57] {
            assert!(SealKey::parse(Base64::encode_string(&vec![1; length]).as_bytes()).is_none());
        }
    }

    #[test]
    fn a_clear_map_has_a_limit_on_its_values() {
        let list = |items| Value::List(vec![Value::Nil; items]).encode();
        assert!(decode_clear(&list(MAX_CLEAR_VALUES - 1)).is_some());
        assert!(decode_clear(&list(MAX_CLEAR_VALUES)).is_none());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_sealed_value_opens_unless_it_is_altered_or_cut(
            bytes in vec(any::<u8>(), 0..100),
            place: prop::sample::Index,
            bit in 0..8_u8,
        ) {
            let (key, value) = (seal_key(1), Value::Bytes(bytes));
            let mut sealed = key.seal("", &value).unwrap();
            prop_assert_eq!(key.open("", &sealed), Ok(value));
            let place = place.index(sealed.len());
            prop_assert_eq!(key.open("", &sealed[..place]), Err(Unopened::WrongKey));
            sealed[place] ^= 1_u8 << bit;
            prop_assert_eq!(key.open("", &sealed), Err(Unopened::WrongKey));
        }

        #[test]
        fn junk_from_a_holder_of_the_key_is_malformed(mut junk in vec(any::<u8>(), 0..100)) {
            let key = seal_key(1);
            junk.extend(key.mac.clone().chain_update(&junk).finalize().into_bytes());
            prop_assert_eq!(key.open("", &junk), Err(Unopened::Malformed));
        }
    }
}
