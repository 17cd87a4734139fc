//! The key that signs a repository.

use std::path::{Path, PathBuf};

use base64ct::{Base64, Encoding};

use super::source::Source;
use crate::{
    apply::State,
    system::{
        Result, files,
        files::{Attributes, Content, hash},
    },
};

/// Where the state's key belongs, if it has one.
pub(super) fn path(state: &State<'_>, source: &Source) -> Result<Option<PathBuf>> {
    if !state.has("key_url") && !state.has("key_text") {
        return Ok(None);
    }
    let tag = hex::encode(&hash::sha256(source.uri.as_bytes())[..8]);
    let default = format!("/etc/apt/trusted.gpg.d/skosh-{tag}.gpg");
    files::absolute(source.option("signed-by").unwrap_or(&default)).map(Some)
}

pub(super) fn fetch(state: &State<'_>, path: &Path) -> Result<()> {
    let mut key = match state.text("key_url") {
        Some(url) => state.content(&url)?.read(state.job)?,
        None => state.required("key_text")?.into(),
    };
    // apt tells an armoured key from a binary one by the file's extension.
    if path.extension().is_none_or(|extension| extension != "asc") {
        key = str::from_utf8(&key).ok().and_then(unarmoured).unwrap_or(key);
    }
    let attributes = |mode| Attributes::default().with_mode(Some(mode));
    files::make_folders(files::parent(path), &attributes(0o755))?;
    Content::Bytes(key).save(state.job, path, None, &attributes(0o644))?;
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
