//! The parsers of decrypted input, exposed to the fuzzer because a handshake would slow it a
//! thousandfold.

use super::{
    Hello,
    greeting::{self, MAX_ITEM, Welcome},
    message::{MAX_HEAD, Message},
};

/// Reads `bytes` as a message and as each greeting, and says whether they were any of those.
///
/// # Panics
/// If what was read does not fit its room when written, or then reads differently.
pub fn round_trip(bytes: &[u8]) -> bool {
    let mut buffer = [0; MAX_ITEM];
    let message = Message::decode(bytes).ok().flatten().inspect(|(message, tail)| {
        let mut head = [0; MAX_HEAD];
        let written = postcard::to_slice(message, &mut head).ok().map(|head| &*head);
        assert!(written.is_some_and(|head| head.len() + tail.len() <= bytes.len()));
        assert_eq!(written.map(Message::decode), Some(Ok(Some((*message, &[][..])))));
    });
    let hello = Hello::decode(bytes).inspect(|hello| {
        assert_eq!(greeting::encode(hello, &mut buffer).and_then(Hello::decode), Some(*hello));
    });
    let welcome = Welcome::decode(bytes).inspect(|it| {
        assert_eq!(greeting::encode(it, &mut buffer).and_then(Welcome::decode), Some(*it));
    });
    if let (Some(hello), prefix @ Some(_)) = (hello, greeting::decode_prefix(bytes)) {
        let mut buffer = [0; _];
        let written = greeting::encode_hello(&hello, prefix, &mut buffer);
        assert_eq!(written.and_then(greeting::decode_prefix), prefix);
    }
    message.is_some() || hello.is_some() || welcome.is_some()
}
