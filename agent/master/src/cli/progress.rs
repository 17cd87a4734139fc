//! The line on a terminal that says whom a command is still waiting for.

use std::{
    io::{self, IsTerminal, Write},
    time::Instant,
};

/// The line is narrow enough for any terminal, since a line that wraps cannot be wiped.
const WIDTH: usize = 72;
const WIPE: &str = "\r\x1b[K";

pub(super) struct Progress {
    enabled: bool,
    shown: bool,
    started: Instant,
}

impl Progress {
    pub(super) fn new() -> Self {
        let enabled = io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { enabled, shown: false, started: Instant::now() }
    }

    pub(super) fn show(
        &mut self,
        answered: usize,
        total: usize,
        awaited: &mut dyn Iterator<Item = &String>,
    ) {
        if self.enabled {
            self.shown = true;
            let _ = write!(
                io::stderr(),
                "{WIPE}{}",
                line(answered, total, self.started.elapsed().as_secs(), awaited)
            );
        }
    }

    /// For `--progress`: where there is no terminal, a line is printed for each answer.
    pub(super) fn report(&mut self, answered: usize, total: usize) {
        if !self.enabled {
            let _ = writeln!(io::stderr(), "{answered} of {total} returned");
        }
    }

    /// Call before printing anything else.
    pub(super) fn wipe(&mut self) {
        if std::mem::take(&mut self.shown) {
            let _ = write!(io::stderr(), "{WIPE}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.wipe();
    }
}

fn line(
    answered: usize,
    total: usize,
    seconds: u64,
    awaited: &mut dyn Iterator<Item = &String>,
) -> String {
    let mut line = format!("{answered} of {total} returned after {seconds} s; waiting for");
    for id in awaited {
        // Widths are counted in bytes, which are never fewer than columns.
        if line.len() + 1 + id.len() + " ...".len() > WIDTH {
            return line + " ...";
        }
        line = format!("{line} {id}");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_names_as_many_minions_as_fit() {
        let ids: Vec<_> = (1..500).map(|n| format!("till-{n:03}")).collect();
        assert_eq!(
            line(498, 500, 3, &mut ids[..2].iter()),
            "498 of 500 returned after 3 s; waiting for till-001 till-002"
        );
        assert_eq!(
            line(1, 500, 12, &mut ids.iter()),
            "1 of 500 returned after 12 s; waiting for till-001 till-002 till-003 ..."
        );
    }
}
