//! The messages of a sign-in, and the decision of which master key to trust.

use skosh_core::key::Fingerprint;
use skosh_data::{
    map,
    value::{Map, Value},
};

use crate::{
    Error, Identity, Unaccepted,
    public_key::{ENCRYPTION, PublicKey, SIGNATURE},
    seal::{bytes_at, decode_clear},
};

pub(crate) const PROTOCOL_VERSION: i32 = 3;

/// Builds a sign-in. It carries no `token` for the master to decrypt, since the master's signature
/// over the nonce already proves that it holds its key.
pub(crate) fn request(identity: &Identity, autosign_grains: &Map, nonce: &str) -> Vec<u8> {
    let load = map! {
        "cmd" => "_auth",
        "id" => identity.id(),
        "pub" => identity.public().pem.trim_end(),
        "nonce" => nonce,
        "enc_algo" => ENCRYPTION,
        "sig_algo" => SIGNATURE,
        "autosign_grains" => autosign_grains.clone(),
    };
    map! { "enc" => "clear", "version" => PROTOCOL_VERSION, "load" => load }.encode()
}

/// Reads the unencrypted envelope of any answer. A master that declines says so in bare text, or in
/// a map where a signed load belongs.
pub(crate) fn open_answer(bytes: &[u8]) -> Result<Value, Error> {
    let answer = decode_clear(bytes).ok_or(Error::Malformed("answer"))?;
    match (&answer, answer.get("load").and_then(|load| load.get("ret"))) {
        (Value::Str(words), _) | (_, Some(Value::Str(words))) => Err(Error::declined(words)),
        (_, Some(_)) => Err(Error::declined("not ready")),
        (_, None) => Ok(answer),
    }
}

/// An acceptance whose signature has been checked.
pub(crate) struct Acceptance {
    pub(crate) publish_port: u16,
    /// Holds the encrypted keys `aes` and `session`.
    pub(crate) load: Value,
}

pub(crate) struct Trust {
    fingerprints: Vec<Fingerprint>,
    pub(crate) pin: Option<PublicKey>,
}

impl Trust {
    /// Fingerprints override a pin, which is how an operator admits a new key.
    pub(crate) fn new(fingerprints: Vec<Fingerprint>, pin: Option<PublicKey>) -> Self {
        let mut trust = Self { fingerprints, pin: None };
        trust.pin = pin.filter(|pin| trust.check(pin).is_ok());
        trust
    }

    fn check(&self, key: &PublicKey) -> Result<(), Error> {
        let found = key.fingerprints();
        if self.fingerprints.iter().any(|listed| found.contains(listed)) {
            Ok(())
        } else if !self.fingerprints.is_empty() {
            Err(Error::WrongFingerprint(found))
        } else if self.pin.as_ref().is_some_and(|pin| pin != key) {
            Err(Error::KeyChanged(found))
        } else {
            Ok(())
        }
    }

