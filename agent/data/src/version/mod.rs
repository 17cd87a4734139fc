//! The orders in which package managers put versions.

pub mod python;

use std::cmp::Ordering::{self, Equal, Greater, Less};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// That of dpkg, which opkg has too.
    Debian,
    Rpm,
    Apk,
    /// Python's `LooseVersion`, which Salt uses where there is no package manager to ask.
    Loose,
}

/// Takes the characters at the start of `rest` that pass the test.
fn take<'a>(rest: &mut &'a str, passes: fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !passes(c)).unwrap_or(rest.len()));
    taken
}

fn digits<'a>(rest: &mut &'a str) -> &'a str {
    take(rest, |c| c.is_ascii_digit())
}

/// Compares numbers of any length. One with no digits is 0.
fn compare_numbers(left: &str, right: &str) -> Ordering {
    let [left, right] = [left, right].map(|number| number.trim_start_matches('0'));
    left.len().cmp(&right.len()).then(left.cmp(right))
}

/// A version without its epoch.
pub fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, bare)| bare)
}

impl Order {
    /// The order on machines with this grain `os_family`.
    pub fn of_family(family: &str) -> Self {
        match family {
            "Debian" | "OpenWrt" | "Poky" | "NILinuxRT" => Self::Debian,
            "RedHat" | "Suse" => Self::Rpm,
            "Alpine" => Self::Apk,
            _ => Self::Loose,
        }
    }

    pub fn compare(self, left: &str, right: &str) -> Ordering {
        let compare_parts = match self {
            Self::Debian => debian,
            Self::Rpm => rpm,
            Self::Apk => return apk_key(left).cmp(&apk_key(right)),
            Self::Loose => return loose(left, right),
        };
        let [left, right] = [left, right].map(|version| {
            let (epoch, rest) = version.trim().split_once(':').unwrap_or(("", version.trim()));
            let halves =
                if self == Self::Rpm { rest.split_once('-') } else { rest.rsplit_once('-') };
            let (upstream, release) = halves.unwrap_or((rest, ""));
            [epoch, upstream, release]
        });
        // To rpm, a version with no release stands for all of its releases.
        let is_open = self == Self::Rpm && (left[2].is_empty() || right[2].is_empty());
        let release = if is_open { Equal } else { compare_parts(left[2], right[2]) };
        compare_numbers(left[0], right[0]).then(compare_parts(left[1], right[1])).then(release)
    }
}

/// Text and numbers take turns. In text `~` comes first, then the end, then letters, then the rest.
fn debian(mut left: &str, mut right: &str) -> Ordering {
    let weights = |rest: &mut &str| -> Vec<i64> {
        let weight = |byte: u8| match byte {
            b'~' => -1,
            _ => i64::from(byte) + if byte.is_ascii_alphabetic() { 0 } else { 256 },
        };
        take(rest, |c| !c.is_ascii_digit()).bytes().map(weight).chain([0]).collect()
    };
    let mut order = Equal;
    while order == Equal && !(left.is_empty() && right.is_empty()) {
        order = weights(&mut left).cmp(&weights(&mut right));
        order = order.then(compare_numbers(digits(&mut left), digits(&mut right)));
    }
    order
}

/// Takes the next piece of an rpm's version. The ranks are `~`, the end, `^`, letters and a number.
fn rpm_piece<'a>(rest: &mut &'a str) -> (u8, &'a str) {
    take(rest, |c| !c.is_ascii_alphanumeric() && c != '~' && c != '^');
    match rest.as_bytes().first() {
        None => (1, ""),
        Some(b'0'..=b'9') => (4, digits(rest)),
        Some(sign @ (b'~' | b'^')) => {
            *rest = &rest[1..];
            (if *sign == b'~' { 0 } else { 2 }, "")
        }
        Some(_) => (3, take(rest, |c| c.is_ascii_alphabetic())),
    }
}

fn rpm(mut left: &str, mut right: &str) -> Ordering {
    loop {
        let order = match (rpm_piece(&mut left), rpm_piece(&mut right)) {
            ((1, _), (1, _)) => return Equal,
            ((4, left), (4, right)) => compare_numbers(left, right),
            (left, right) => left.cmp(&right),
        };
        if order != Equal {
            return order;
        }
    }
}

