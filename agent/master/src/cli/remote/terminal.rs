//! The operator's terminal, while a minion's shell has it.

use std::io::{self, IsTerminal, Write, stdin, stdout};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use skosh_api::remote::Size;

/// `None` unless both standard input and standard output are a terminal.
pub(super) fn size() -> Option<Size> {
    let size = tcgetwinsize(stdout()).ok().filter(|_| stdin().is_terminal())?;
    Some(Size { rows: size.ws_row, columns: size.ws_col })
}

/// While this lasts the terminal passes every key on, Ctrl-C too, and echoes none.
pub(super) struct Raw {
    usual: Termios,
    /// A full-screen program that is cut off cannot undo its own modes.
    resets_screen: bool,
}

/// Back to the main screen, with a cursor and plain text, and no reports of the mouse or of pastes.
const RESET: &[u8] = b"\x1b[?1047l\x1b[?25h\x1b[m\x1b[?1000l\x1b[?2004l";

impl Raw {
    pub(super) fn enter() -> io::Result<Self> {
        let usual = tcgetattr(stdin())?;
        let mut raw = usual.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Self { usual, resets_screen: true })
    }

    /// For a shell that has ended by itself.
    pub(super) fn leave_screen(&mut self) {
        self.resets_screen = false;
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        // A terminal that has hung up needs no restoring.
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.usual);
        if self.resets_screen {
            let _ = stdout().write_all(RESET).and_then(|()| stdout().flush());
        }
    }
}

/// Finds `~.` at the start of a line, which leaves a session, as in `ssh`. There `~~` types one `~`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Escape {
    #[default]
    AtStart,
    AfterTilde,
    InLine,
}

impl Escape {
    /// The keys to pass on, or `None` to leave.
    pub(super) fn filter(&mut self, keys: &[u8]) -> Option<Vec<u8>> {
        let mut passed = Vec::new();
        for &key in keys {
            match (*self, key) {
                (Self::AtStart, b'~') => {
                    *self = Self::AfterTilde;
                    continue;
                }
                (Self::AfterTilde, b'.') => return None,
                (Self::AfterTilde, other) if other != b'~' => passed.push(b'~'),
                _ => {}
            }
            passed.push(key);
            *self = if matches!(key, b'\r' | b'\n') { Self::AtStart } else { Self::InLine };
        }
        Some(passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tilde_and_a_dot_at_the_start_of_a_line_leave() {
        let filter = |keys: &[u8]| Escape::default().filter(keys);
        assert_eq!([filter(b"~."), filter(b"ls\r~.")], [None, None]);
        assert_eq!(filter(b"~/a ~.\r~~.").unwrap(), b"~/a ~.\r~.");
    }
}
