//! A `known_hosts` file. It is read and hashed here, so only asking a host takes one of OpenSSH's
//! tools.

use std::path::Path;

use base64ct::{Base64, Encoding};
use skosh_data::{glob, map, value::Value};
use skosh_os::machine::Account;

use super::{
    key::{Key, full_kind},
    key_file::KeyFile,
};
use crate::{
    job::{JobContext, plain_word},
    system::{Result, files::hash::digest},
};

const HASHED: &str = "|1|";

/// The arguments that the states and the functions share.
#[derive(Default)]
pub(in crate::modules) struct Host {
    pub name: String,
    pub user: Option<String>,
    pub config: Option<String>,
    /// This is `None` for the default port.
    pub port: Option<String>,
    pub key: Option<String>,
    pub fingerprint: Option<String>,
    pub kind: Option<String>,
    pub algorithm: Option<String>,
    pub timeout: Option<String>,
    pub hashes: bool,
}

/// A host's name as OpenSSH hashes it, which is by HMAC-SHA1.
fn hashed(name: &str, salt: &[u8]) -> Result<String> {
    let padded = |pad: u8| Vec::from_iter((0..64).map(|at| salt.get(at).unwrap_or(&0) ^ pad));
    let inner = digest("sha1", &[&padded(0x36), name.as_bytes()].concat())?;
    let sum = digest("sha1", &[padded(0x5c), inner].concat())?;
    Ok(format!("{HASHED}{}|{}", Base64::encode_string(salt), Base64::encode_string(&sum)))
}

fn newly_hashed(name: &str) -> Result<String> {
    let mut salt = [0; 20];
    getrandom::fill(&mut salt).map_err(|error| format!("No random numbers: {error}"))?;
    hashed(&name.to_lowercase(), &salt)
}

/// Whether the hosts of a line, which are one hash or a list of patterns, take in this name.
fn includes(hosts: &str, name: &str) -> bool {
    if let Some((salt, _)) = hosts.strip_prefix(HASHED).and_then(|rest| rest.split_once('|')) {
        let salt = Base64::decode_vec(salt).unwrap_or_default();
        return hashed(name, &salt).is_ok_and(|hash| hash == hosts);
    }
    // A bracket is itself here, as in `[host]:2222`.
    let patterns = hosts.to_lowercase().replace('[', "[[]");
    let is_excluded =
        |pattern: &str| pattern.strip_prefix('!').is_some_and(|it| glob::matches(it, name));
    patterns.split(',').any(|it| glob::matches(it, name)) && !patterns.split(',').any(is_excluded)
}

/// Gives each name in the file a hashed line of its own, as `ssh-keygen -H` does.
pub(super) fn hash_all(file: &mut KeyFile) -> Result<()> {
    for line in std::mem::take(&mut file.lines) {
        let can_be_hashed =
            |key: &Key| !key.prefix.is_empty() && !key.prefix.contains(['|', '*', '?', '!']);
        let Some(key) = Key::parse(&line).filter(can_be_hashed) else {
            file.lines.push(line);
            continue;
        };
        for name in key.prefix.split(',') {
            file.lines
                .push(Key { prefix: newly_hashed(name)?, ..key.clone() }.line().trim_end().into());
        }
    }
    Ok(())
}

impl Host {
    pub(in crate::modules) fn read(
        name: &str,
        given: &dyn Fn(&str) -> Option<String>,
        hashes: bool,
    ) -> Result<Self> {
        if plain_word("host name", name)?
            .contains(|it: char| it.is_whitespace() || "\"#@|".contains(it))
        {
            return Err(format!("'{name}' is not a valid host name").into());
        }
        let [port, timeout] = ["port", "timeout"].map(given);
        if let Some(number) = port.iter().chain(&timeout).find(|it| it.parse::<u16>().is_err()) {
            return Err(format!("'{number}' is not a valid port or timeout").into());
        }
        let [user, config, key, fingerprint, kind, algorithm] =
            ["user", "config", "key", "fingerprint", "enc", "fingerprint_hash_type"].map(given);
        let (name, port) = (name.into(), port.filter(|port| port != "22"));
        let key = key.map(|key| key.trim().into());
        Ok(Self { name, user, config, port, key, fingerprint, kind, algorithm, timeout, hashes })
    }

    /// The file's path as it was given, which may be relative to the user's home.
    pub(in crate::modules) fn config(&self) -> &str {
        let default =
            if self.user.is_some() { ".ssh/known_hosts" } else { "/etc/ssh/ssh_known_hosts" };
        self.config.as_deref().unwrap_or(default)
    }

    pub(in crate::modules) fn file(&self) -> Result<KeyFile> {
        let find = |user| Account::named(user).ok_or_else(|| format!("User {user} does not exist"));
        let user = self.user.as_deref().map(find).transpose()?;
        let path = Path::new(user.as_ref().map_or("", |user| &user.home)).join(self.config());
        if !path.is_absolute() {
            return Err("If not specifying a \"user\", specify an absolute \"config\".".into());
        }
        KeyFile::read(path, user)
    }

    /// The name with any port, as a line has it.
    fn address(&self) -> String {
        self.port
            .as_ref()
            .map_or_else(|| self.name.clone(), |port| format!("[{}]:{port}", self.name))
    }

    fn key_in(&self, line: &str) -> Option<Key> {
        Key::parse(line).filter(|key| includes(&key.prefix, &self.address().to_lowercase()))
    }

