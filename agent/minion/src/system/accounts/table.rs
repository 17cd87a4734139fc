//! A file such as `/etc/passwd`: a line for each entry, with colons between its fields.

use std::path::{Path, PathBuf};

use crate::system::{Result, files};

/// The fields that all four files begin with are the name and the hash.
pub(super) const HASH: usize = 1;
/// The number of a user in `passwd`, or of a group in `group`.
pub(super) const ID: usize = 2;
pub(super) const GID: usize = 3;
pub(super) const COMMENT: usize = 4;
pub(super) const HOME: usize = 5;
pub(super) const SHELL: usize = 6;
/// These two are the fields of users in `gshadow`. `group` has only the second.
pub(super) const ADMINISTRATORS: usize = 2;
pub(super) const MEMBERS: usize = 3;

pub(super) struct Row(Vec<String>);

pub(super) struct Table {
    path: PathBuf,
    /// This is `None` for a file that the system does not have, and that is then never made.
    saved: Option<Vec<u8>>,
    pub rows: Vec<Row>,
}

impl Row {
    fn parse(line: &str) -> Self {
        Self(line.split(':').map(Into::into).collect())
    }

    pub(super) fn get(&self, field: usize) -> &str {
        self.0.get(field).map_or("", String::as_str)
    }

    pub(super) fn name(&self) -> &str {
        self.get(0)
    }

    pub(super) fn number(&self, field: usize) -> Option<u32> {
        self.get(field).parse().ok()
    }

    pub(super) fn list(&self, field: usize) -> Vec<String> {
        self.get(field).split(',').filter(|name| !name.is_empty()).map(Into::into).collect()
    }

    pub(super) fn set(&mut self, field: usize, text: &str) {
        self.0.resize(self.0.len().max(field + 1), String::new());
        self.0[field] = text.into();
    }

    /// Puts a name in a list or takes it out, and leaves a list that is already so as it is.
    pub(super) fn set_listed(&mut self, field: usize, name: &str, is_listed: bool) {
        let mut names = self.list(field);
        if names.iter().any(|other| other == name) != is_listed {
            names.retain(|other| other != name);
            names.extend(is_listed.then(|| name.into()));
            self.set(field, &names.join(","));
        }
    }

    /// Comments, and the lines that bring in NIS, are no entries.
    fn is_entry(&self) -> bool {
        self.0.len() > 1 && !self.name().starts_with(['#', '+', '-'])
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = bytes.split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line))
}

impl Table {
    pub(super) fn read(root: &Path, name: &str) -> Result<Self> {
        let path = root.join("etc").join(name);
        let saved = path.exists().then(|| files::read(&path)).transpose()?;
        let rows = lines(saved.as_deref().unwrap_or_default());
        let rows = rows.map(|line| Row::parse(&String::from_utf8_lossy(line))).collect();
        Ok(Self { path, saved, rows })
    }

    pub(super) fn exists(&self) -> bool {
        self.saved.is_some()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.is_entry())
    }

    pub(super) fn find(&self, name: &str) -> Option<&Row> {
        self.entries().find(|row| row.name() == name)
    }

    /// The first entry that has this number in a field.
    pub(super) fn with_number(&self, field: usize, number: u32) -> Option<&Row> {
        self.entries().find(|row| row.number(field) == Some(number))
    }

    /// The entry, which must be there.
    pub(super) fn entry(&mut self, name: &str) -> Result<&mut Row> {
        let row = self.rows.iter_mut().find(|row| row.is_entry() && row.name() == name);
        row.ok_or_else(|| format!("'{name}' is not in {}", self.path.display()).into())
    }

    /// Adds an entry, in the place of any that a removal has left behind.
    pub(super) fn add(&mut self, line: &str) {
        let row = Row::parse(line);
        self.remove(row.name());
        self.rows.push(row);
    }

    /// As with `usermod`, the entry moves to the end.
    pub(super) fn rename(&mut self, old: &str, new: &str) {
        if let Some(fields) = self.find(old).map(|row| row.0[1..].join(":")) {
            self.remove(old);
            self.add(&format!("{new}:{fields}"));
        }
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.rows.retain(|row| row.name() != name);
    }

    /// The file's new contents, if it needs any. A line that is not in UTF-8 keeps its bytes.
    pub(super) fn changed(&self) -> Result<Option<(&Path, Vec<u8>)>> {
        let Some(saved) = &self.saved else { return Ok(None) };
        let mut bytes = Vec::new();
        for row in &self.rows {
            let text = row.0.join(":");
            bytes.extend_from_slice(match text.contains(char::REPLACEMENT_CHARACTER) {
                true => lines(saved).find(|it| String::from_utf8_lossy(it) == text).ok_or_else(
                    || {
                        format!(
                            "The entry of {} is not in UTF-8, and an edit would damage it",
                            row.name()
                        )
                    },
                )?,
                false => text.as_bytes(),
            });
            bytes.push(b'\n');
        }
        Ok((bytes != *saved).then_some((&*self.path, bytes)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_every_other_line_byte_for_byte() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("etc")).unwrap();
        let saved = b"# note\nren:x:5:5:Ren\xe9:/:\n\n+::::::\nann:x:6:6::/:";
        std::fs::write(root.path().join("etc/passwd"), saved).unwrap();
        let mut table = Table::read(root.path(), "passwd").unwrap();
        assert_eq!(Vec::from_iter(table.entries().map(Row::name)), ["ren", "ann"]);

        table.entry("ann").unwrap().set(SHELL, "/bin/ash");
        assert_eq!(table.changed().unwrap().unwrap().1, [&saved[..], b"/bin/ash\n"].concat());
        table.entry("ren").unwrap().set(SHELL, "/bin/ash");
        assert!(table.changed().unwrap_err().to_string().contains("would damage"));
        assert!(Table::read(root.path(), "gshadow").unwrap().changed().unwrap().is_none());
    }
}
