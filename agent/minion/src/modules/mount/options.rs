//! Tells whether a mount has the options that are wanted. The kernel lists only some of them.

use skosh_data::value::{Map, Value};
use skosh_os::files::{group_id, user_id};

use super::fstab::Entry;
use crate::{apply::each, job::arguments::text};

/// The options that the kernel does not list, whatever their values.
const UNLISTED: &str = "_netdev actimeo auto backup-volfile-servers bg bind comment credentials \
    defaults delay_connect direct-io-mode group intr loop noauto nobootwait nofail nointr nonempty \
    nouser owner password port rbind reconnect remount retry secretfile soft transform_symlinks \
    user users";
/// The kernel lists only the opposite of each of these.
const DEFAULTS: [(&str, &str); 6] = [
    ("async", "sync"),
    ("atime", "noatime"),
    ("dev", "nodev"),
    ("exec", "noexec"),
    ("strictatime", "relatime"),
    ("suid", "nosuid"),
];

pub(super) fn is_bind(entry: &Entry) -> bool {
    entry.has_option("bind") || entry.has_option("rbind")
}

/// What a state adds to the rules here.
#[derive(Default)]
pub(super) struct Rules {
    /// Whole options, or the keys of some, that are not to be looked for.
    pub hidden: Vec<String>,
    /// How the kernel lists an option.
    pub translations: Map,
}

/// An option as the kernel would list it.
fn as_listed(option: &str, kind: &str) -> Option<String> {
    let Some((key, value)) = option.split_once('=') else {
        return ["tcp", "udp"].contains(&option).then(|| format!("proto={option}"));
    };
    let value = match key {
        "size" => {
            let unit = "kmgt".find(value.chars().next_back()?.to_ascii_lowercase());
            let number: u64 = value[..value.len() - usize::from(unit.is_some())].parse().ok()?;
            let bytes = number.checked_mul(1 << unit.map_or(0, |unit| 10 * (unit + 1)))?;
            // The kernel counts in pages.
            format!("{}k", bytes.div_ceil(4096) * 4)
        }
        "uid" => user_id(value)?.to_string(),
        "gid" => group_id(value)?.to_string(),
        "user" if kind == "cifs" => return Some(format!("username={value}")),
        _ => return None,
    };
    Some(format!("{key}={value}"))
}

impl Rules {
    /// Takes the keys to ignore on this kind of file system from a map by kind.
    pub(super) fn hide_for(&mut self, kind: &str, keys: &Value) {
        self.hidden.extend(keys.get(kind).map_or(&[][..], each).iter().map(text));
    }

    fn is_hidden(&self, option: &str, kind: &str) -> bool {
        let key = option.split('=').next().unwrap_or_default();
        // A remount cannot change these, and a share of the memory is listed as a size.
        let is_fixed = match kind {
            "ramfs" => key == "size",
            "tmpfs" => ["mode", "uid", "gid"].contains(&key) || option.ends_with('%'),
            _ => false,
        };
        is_fixed
            || key.starts_with(['x', 'X']) && key[1..].starts_with('-')
            || UNLISTED.split(' ').any(|unlisted| unlisted == key)
            || self.hidden.iter().any(|hidden| hidden == option || hidden == key)
    }

    fn translated(&self, option: &str, kind: &str) -> String {
        let given = self.translations.get(option).map(text);
        given.or_else(|| as_listed(option, kind)).unwrap_or_else(|| option.into())
    }

    /// The options for which a remount is needed: those that the mount lacks, and those that it
    /// still has though they have been dropped since `saved` was written.
    pub(super) fn differences(
        &self,
        wanted: &Entry,
        mounted: &Entry,
        saved: Option<&Entry>,
    ) -> Vec<String> {
        let is_met = |option: &String| match DEFAULTS.iter().find(|(default, _)| default == option)
        {
            Some((_, opposite)) => !mounted.has_option(opposite),
            None => mounted.has_option(option) || self.is_hidden(option, &wanted.kind),
        };
        let options =
            wanted.options.split(',').filter(|it| !self.hidden.iter().any(|hidden| hidden == it));
        let mut changed = Vec::from_iter(
            options.map(|it| self.translated(it, &wanted.kind)).filter(|it| !is_met(it)),
        );
        let old = saved
            .filter(|_| !is_bind(wanted))
            .into_iter()
            .flat_map(|saved| saved.options.split(','));
        let is_dropped = |it: &&str| {
            !wanted.has_option(it) && mounted.has_option(it) && !["rw", "relatime"].contains(it)
        };
        changed.extend(old.filter(is_dropped).map(String::from));
        changed.sort_unstable();
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differences(wanted: &str, mounted: &str, saved: &str) -> Vec<String> {
        let entry = |options| Entry::new(&["tmpfs", "/a", "tmpfs", options]);
        Rules::default().differences(&entry(wanted), &entry(mounted), Some(&entry(saved)))
    }

    #[test]
    fn only_an_option_that_a_remount_would_change_calls_for_one() {
        let quiet = "defaults,size=1G,exec,x-systemd.automount,mode=0755,noauto,tcp";
        assert!(differences(quiet, "rw,size=1048576k,mode=755,proto=tcp", "rw,nodev").is_empty());
        assert_eq!(
            differences("size=2m,exec", "noexec,size=1024k", "exec"),
            ["exec", "size=2048k"]
        );
        assert_eq!(differences("defaults", "rw,nosuid,nodev", "nosuid"), ["nosuid"]);
        assert_eq!(differences("size=9999999999t,size=é,size=", "rw", "rw").len(), 3);
    }
}