    /// Verifies the answer to [`request`], and pins the key of a master that accepts us. Salt shows
    /// its key only when it accepts, so until then its other verdicts cannot be verified.
    pub(crate) fn verify(&mut self, answer: &[u8], nonce: &str) -> Result<Acceptance, Error> {
        let malformed = || Error::Malformed("answer to a sign-in");
        let answer = open_answer(answer)?;
        let (signed, signature) =
            bytes_at(&answer, "load").zip(bytes_at(&answer, "sig")).ok_or_else(malformed)?;
        let load = decode_clear(signed).ok_or_else(malformed)?;
        let shown = load.get("pub_key").map(|pem| pem.as_str().and_then(PublicKey::parse));
        let shown = shown.map(|key| key.ok_or(Error::Malformed("public key"))).transpose()?;
        if let Some(key) = &shown {
            self.check(key)?;
        }
        let key = shown.as_ref().or(self.pin.as_ref());
        if key.is_some_and(|key| !key.has_signed(SIGNATURE, signed, signature)) {
            return Err(Error::BadSignature);
        }
        if bytes_at(&load, "nonce") != Some(nonce.as_bytes()) {
            return Err(Error::Malformed("nonce"));
        }
        if shown.is_none() {
            return Err(Error::NotAccepted(match load.get("ret") {
                Some(Value::Bool(true)) => Unaccepted::Pending,
                Some(Value::Bool(false)) => Unaccepted::Refused,
                Some(Value::Str(word)) if word == "full" => Unaccepted::Full,
                _ => return Err(malformed()),
            }));
        }
        // Salt passes the setting on as it was written, which may be in quotes.
        let publish_port = match load.get("publish_port") {
            Some(Value::Int(port)) => u16::try_from(*port).ok(),
            port => port.and_then(|port| port.as_str()?.parse().ok()),
        };
        let publish_port = publish_port.ok_or(Error::Malformed("publish port"))?;
        self.pin = shown;
        Ok(Acceptance { publish_port, load })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{IMPOSTOR, MASTER, seeded, signed_answer};

    fn acceptance(shown: &Identity, signer: &Identity) -> Vec<u8> {
        let pem = shown.public().pem.trim_end();
        signed_answer(signer, &map! { "pub_key" => pem, "publish_port" => "4505", "nonce" => "n" })
    }

    fn verdict(signer: &Identity, ret: impl Into<Value>) -> Vec<u8> {
        signed_answer(signer, &map! { "ret" => ret, "nonce" => "n" })
    }

    fn pinned() -> Trust {
        Trust::new(Vec::new(), Some(MASTER.public().clone()))
    }

    #[test]
    fn each_verdict_is_told_apart() {
        for (ret, expected) in [
            (Value::Bool(true), Unaccepted::Pending),
            (Value::Bool(false), Unaccepted::Refused),
            ("full".into(), Unaccepted::Full),
        ] {
            let verified = pinned().verify(&verdict(&MASTER, ret), "n");
            assert!(matches!(verified, Err(Error::NotAccepted(why)) if why == expected));
        }
    }

    #[test]
    fn a_master_that_declines_is_quoted() {
        for answer in ["bad algo".into(), map! { "load" => map! { "ret" => "bad algo" } }] {
            let verified = pinned().verify(&answer.encode(), "n");
            assert!(matches!(verified, Err(Error::Declined(words)) if words == "bad algo"));
        }
    }

    #[test]
    fn the_first_key_to_sign_an_acceptance_is_pinned_and_no_other_is_believed() {
        let mut trust = Trust::new(Vec::new(), None);
        let mut verify = |answer: Vec<u8>| trust.verify(&answer, "n").map(|ok| ok.publish_port);
        assert!(matches!(verify(acceptance(&IMPOSTOR, &MASTER)), Err(Error::BadSignature)));
        assert!(matches!(verify(acceptance(&MASTER, &MASTER)), Ok(4505)));
        assert!(matches!(verify(acceptance(&IMPOSTOR, &IMPOSTOR)), Err(Error::KeyChanged(_))));
        assert!(matches!(verify(verdict(&IMPOSTOR, false)), Err(Error::BadSignature)));
    }

    #[test]
    fn either_fingerprint_overrides_a_pin() {
        let new = IMPOSTOR.public().fingerprints();
        for listed in [new.since_3008, new.before_3008] {
            let mut trust = Trust::new(vec![listed], Some(MASTER.public().clone()));
            let old = trust.verify(&acceptance(&MASTER, &MASTER), "n");
            assert!(matches!(old, Err(Error::WrongFingerprint(_))) && trust.pin.is_none());
            assert!(trust.verify(&acceptance(&IMPOSTOR, &IMPOSTOR), "n").is_ok());
        }
    }

    #[test]
    fn an_answer_to_an_earlier_sign_in_is_refused() {
        let verified = pinned().verify(&acceptance(&MASTER, &MASTER), "later");
        assert!(matches!(verified, Err(Error::Malformed("nonce"))));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_altered_byte_changes_what_an_acceptance_says(position: prop::sample::Index, byte: u8) {
            static GOOD: std::sync::LazyLock<Vec<u8>> =
                std::sync::LazyLock::new(|| acceptance(&MASTER, &MASTER));
            let mut answer = GOOD.clone();
            answer[position.index(GOOD.len())] = byte;
            match pinned().verify(&answer, "n") {
                Ok(acceptance) => {
                    prop_assert_eq!(acceptance.load, pinned().verify(&GOOD, "n").unwrap().load);
                }
                Err(error) => prop_assert!(!matches!(error, Error::NotAccepted(_))),
            }
        }
    }
}
