//! The log as people read it.

use core::fmt::{self, Write};

use super::{Count, Entry, Level, Message, Stamp};

/// One line of text, with nothing in it that a terminal would act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    pub boot: u32,
    pub stamp: Stamp,
    pub says: Says<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Says<'a> {
    Once(Message<'a>),
    /// The row's timestamp is that of the last repeat.
    Repeated {
        message: Message<'a>,
        times: u32,
        first: Stamp,
    },
    Dropped(u32),
}

/// Writes a wall time, given in milliseconds since 1970.
pub type Calendar = fn(u64, &mut dyn Write) -> fmt::Result;

impl<'a> Row<'a> {
    /// The row for one of the counts in `entry`.
    pub fn counted(entry: &Entry<'_>, count: Count, message: Message<'a>) -> Self {
        let says = match count.times {
            ..=1 => Says::Once(message),
            times => Says::Repeated { message, times, first: entry.stamp.back_to(count.first) },
        };
        Self { boot: entry.boot, stamp: entry.stamp.back_to(count.last), says }
    }

    /// Wall times are shown only with a `calendar`, which firmware does without.
    pub fn write(&self, out: &mut dyn Write, calendar: Option<Calendar>) -> fmt::Result {
        if let (Some(calendar), Some(wall)) = (calendar, self.stamp.wall) {
            calendar(wall, out)?;
            out.write_char(' ')?;
        }
        write!(out, "#{}", self.boot)?;
        write_uptime(self.stamp, out)?;
        match self.says {
            Says::Once(message) => write_message(message, out),
            Says::Repeated { message, times, first } => {
                write_message(message, out)?;
                write!(out, " [{times} times since ")?;
                match (calendar, first.wall) {
                    (Some(calendar), Some(wall)) => calendar(wall, out)?,
                    _ => write_uptime(first, out)?,
                }
                out.write_char(']')
            }
            Says::Dropped(lines) => {
                let level = Level::Warning.name();
                write!(out, " {level} lines dropped to keep within the log's write budget: {lines}")
            }
        }
    }
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, None)
    }
}

/// Turns the running totals of dropped lines into rows.
#[derive(Clone, Copy, Default)]
pub struct Drops {
    boot: u32,
    stated: u32,
}

impl Drops {
    /// The row that goes before `entry`, if lines were dropped since the last entry seen.
    pub fn before(&mut self, entry: &Entry<'_>) -> Option<Row<'static>> {
        if self.boot != entry.boot {
            *self = Self { boot: entry.boot, stated: 0 };
        }
        let lines = entry.dropped.checked_sub(self.stated).filter(|&lines| lines > 0)?;
        self.stated = entry.dropped;
        Some(Row { boot: entry.boot, stamp: entry.stamp, says: Says::Dropped(lines) })
    }
}

/// Shows any bytes on one line, with escapes for whatever could move a cursor or reorder text.
pub struct Escaped<'a>(pub &'a [u8]);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '\n' => f.write_str("\\n"),
                    '\r' => f.write_str("\\r"),
                    '\t' => f.write_str("\\t"),
                    '\0'..='\x1f'
                    | '\x7f'..='\u{9f}'
                    | '\u{61c}'
                    | '\u{200e}'..='\u{200f}'
                    | '\u{2028}'..='\u{202e}'
                    | '\u{2066}'..='\u{2069}' => write!(f, "\\u{{{:x}}}", u32::from(c)),
                    _ => f.write_char(c),
                }?;
            }
            for byte in chunk.invalid() {
                write!(f, "\\x{byte:x}")?;
            }
        }
        Ok(())
    }
}

fn write_uptime(stamp: Stamp, out: &mut dyn Write) -> fmt::Result {
    let millis = stamp.uptime.as_millis();
    write!(out, "+{}.{:03}", millis / 1000, millis % 1000)
}

fn write_message(message: Message<'_>, out: &mut dyn Write) -> fmt::Result {
    let end = if message.cut { "..." } else { "" };
    write!(out, " {} {}{end}", message.level.name(), Escaped(message.text))
}
