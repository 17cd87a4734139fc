//! Handles `source_hash`: it reads lists of hashes, and verifies what the master itself downloads.

use sha2::Sha256;
use skosh_api::plan::LowState;
use skosh_data::{output::python_str, value::Value};

use super::{Sources, each, env_of, is_web};
use crate::{
    error::{Error, invalid},
    jinja, tree,
};

/// Hash types by the length of their hexadecimal form.
const HASH_TYPES: [(usize, &str); 6] =
    [(32, "md5"), (40, "sha1"), (56, "sha224"), (64, "sha256"), (96, "sha384"), (128, "sha512")];

impl Sources<'_> {
    pub(super) fn source_hash(&mut self, low: &mut LowState) -> Result<(), Error> {
        let Some(Value::Str(hash)) = low.arguments.get("source_hash").cloned() else {
            return Ok(());
        };
        let source = each(low.arguments.get("source")).first().map(python_str).unwrap_or_default();
        if let Some(listed) = self.listed_hash(low, &hash, &source)? {
            low.arguments.insert("source_hash", listed);
            low.arguments.remove("source_hash_name");
        }
        Ok(())
    }

    /// If `hash` is the URL of a list of hashes, the one for `source`, as `TYPE=HEX`.
    fn listed_hash(
        &mut self,
        low: &LowState,
        hash: &str,
        source: &str,
    ) -> Result<Option<String>, Error> {
        if !hash.starts_with("salt://") && !is_web(hash) {
            return Ok(None);
        }
        let env = env_of(low);
        let list = self
            .read(hash, &env, &None)?
            .ok_or_else(|| invalid!("Source hash file {hash} not found"))?;
        let names = match low.arguments.get("source_hash_name").and_then(Value::as_str) {
            Some(name) => vec![name],
            None => vec![
                tree::base_name(&low.name),
                tree::base_name(source.split('?').next().unwrap_or(source)),
            ],
        };
        pick_hash(&list, &names).map(Some).ok_or_else(|| {
            invalid!("Source hash file {hash} has no hash for {}", names.join(" or "))
        })
    }

    /// The minion sees only what a template rendered to, so its `source_hash` is checked here.
    pub(super) fn verify_template(
        &mut self,
        low: &mut LowState,
        url: &str,
        hash: Option<&Value>,
    ) -> Result<(), Error> {
        let listed = low.arguments.remove("source_hash");
        let Some(hash) = hash.or(listed.as_ref()).map(python_str) else {
            let skips =
                low.arguments.get("skip_verify") == Some(&Value::Bool(true)) || low.state == "cmd";
            return if skips {
                Ok(())
            } else {
                Err(invalid!(
                    "Unable to verify upstream hash of source file {url}, please set source_hash or set skip_verify to True"
                ))
            };
        };
        let wanted = self.listed_hash(low, &hash, url)?.unwrap_or(hash).to_lowercase();
        let wanted = wanted.rsplit('=').next().unwrap_or_default();
        let bytes = self.download(url)?;
        let actual = match wanted.len() {
            32 => jinja::hex_digest::<md5::Md5>(&bytes),
            40 => jinja::hex_digest::<sha1::Sha1>(&bytes),
            56 => jinja::hex_digest::<sha2::Sha224>(&bytes),
            96 => jinja::hex_digest::<sha2::Sha384>(&bytes),
            128 => jinja::hex_digest::<sha2::Sha512>(&bytes),
            _ => jinja::hex_digest::<Sha256>(&bytes),
        };
        if actual == wanted {
            Ok(())
        } else {
            Err(invalid!(
                "Specified checksum for {url} ({wanted}) does not match actual checksum ({actual})"
            ))
        }
    }
}

/// The hash on the line that names one of the files, or else the only hash there is.
fn pick_hash(list: &str, names: &[&str]) -> Option<String> {
    let words = |line| str::split(line, |c: char| c.is_whitespace() || "=()*".contains(c));
    let typed = |word: &str| {
        let (_, kind) = HASH_TYPES.iter().find(|(len, _)| *len == word.len())?;
        word.bytes()
            .all(|byte| byte.is_ascii_hexdigit())
            .then(|| format!("{kind}={}", word.to_lowercase()))
    };
    let hashes: Vec<_> =
        list.lines().filter_map(|line| Some((line, words(line).find_map(typed)?))).collect();
    let naming = |name: &&str| {
        hashes.iter().find(|(line, _)| {
            words(line).any(|word| word == *name || tree::base_name(word) == *name)
        })
    };
    names
        .iter()
        .find_map(naming)
        .or(hashes.first().filter(|_| hashes.len() == 1))
        .map(|(_, hash)| hash.clone())
}
