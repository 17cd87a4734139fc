//! Salt's `gpg` renderer, which replaces each PGP message in a value with its plain text.

use skosh_data::value::Value;

use crate::{Keyring, error::Error};

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";

/// Decrypts the texts in `value`, but not its keys. Without a keyring any message is an error.
pub(crate) fn decrypt(value: &mut Value, keyring: Option<&dyn Keyring>) -> Result<(), Error> {
    match value {
        Value::List(items) => items.iter_mut().try_for_each(|item| decrypt(item, keyring)),
        Value::Map(map) => map.0.iter_mut().try_for_each(|(_, item)| decrypt(item, keyring)),
        Value::Str(text) if text.contains(BEGIN) => {
            *value = decrypt_text(text, keyring.ok_or(Error::SecretOutsidePillar)?)?;
            Ok(())
        }
        _ => Ok(()),
    }
}

/// The result is bytes if it is not UTF-8.
fn decrypt_text(mut text: &str, keyring: &dyn Keyring) -> Result<Value, Error> {
    let mut plain = Vec::new();
    while let Some(start) = text.find(BEGIN) {
        let (before, rest) = text.split_at(start);
        let (message, after) = rest.split_at(rest.find(END).ok_or(Error::SecretCut)? + END.len());
        plain.extend_from_slice(before.as_bytes());
        // A message that was put on one line has `\n` written out.
        plain.extend(keyring.decrypt(&message.replace("\\n", "\n")).map_err(Error::Callback)?);
        text = after;
    }
    plain.extend_from_slice(text.as_bytes());
    while plain.pop_if(|last| *last == b'\n').is_some() {}
    Ok(String::from_utf8(plain).map_or_else(|error| Value::Bytes(error.into_bytes()), Value::Str))
}
