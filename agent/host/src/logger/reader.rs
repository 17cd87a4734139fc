//! Reads a log's file from another process, whether or not its daemon is running.

use std::{collections::VecDeque, fs, io, path::Path};

use skosh_core::{
    log::{Content, Entry},
    ring::Position,
};

use super::{
    file::{EntryCallback, LogFile},
    view::{self, Lines, Live},
};

/// The last `lines` lines of the entries that `scan` yields.
pub(super) fn last_lines(lines: usize, scan: &mut dyn FnMut(EntryCallback<'_>)) -> Vec<String> {
    let mut last = VecDeque::new();
    view::show_all(scan, &mut |line| {
        last.push_back(line);
        if last.len() > lines {
            last.pop_front();
        }
    });
    last.into()
}

/// Remembers how far a file has been shown.
pub(super) struct Reader<'a> {
    path: &'a Path,
    /// Where the next entry will be, and the checksum of the bytes before it.
    cursor: Option<(Position, Option<u32>)>,
    counters: Vec<u8>,
    live: Live,
}

impl<'a> Reader<'a> {
    /// Shows the log as it stands: its last `lines` lines, or all. [`Self::poll`] needs `follow`.
    pub(super) fn show(
        path: &'a Path,
        lines: Option<usize>,
        follow: bool,
        out: Lines<'_>,
    ) -> io::Result<Self> {
        let named = |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("cannot read the log file {}: {error}", path.display()),
            )
        };
        let mut file = open(path).map_err(named)?;
        let (counters, mut live) = (file.counters(), Live::default());
        let mut end = None;
        let mut scan = |each: EntryCallback<'_>| {
            live = Live::default();
            let mut each = |entry: Entry<'_>| {
                if follow {
                    live.show(&entry, &mut |_| None, &mut drop);
                }
                each(entry);
            };
            end = Some(file.scan(None, &mut each));
            Entry::decode(&counters).into_iter().for_each(each);
        };
        match lines {
            Some(lines) => last_lines(lines, &mut scan).into_iter().for_each(out),
            None => view::show_all(&mut scan, out),
        }
        let cursor = end.transpose().map_err(named)?.map(|end| (end, file.checksum_before(end)));
        Ok(Self { path, cursor, counters, live })
    }

    /// Shows what is new. If the file cannot be read just now, the next call retries.
    pub(super) fn poll(&mut self, out: Lines<'_>) {
        let Ok(mut file) = open(self.path) else { return };
        match self.cursor {
            Some((at, _)) if file.has_overrun(at) => {
                out("-- some lines were overwritten unread --".into())
            }
            Some((at, checksum)) if file.checksum_before(at) != checksum => {
                out("-- the log file was replaced --".into());
                (self.cursor, self.live) = (None, Live::default());
            }
            _ => {}
        }
        let counters = file.counters();
        let mut show =
            |entry: Entry<'_>| self.live.show(&entry, &mut |key| look_up(self.path, key), out);
        if let Ok(end) = file.scan(self.cursor.map(|(at, _)| at), &mut show) {
            self.cursor = Some((end, file.checksum_before(end)));
        }
        if counters != self.counters {
            Entry::decode(&counters).into_iter().for_each(show);
            self.counters = counters;
        }
    }
}

fn open(path: &Path) -> io::Result<LogFile> {
    LogFile::open(path, fs::metadata(path)?.len())
}

fn look_up(path: &Path, key: u32) -> Option<view::Text> {
    let mut found = None;
    let mut check = |entry: Entry<'_>| match entry.body {
        Content::Line { message, .. } if message.key() == key => found = Some(message.into()),
        _ => {}
    };
    open(path).ok()?.scan(None, &mut check).ok()?;
    found
}
