//! Hashes, signatures and base64.

use base64ct::{Base64, Encoding};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Digest;

use super::Filter::{self, Bare, Plain};
use crate::jinja::{
    error::{Error, Result, fail},
    python::Value,
};

/// The namespace of the UUIDs that Salt makes.
const UUID_NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "md5" => Bare(|value| digest("md5", value.expect_bytes()?)),
        "sha1" => Bare(|value| digest("sha1", value.expect_bytes()?)),
        "sha256" => Bare(|value| digest("sha256", value.expect_bytes()?)),
        "sha512" => Bare(|value| digest("sha512", value.expect_bytes()?)),
        "hmac_compute" => Plain(|value, secret| {
            Ok(hex::encode(sign(value, &secret.one("shared_secret")?)?).into())
        }),
        "hmac" => Plain(|value, arguments| {
            let [secret, challenge] = arguments.bind(["shared_secret", "challenge_hmac"])?;
            let signature = Base64::encode_string(&sign(value, secret.value()?)?);
            Ok((signature.as_bytes() == challenge.value()?.expect_bytes()?).into())
        }),
        "uuid" => Bare(uuid),
        "base64_encode" => Bare(|value| Ok(Base64::encode_string(value.expect_bytes()?).into())),
        "base64_decode" => Bare(|value| {
            let bytes = decode_base64(value.expect_bytes()?)?;
            Ok(str::from_utf8(&bytes).map_or_else(|_| Value::bytes(&bytes), Value::from))
        }),
        _ => return None,
    })
}

pub(crate) fn hex_digest<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}

pub(crate) fn digest(kind: &str, bytes: &[u8]) -> Result<Value> {
    Ok(Value::from(match kind {
        "md5" => hex_digest::<md5::Md5>(bytes),
        "sha1" => hex_digest::<sha1::Sha1>(bytes),
        "sha224" => hex_digest::<sha2::Sha224>(bytes),
        "sha256" => hex_digest::<sha2::Sha256>(bytes),
        "sha384" => hex_digest::<sha2::Sha384>(bytes),
        "sha512" => hex_digest::<sha2::Sha512>(bytes),
        _ => return fail!("the hash '{kind}' is not supported"),
    }))
}

fn sign(message: &Value, secret: &Value) -> Result<Vec<u8>> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.expect_bytes()?).map_err(Error::new)?;
    Ok(mac.chain_update(message.expect_bytes()?).finalize().into_bytes().to_vec())
}

/// A UUID of version 5.
fn uuid(name: &Value) -> Result<Value> {
    let mut bytes =
        sha1::Sha1::digest([&UUID_NAMESPACE.to_be_bytes(), name.expect_bytes()?].concat());
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-").into())
}

/// Python passes over what is not base64, and stops at the first padding that completes a group.
fn decode_base64(text: &[u8]) -> Result<Vec<u8>> {
    let (mut digits, mut padding) = (String::new(), 0);
    for byte in text {
        match byte {
            b'=' if digits.len() % 4 >= 2 => padding += 1,
            b'+' | b'/' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
                digits.push(char::from(*byte));
                padding = 0;
            }
            _ => {}
        }
        if padding > 0 && digits.len() % 4 + padding == 4 {
            break;
        }
    }
    if (digits.len() + padding) % 4 != 0 {
        return fail!("Incorrect padding");
    }
    // Zeros in place of the padding let spare bits through, which the decoder would refuse.
    let mut bytes = Base64::decode_vec(&(digits + &"A".repeat(padding))).map_err(Error::new)?;
    bytes.truncate(bytes.len() - padding);
    Ok(bytes)
}
