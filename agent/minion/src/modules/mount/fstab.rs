//! `/etc/fstab`. The kernel lists what is mounted in the same form.

use std::path::PathBuf;

use crate::system::{Result, files, files::Text};

/// The names of the fields, as `match_on` has them.
const FIELDS: [&str; 6] = ["device", "name", "fstype", "opts", "dump", "pass_num"];
/// The device of these kinds says nothing, or may be mounted in several places.
const KNOWN_BY_NAME: &str = "none tmpfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup nfs nfs4 glusterfs btrfs ceph";

/// One line. Its fields hold real spaces, where the file has `\040`.
#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub device: String,
    pub point: String,
    pub kind: String,
    pub options: String,
    pub dump: String,
    pub pass: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Present,
    New,
    Change,
}

pub(super) fn unescaped(field: &str) -> String {
    field.replace("\\040", " ").replace("\\ ", " ").replace("\\011", "\t").replace("\\134", "\\")
}

pub(super) fn escaped(field: &str) -> String {
    field.replace(' ', "\\040").replace('\t', "\\011")
}

impl Entry {
    /// The last two fields may be left out.
    pub(super) fn new(fields: &[&str]) -> Self {
        let [device, point, kind, options, dump, pass] =
            std::array::from_fn(|index| unescaped(fields.get(index).unwrap_or(&"0")));
        Self { device, point, kind, options, dump, pass }
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        let fields = Vec::from_iter(line.split_whitespace());
        ((4..=6).contains(&fields.len()) && !fields[0].starts_with('#')).then(|| Self::new(&fields))
    }

    fn fields(&self) -> [&str; FIELDS.len()] {
        [&self.device, &self.point, &self.kind, &self.options, &self.dump, &self.pass]
    }

    pub(super) fn has_option(&self, option: &str) -> bool {
        self.options.split(',').any(|own| own == option)
    }

    /// Refuses what would not read back as one line with these fields, or would be an option of `mount`.
    pub(super) fn check(&self) -> Result<()> {
        let is_bad = |(index, field): &(usize, &str)| match index {
            4.. => field.parse::<u32>().is_err(),
            _ => {
                field.is_empty()
                    || field.starts_with(['-', '#'])
                    || field.contains(char::is_control)
            }
        };
        match self.fields().into_iter().enumerate().find(is_bad) {
            Some((index, _)) => {
                Err(format!("The {} is not valid for a mount", FIELDS[index]).into())
            }
            None => Ok(()),
        }
    }

    fn line(&self) -> String {
        let [device, point, kind, options, dump, pass] = self.fields().map(escaped);
        format!("{device}\t\t{point}\t{kind}\t{options}\t{dump} {pass}\n")
    }

    /// Whether the fields of these names are the same. The order of options does not count.
    fn agrees(&self, other: &Self, keys: &[&str]) -> bool {
        let covers =
            |one: &Self, other: &Self| one.options.split(',').all(|it| other.has_option(it));
        (0..FIELDS.len()).filter(|index| keys.contains(&FIELDS[*index])).all(|index| {
            match FIELDS[index] {
                "opts" => covers(self, other) && covers(other, self),
                _ => self.fields()[index] == other.fields()[index],
            }
        })
    }
}

/// Changes are made in memory, and then saved.
pub(super) struct Fstab {
    path: PathBuf,
    saved: Text,
    lines: Vec<String>,
}

impl Fstab {
    /// A file that does not exist is empty, and cannot be added to.
    pub(super) fn read(config: Option<&str>) -> Result<Self> {
        let path = files::absolute(config.unwrap_or("/etc/fstab"))?;
        let saved = Text::read(&path, None)?;
        Ok(Self {
            path,
            lines: saved.body.lines().map(|line| format!("{line}\n")).collect(),
            saved,
        })
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.lines.iter().filter_map(|line| Entry::parse(line))
    }

    /// Replaces each entry that agrees in the fields of `match_on`, unless it `keeps` those.
    pub(super) fn set(
        &mut self,
        wanted: &Entry,
        match_on: &[String],
        keeps: bool,
    ) -> Result<Outcome> {
        wanted.check()?;
        let mut keys = Vec::from_iter(match_on.iter().map(String::as_str));
        if matches!(keys[..], [] | ["auto"]) {
            keys = vec![if KNOWN_BY_NAME.split(' ').any(|it| it == wanted.kind) {
                "name"
            } else {
                "device"
            }];
        }
        if let Some(key) = keys.iter().find(|key| !FIELDS.contains(key)) {
            return Err(format!("Unrecognized keys in match_on: \"{key}\"").into());
        } else if !self.path.is_file() {
            return Err(format!("Bad config file \"{}\"", self.path.display()).into());
        }
        let mut outcome = Outcome::New;
        for line in &mut self.lines {
            let Some(old) = Entry::parse(line).filter(|old| old.agrees(wanted, &keys)) else {
                continue;
            };
            if !keeps && !old.agrees(wanted, &FIELDS) {
                (*line, outcome) = (wanted.line(), Outcome::Change);
            } else if outcome == Outcome::New {
                outcome = Outcome::Present;
            }
        }
        self.lines.extend((outcome == Outcome::New).then(|| wanted.line()));
        Ok(outcome)
    }

    /// Returns whether there was such an entry.
    pub(super) fn remove(&mut self, point: &str, device: Option<&str>) -> bool {
        let is_meant = |it: Entry| {
            it.point == unescaped(point)
                && device.is_none_or(|device| it.device == unescaped(device))
        };
        let count = self.lines.len();
        self.lines.retain(|line| !Entry::parse(line).is_some_and(is_meant));
        self.lines.len() < count
    }

    pub(super) fn save(&self) -> Result<()> {
        self.saved.write(&self.path, &self.lines.concat())
    }
}
