//! The hosts file, edited in memory and laid out as Salt does it.

use std::{net::IpAddr, path::PathBuf};

use skosh_data::text::quoted;

use crate::{
    job::{JobContext, arguments::text},
    system::{Result, files, files::Text},
};

pub(crate) struct HostsFile {
    path: PathBuf,
    saved: Text,
    body: String,
}

/// All the lines of one address, or else one line that is a comment and has no address.
#[derive(Default)]
pub(crate) struct Entry {
    pub address: String,
    pub aliases: Vec<String>,
    pub comment: String,
}

impl Entry {
    fn of(line: &str) -> Self {
        let (names, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = names.split_whitespace().map(String::from);
        let address = words.next().unwrap_or_default();
        let comment = if address.is_empty() { line } else { comment }.trim().into();
        Self { address, aliases: words.collect(), comment }
    }

    pub(crate) fn has(&self, alias: &str) -> bool {
        self.aliases.iter().any(|other| other == alias)
    }

    fn line(&self) -> String {
        let Self { address, aliases, comment } = self;
        let mark = if comment.is_empty() || address.is_empty() { "" } else { "\t\t# " };
        [address, "\t\t", &aliases.join(" "), mark, comment].concat().trim().to_owned() + "\n"
    }
}

pub(crate) fn path(job: &JobContext) -> Result<PathBuf> {
    Ok(match job.settings.written.get("hosts.file") {
        Some(name) => files::absolute(&text(name))?,
        None if cfg!(windows) => {
            let windows = std::env::var_os("SystemRoot").unwrap_or(r"C:\Windows".into());
            PathBuf::from(windows).join(r"System32\drivers\etc\hosts")
        }
        None => "/etc/hosts".into(),
    })
}

impl HostsFile {
    /// A file that does not exist is empty.
    pub(crate) fn read(job: &JobContext) -> Result<Self> {
        let path = path(job)?;
        let saved = Text::read(&path, None)?;
        Ok(Self { path, body: saved.body.clone(), saved })
    }

    pub(crate) fn save(&self) -> Result<()> {
        if self.body == self.saved.body { Ok(()) } else { self.saved.write(&self.path, &self.body) }
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<Entry> = Vec::new();
        // A list of hosts to block has one address on many thousands of lines, so the search starts
        // with the latest.
        for new in self.body.lines().filter(|line| !line.trim().is_empty()).map(Entry::of) {
            let is_same = |old: &&mut Entry| old.address == new.address;
            let earlier = if new.address.is_empty() { &mut [][..] } else { &mut entries };
            match earlier.iter_mut().rfind(is_same) {
                Some(old) => {
                    old.aliases.extend(new.aliases);
                    if !new.comment.is_empty() {
                        old.comment = new.comment;
                    }
                }
                None => entries.push(new),
            }
        }
        entries
    }

    pub(crate) fn entry(&self, address: &str) -> Option<Entry> {
        self.entries().into_iter().find(|entry| !address.is_empty() && entry.address == address)
    }

    pub(crate) fn has_pair(&self, address: &str, alias: &str) -> bool {
        self.entry(address).is_some_and(|entry| entry.has(alias))
    }

    /// Changes an address's entry, which may be new, and lays out the whole file afresh.
    fn change(&mut self, address: &str, change: &dyn Fn(&mut Entry)) -> Result<()> {
        let mut entries = self.entries();
        if !entries.iter().any(|entry| entry.address == address) {
            entries.push(Entry { address: address.into(), ..Entry::default() });
        }
        for entry in entries.iter_mut().filter(|entry| entry.address == address) {
            change(entry);
            check(entry)?;
        }
        self.body = entries.iter().map(Entry::line).collect();
        Ok(())
    }

    pub(crate) fn add(&mut self, address: &str, alias: &str) -> Result<()> {
        match self.has_pair(address, alias) {
            true => Ok(()),
            false => self.change(address, &|entry| entry.aliases.push(alias.into())),
        }
    }

    pub(crate) fn set_comment(&mut self, address: &str, comment: &str) -> Result<()> {
        self.change(address, &|entry| entry.comment = comment.trim().into())
    }

    /// Puts what `edit` gives in the place of each of an address's lines.
    fn edit_lines(&mut self, address: &str, edit: &mut dyn FnMut(Entry) -> String) {
        let mut body = String::new();
        for line in self.body.split_inclusive('\n') {
            match Entry::of(line) {
                entry if entry.address == address => body += &edit(entry),
                _ => body += line,
            }
        }
        self.body = body;
    }

    pub(crate) fn remove(&mut self, address: &str, alias: &str) {
        if !self.has_pair(address, alias) {
            return;
        }
        self.edit_lines(address, &mut |Entry { mut aliases, comment, .. }| {
            aliases.retain(|other| other != alias);
            let mark = if comment.is_empty() { "" } else { "# " };
            match aliases.is_empty() {
                true => String::new(),
                false => [address, "\t\t", &aliases.join(" "), " ", mark, &comment, "\n"].concat(),
            }
        });
    }

    /// Gives an address one line with just these names, or none if there are none.
    pub(crate) fn set(&mut self, address: &str, aliases: &str, comment: &str) -> Result<()> {
        if aliases.contains(['\r', '\n']) {
            return Err(format!("{} is not a valid host name", quoted(aliases)).into());
        }
        let aliases = aliases.split_whitespace().map(String::from).collect();
        let entry = Entry { address: address.into(), aliases, comment: comment.into() };
        check(&entry)?;
        let mut line = (!entry.aliases.is_empty()).then(|| entry.line());
        self.edit_lines(address, &mut |_| line.take().unwrap_or_default());
        if let Some(line) = line {
            let is_ended = self.body.is_empty() || self.body.ends_with('\n');
            self.body.extend([if is_ended { "" } else { "\n" }, &line]);
        }
        Ok(())
    }
}

/// Fails unless the entry will be read back as it is written.
fn check(Entry { address, aliases, comment }: &Entry) -> Result<()> {
    let is_word = |word: &str| {
        !word.is_empty()
            && !word.contains(|it: char| it == '#' || it.is_whitespace() || it.is_control())
    };
    // An address of IPv6 may end in the name of an interface.
    let number = address.split('%').next().unwrap_or_default();
    let (what, wrong) = match aliases.iter().find(|alias| !is_word(alias)) {
        _ if !is_word(address) || number.parse::<IpAddr>().is_err() => ("IP address", address),
        Some(alias) => ("host name", alias),
        None if comment.contains(['\r', '\n']) => ("comment", comment),
        None => return Ok(()),
    };
    Err(format!("{} is not a valid {what}", quoted(wrong)).into())
}