/// Numbers that sort as apk's versions do: a rank for each piece, and then its value.
fn apk_key(version: &str) -> Vec<i64> {
    // The release stands where the empty word does, so the words before that are pre-releases.
    const SUFFIXES: [&str; 10] = ["alpha", "beta", "pre", "rc", "", "cvs", "svn", "git", "hg", "p"];
    const RELEASE: i64 = 4;
    let (mut rest, release) = version.rsplit_once("-r").unwrap_or((version, ""));
    let number =
        |digits: &str| digits.parse().unwrap_or(if digits.is_empty() { -1 } else { i64::MAX });
    let mut key = Vec::new();
    while let Some(first) = rest.chars().next().filter(|first| *first != '~') {
        rest = rest.strip_prefix(first).filter(|_| !first.is_ascii_digit()).unwrap_or(rest);
        match first {
            '_' => {
                let word = take(&mut rest, |c| c.is_ascii_alphabetic());
                let rank =
                    SUFFIXES.iter().position(|it| *it == word).map_or(RELEASE, |it| it as i64);
                key.extend([rank, number(digits(&mut rest))]);
            }
            '.' | '0'..='9' => key.extend([11, number(digits(&mut rest))]),
            letter => key.extend([10, u32::from(letter).into()]),
        }
    }
    key.extend([RELEASE, number(release)]);
    key
}

fn loose_piece<'a>(rest: &mut &'a str) -> &'a str {
    take(rest, |c| c == '.');
    match rest.as_bytes().first() {
        Some(b'0'..=b'9') => digits(rest),
        Some(b'a'..=b'z') => take(rest, |c| c.is_ascii_lowercase()),
        _ => take(rest, |c| !matches!(c, '0'..='9' | 'a'..='z' | '.')),
    }
}

fn loose(mut left: &str, mut right: &str) -> Ordering {
    loop {
        let pieces = [loose_piece(&mut left), loose_piece(&mut right)];
        let order = match pieces.map(|it| it.starts_with(|c: char| c.is_ascii_digit())) {
            _ if pieces == ["", ""] => return Equal,
            [true, true] => compare_numbers(pieces[0], pieces[1]),
            _ => pieces[0].cmp(pieces[1]),
        };
        if order != Equal {
            return order;
        }
    }
}

/// Salt's order on Windows, where `latest` is above every version and `Not Found` below.
pub fn compare_on_windows(left: &str, right: &str) -> Ordering {
    let rank = |version| match version {
        "latest" => Greater,
        "Not Found" => Less,
        _ => Equal,
    };
    rank(left).cmp(&rank(right)).then(loose(without_epoch(left), without_epoch(right)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_manager_has_its_own_order() {
        for (order, ascending) in [
            (Order::Debian, "1~~ 1~rc1 1 1-1~b 1-1 1-1a 1-2 1a 1+b 1.0 1.9 1.10 1:0 10:0"),
            (Order::Rpm, "1~rc1 1-1 1-1.el9 1-2 1^git 1a 1.0 1.9 1.10 99999999999999999999 1:0"),
            (Order::Apk, "1_alpha 1_rc1 1_rc2 1 1-r1 1-r10 1_p1 1a 1.0 1.9 1.10"),
            (Order::Loose, "1 1-1 1.0 1.9 1.10 1a 2"),
        ] {
            let versions = Vec::from_iter(ascending.split(' '));
            for (i, left) in versions.iter().enumerate() {
                for (j, right) in versions.iter().enumerate() {
                    assert_eq!(order.compare(left, right), i.cmp(&j), "{order:?} {left} {right}");
                }
            }
        }
    }

    #[test]
    fn some_spellings_are_the_same_version() {
        assert_eq!(Order::Debian.compare("0:1.01-0", "1.1"), Equal);
        assert_eq!(Order::Rpm.compare("1_01", "0:1.1-5"), Equal);
        assert_eq!(compare_on_windows("latest", "99"), Greater);
        assert_eq!(compare_on_windows("Not Found", "0.1"), Less);
    }
}