    pub(in crate::modules) fn stored(&self, file: &KeyFile) -> Vec<Key> {
        file.lines.iter().filter_map(|line| self.key_in(line)).collect()
    }

    fn is_of_kind(&self, key: &Key) -> bool {
        let is_named =
            |kind| full_kind(kind).is_ok_and(|kind| kind == key.kind) || key.kind.starts_with(kind);
        self.kind.as_deref().is_none_or(|kinds| kinds.split(',').any(is_named))
    }

    /// Whether a key is the one that `key` or `fingerprint` asks for. With neither, any is.
    pub(in crate::modules) fn accepts(&self, key: &Key) -> bool {
        let has = |wanted: &String| {
            key.fingerprint(self.algorithm.as_deref()).is_ok_and(|it| it == *wanted)
        };
        self.key.as_ref().is_none_or(|data| *data == key.data)
            && self.fingerprint.as_ref().is_none_or(has)
    }

    /// The keys in Salt's shape, which for none is `None`.
    pub(in crate::modules) fn describe(&self, keys: &[Key]) -> Result<Value> {
        let mut entries = Vec::new();
        for key in keys {
            entries.push(map! {
                "hostname" => &*key.prefix, "key" => &*key.data, "enc" => &*key.kind,
                "fingerprint" => key.fingerprint(self.algorithm.as_deref())?,
            });
        }
        Ok((!entries.is_empty()).then_some(entries).into())
    }

    /// Asks the host itself.
    pub(super) fn scan(&self, job: &JobContext) -> Result<Vec<Key>> {
        let mut words = vec!["ssh-keyscan", "-T", self.timeout.as_deref().unwrap_or("5")];
        for (option, value) in [("-p", &self.port), ("-t", &self.kind)] {
            words.extend(value.iter().flat_map(|value| [option, value]));
        }
        words.push(&self.name);
        let mut keys = Vec::from_iter(job.try_tool(&words)?.stdout.lines().filter_map(Key::parse));
        for key in keys.iter_mut().filter(|_| self.hashes) {
            key.prefix = newly_hashed(&key.prefix)?;
        }
        Ok(keys)
    }

    /// The key that the arguments give, if they give one.
    pub(in crate::modules) fn given_key(&self) -> Result<Option<Key>> {
        // This fails for an unknown algorithm.
        Key::default().fingerprint(self.algorithm.as_deref())?;
        let Some(data) = self.key.clone() else { return Ok(None) };
        if self.fingerprint.is_some() {
            return Err("Specify either \"key\" or \"fingerprint\", not both.".into());
        }
        let kind =
            self.kind.as_ref().ok_or("Required argument \"enc\" if using \"key\" argument.")?;
        let key =
            Key { prefix: self.address(), kind: full_kind(kind)?.into(), data, ..Key::default() };
        if key.is_valid() { Ok(Some(key)) } else { Err(super::authorized::INVALID.into()) }
    }

    /// Makes the host's keys as asked. Returns the new ones, unless they were right already.
    pub(in crate::modules) fn set(
        &self,
        job: &JobContext,
        file: &mut KeyFile,
    ) -> Result<Option<Vec<Key>>> {
        if self.port.is_some() && self.hashes {
            return Err(
                "argument port can not be used in conjunction with argument hash_known_hosts"
                    .into(),
            );
        }
        let (given, mut stored) = (self.given_key()?, self.stored(file));
        stored.retain(|key| self.is_of_kind(key));
        let is_pinned = given.is_some() || self.fingerprint.is_some();
        if is_pinned && stored.iter().any(|key| self.accepts(key)) {
            return Ok(None);
        }
        let mut new = given.map_or_else(|| self.scan(job), |key| Ok(vec![key]))?;
        if new.is_empty() {
            return Err("Unable to receive remote host keys".into());
        }
        // A scan proves nothing, so a fingerprint vouches only for its own key.
        new.retain(|key| self.accepts(key));
        let are_in = |some: &[Key], all: &[Key]| {
            some.iter().all(|key| all.iter().any(|it| it.data == key.data))
        };
        if new.is_empty() {
            return Err("Remote host public keys found but none of their fingerprints match the \
                        one you have provided"
                .into());
        } else if are_in(&new, &stored) && are_in(&stored, &new) {
            return Ok(None);
        }
        file.lines.retain(|line| self.key_in(line).is_none_or(|key| !self.is_of_kind(&key)));
        file.lines.extend(new.iter().map(|key| key.line().trim_end().into()));
        if self.key.is_some() && self.hashes {
            hash_all(file)?;
        }
        file.save(job, true).map(|()| Some(new))
    }

    /// Returns the comment.
    pub(in crate::modules) fn remove(
        &self,
        job: &JobContext,
        file: &mut KeyFile,
    ) -> Result<String> {
        file.lines.retain(|line| self.key_in(line).is_none());
        file.save(job, true).map(|()| format!("{} updated.", file.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_found_by_its_hash_or_by_a_pattern_that_does_not_exclude_it() {
        // `ssh-keygen -H` made this of the name `till`.
        const HASH: &str = "|1|KmREyoalfkcHRo3qFMYSFB6c42E=|eBkQfIx+rBWv00JXjmGmzIqkb4M=";
        assert!(includes(HASH, "till") && !includes(HASH, "tills"));
        assert!(includes("a,[Till]:22?2", "[till]:2222") && !includes("[till]:2222", "t:2222"));
        assert!(includes("*.shop,!b.shop", "a.shop") && !includes("*.shop,!b.shop", "b.shop"));
    }
}
