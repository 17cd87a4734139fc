//! The master keys that a minion trusts, and how they follow a master's change of key.

use crate::key::Fingerprint;

/// How many master keys a minion can trust at once.
pub const MAX_PINS: usize = 4;
const HINT_LEN: usize = 4;

/// The master keys that a minion trusts. While there are none it trusts the first that it meets.
pub type Pins = heapless::Vec<Fingerprint, MAX_PINS>;

/// The first bytes of each of a minion's pins, from which a master can tell which of its keys to
/// use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(4))]
pub struct Hints {
    hints: [[u8; HINT_LEN]; MAX_PINS],
    count: u8,
}

impl Hints {
    pub(crate) const FULL_LEN: usize = HINT_LEN * MAX_PINS;

    pub fn of(pins: &[Fingerprint]) -> Self {
        let mut all = Self::default();
        for (hint, pin) in all.hints.iter_mut().zip(pins) {
            *hint = pin.0.first_chunk().copied().unwrap_or_default();
            all.count += 1;
        }
        all
    }

    /// Reads at most [`MAX_PINS`] hints, and ignores a partial one at the end.
    pub fn read(bytes: &[u8]) -> Self {
        let mut all = Self::default();
        for (hint, from) in all.hints.iter_mut().zip(bytes.as_chunks().0) {
            *hint = *from;
            all.count += 1;
        }
        all
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.hints.get(..self.count.into()).unwrap_or_default().as_flattened()
    }

    pub fn include(&self, key: &Fingerprint) -> bool {
        self.hints.iter().take(self.count.into()).any(|hint| key.0.starts_with(hint))
    }
}

/// A master's announcement that a new key replaces its old one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Succession {
    pub old: Fingerprint,
    pub new: Fingerprint,
    /// Whether the old key is out of use. Until then other masters may have only that one.
    pub retired: bool,
}

impl Succession {
    /// Returns the pins to trust from now on, or `None` if neither key is among `pins` or there is
    /// no room for the new one. The result is never empty, because a minion without pins trusts the
    /// next master that it meets.
    pub fn apply(&self, pins: &[Fingerprint]) -> Option<Pins> {
        let (mut next, mut is_related) = (Pins::new(), false);
        for pin in pins {
            let (is_old, is_new) = (*pin == self.old, *pin == self.new);
            is_related |= is_old | is_new;
            if !(is_new || is_old && self.retired) {
                next.push(*pin).ok()?;
            }
        }
        next.push(self.new).ok().filter(|()| is_related).map(|()| next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pins(bytes: &[u8]) -> Pins {
        bytes.iter().map(|&byte| Fingerprint([byte; 32])).collect()
    }

    #[test]
    fn a_new_key_joins_the_old_one_and_replaces_it_only_once_that_is_retired() {
        for (before, retired, after) in [
            (&[1][..], false, Some(&[1, 2][..])),
            (&[1, 2], false, Some(&[1, 2])),
            (&[1, 7, 2], true, Some(&[7, 2])),
            (&[2], true, Some(&[2])),
            (&[7], false, None),
            (&[], true, None),
            (&[1, 7, 8, 9], false, None),
            (&[1, 7, 8, 9], true, Some(&[7, 8, 9, 2])),
        ] {
            let (old, new) = (Fingerprint([1; 32]), Fingerprint([2; 32]));
            assert_eq!(Succession { old, new, retired }.apply(&pins(before)), after.map(pins));
        }
    }

    #[test]
    fn hints_name_only_their_pins_and_stop_at_the_limit() {
        let hints = Hints::of(&pins(&[1, 2]));
        assert_eq!(hints.as_bytes(), [1, 1, 1, 1, 2, 2, 2, 2]);
        assert_eq!(Hints::read(&[1, 1, 1, 1, 2, 2, 2, 2, 3]), hints);
        assert!(hints.include(&Fingerprint([2; 32])) && !hints.include(&Fingerprint([0; 32])));
        assert_eq!(Hints::read(&[5; 99]).as_bytes().len(), Hints::FULL_LEN);
    }
}
