//! The key that signs a repository.

use std::path::{Path, PathBuf};

use base64ct::{Base64, Encoding};

use super::{Request, source::Source};
use crate::{
    job::plain_word,
    system::{
        Error, Result, files,
        files::{Attributes, Content, Scratch, hash},
    },
};

/// Where the repository's key belongs, if it has one.
pub(super) fn path(request: &Request<'_>, source: &Source) -> Result<Option<PathBuf>> {
    let given = request.given;
    let is_insecure = given.text("key_url").is_some_and(|url| url.trim().starts_with("http:"));
    if !["key_url", "key_text", "keyid"].iter().any(|name| given.flag(name)) {
        return Ok(None);
    } else if is_insecure && request.choice("allow_insecure_key") == Some(false) {
        return Err("A 'key_url' with http needs 'allow_insecure_key'".into());
    }
    let tag = hex::encode(&hash::sha256(source.uri.as_bytes())[..8]);
    let default = format!("/etc/apt/trusted.gpg.d/skosh-{tag}.gpg");
    files::absolute(source.option("signed-by").unwrap_or(&default)).map(Some)
}

/// Has gpg fetch the keys of `keyid`, since it checks that a server sends the keys that were asked for.
fn from_server(request: &Request<'_>) -> Result<Vec<u8>> {
    let server =
        request.given.text("keyserver").ok_or("both keyserver and keyid options required.")?;
    let ids = match request.given.get("keyid").as_int() {
        // YAML has read an id that starts with `0x` as a number.
        Some(number) => vec![format!("{number:08X}")],
        None => request.given.list("keyid"),
    };
    let ids = ids
        .iter()
        .map(|id| plain_word("key id", id))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let scratch = Scratch::new(None)?;
    let (home, server) = (files::shown(scratch.path()), format!("--keyserver={server}"));
    let gpg = |words: &[&str]| {
        request.job.tool(&[&["gpg", "--batch", "--homedir", &home], words, &ids].concat())
    };
    gpg(&[&server, "--recv-keys"])?;
    let keys = gpg(&["--armor", "--export"])?;
    if keys.is_empty() { Err("The key server has no such key".into()) } else { Ok(keys.into()) }
}

pub(super) fn fetch(request: &Request<'_>, path: &Path) -> Result<()> {
    let job = request.job;
    let mut key = match (request.given.text("key_url"), request.given.text("key_text")) {
        (Some(url), _) => {
            let missing = || Error::source_not_found(files::redacted(&url));
            Content::find(job, &url, &request.env)?.ok_or_else(missing)?.read(job)?
        }
        (_, Some(text)) => text.into(),
        _ => from_server(request)?,
    };
    // apt tells an armoured key from a binary one by the file's extension.
    if path.extension().is_none_or(|extension| extension != "asc") {
        key = str::from_utf8(&key).ok().and_then(unarmoured).unwrap_or(key);
    }
    let attributes = |mode| Attributes::default().with_mode(Some(mode));
    files::make_folders(files::parent(path), &attributes(0o755))?;
    Content::Bytes(key).save(job, path, None, &attributes(0o644))?;
    Ok(())
}

/// Decodes OpenPGP's ASCII armour, which is Base64 between marks, after headers and before a
/// checksum.
fn unarmoured(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for block in text.split("-----BEGIN PGP PUBLIC KEY BLOCK-----").skip(1) {
        let lines = block.lines().map(str::trim).filter(|line| !line.contains(':'));
        let digits: String = lines.take_while(|line| !line.starts_with(['=', '-'])).collect();
        bytes.extend(Base64::decode_vec(&digits).ok()?);
    }
    Some(bytes).filter(|bytes| !bytes.is_empty())
}
