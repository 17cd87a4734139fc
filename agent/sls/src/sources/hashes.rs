//! Handles `source_hash`: it reads lists of hashes, and verifies what the master itself downloads.

use sha2::Sha256;
use skosh_api::plan::LowState;
use skosh_data::{
    output::{is_truthy, python_str},
    value::Value,
};

use super::{Sources, each, env_of};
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
        let source = match low.full_name().as_str() {
            "file.cached" => low.name.clone(),
            _ => each(low.arguments.get("source")).first().map(python_str).unwrap_or_default(),
        };
        // Salt does not look at the hash of a file that comes from the master, or has no source.
        let is_unused = source.is_empty() || source.starts_with("salt://");
        if is_unused && low.full_name() == "file.managed" {
            return Ok(());
        }
        if let Some(listed) = self.listed_hash(low, &hash, &source)? {
            low.arguments.insert("source_hash", listed);
            low.arguments.remove("source_hash_name");
        }
        Ok(())
    }

    /// If `hash` is the URL or the path of a list of hashes, the one for `source`, as `TYPE=HEX`.
    fn listed_hash(
        &mut self,
        low: &LowState,
        hash: &str,
        source: &str,
    ) -> Result<Option<String>, Error> {
        if !hash.contains(['/', '\\']) {
            return Ok(None);
        }
        let env = env_of(low);
        let list = self
            .read(hash, &env, &None)?
            .ok_or_else(|| invalid!("Source hash file {hash} not found"))?;
        let chosen =
            low.arguments.get("source_hash_name").filter(|it| is_truthy(it)).map(python_str);
        // An archive's `name` is a folder, which no list describes.
        let file = Some(low.name.as_str()).filter(|_| low.state != "archive");
        let source = source.split(['?', '#']).next().unwrap_or(source);
        let paths: Vec<&str> = file.into_iter().chain([source]).collect();
        let picked = pick_hash(&list, chosen.as_deref(), &paths);
        picked.map(Some).ok_or_else(|| invalid!("Source hash file {hash} holds no hash"))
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

/// The hash on the first line that names `chosen`, or else one of `paths`. Where no line does, it is
/// the first hash, as in Salt: a wrong one can only make the check fail.
fn pick_hash(list: &str, chosen: Option<&str>, paths: &[&str]) -> Option<String> {
    let lines = list.lines().map(str::trim);
    let hashes: Vec<_> = lines.filter_map(|line| Some((line, hash_in(line)?))).collect();
    let find = |fits: &dyn Fn(&str) -> bool| hashes.iter().find(|(line, _)| fits(line));
    let by_path = |path: &str| {
        let name = tree::base_name(path);
        find(&|line| starts_with_word(line, path) || ends_with_name(line, name, "\\/*"))
    };
    // BSD's tools write `SHA256 (name) = HASH`.
    let in_brackets = |path: &str| {
        let name = tree::base_name(path);
        find(&|line| line.rsplit_once(')').is_some_and(|(it, _)| ends_with_name(it, name, "(/")))
    };
    let by_choice =
        |name| find(&|line| starts_with_word(line, name) || ends_with_name(line, name, "*"));
    let names = || chosen.iter().chain(paths).copied();
    chosen
        .and_then(by_choice)
        .or_else(|| paths.iter().chain(&chosen).copied().find_map(by_path))
        .or_else(|| names().find_map(in_brackets))
        .or(hashes.first())
        .map(|(_, hash)| hash.clone())
}

/// The first hash on a line, as `TYPE=HEX`.
fn hash_in(line: &str) -> Option<String> {
    line.split(|letter: char| !letter.is_ascii_alphanumeric()).find_map(|word| {
        let (_, kind) = HASH_TYPES.iter().find(|(length, _)| *length == word.len())?;
        let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hex.then(|| format!("{kind}={}", word.to_lowercase()))
    })
}

fn starts_with_word(line: &str, word: &str) -> bool {
    line.strip_prefix(word).is_some_and(|rest| rest.starts_with(char::is_whitespace))
}

/// Whether the line ends with `name`, after white space or one of `separators`.
fn ends_with_name(line: &str, name: &str, separators: &str) -> bool {
    let separates = |letter: char| letter.is_whitespace() || separators.contains(letter);
    line.strip_suffix(name).is_some_and(|before| before.ends_with(separates))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chosen_name_comes_first_then_the_paths_and_then_any_hash() {
        let hash = |digit: &str| digit.repeat(32);
        let lines = [
            format!("# sums\n{}  my app.zip.sig", hash("0")),
            format!("{} *dist/my app.zip", hash("1")),
            format!("old.zip\t{}", hash("2")),
            format!("MD5 (bsd.zip) = {}", hash("A")),
        ];
        let cases = [
            (None, "salt://my app.zip", "1"),
            (Some("old.zip"), "salt://my app.zip", "2"),
            (Some("absent"), "salt://my app.zip", "1"),
            (None, "salt://bsd.zip", "a"),
            (None, "salt://absent", "0"),
        ];
        for (chosen, path, digit) in cases {
            let picked = pick_hash(&lines.join("\r\n"), chosen, &[path]);
            assert_eq!(picked, Some(format!("md5={}", hash(digit))), "{chosen:?} {path}");
        }
        assert_eq!(pick_hash("no hashes", None, &["a"]), None);
    }
}
