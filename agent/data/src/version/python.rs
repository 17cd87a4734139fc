//! The versions of Python's packages, as PEP 440 orders and matches them.

use std::cmp::Ordering::{self, Equal, Greater, Less};

/// The words that may follow a release, with the place that each takes in [`Version::suffix`] and,
/// for a pre-release, its rank. A longer word comes before one that it starts with.
const WORDS: [(&str, usize, i64); 12] = [
    ("alpha", 1, 0),
    ("a", 1, 0),
    ("beta", 1, 1),
    ("b", 1, 1),
    ("rc", 1, 2),
    ("c", 1, 2),
    ("preview", 1, 2),
    ("pre", 1, 2),
    ("post", 2, FINAL),
    ("rev", 2, FINAL),
    ("r", 2, FINAL),
    ("dev", 3, FINAL),
];
const FINAL: i64 = 3;
const PLAIN: [i64; 4] = [FINAL, 0, -1, i64::MAX];

/// A version without its local part.
pub struct Version {
    /// The epoch, and then the numbers of the release.
    release: Vec<i64>,
    /// The rank and the number of a pre-release, the number of a post-release, and that of a
    /// development release.
    suffix: [i64; 4],
}

/// Takes the number at the start of `rest`, if there is one.
fn number(rest: &mut &str) -> Option<i64> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    digits.parse().ok()
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let public = text.trim_start_matches('v').split('+').next()?;
        let (epoch, mut rest) = public.split_once('!').unwrap_or(("0", public));
        let mut release = vec![epoch.parse().ok()?, number(&mut rest)?];
        let follows =
            |rest: &str, sign| matches!(rest.as_bytes(), [it, b'0'..=b'9', ..] if *it == sign);
        while follows(rest, b'.') {
            rest = &rest[1..];
            release.push(number(&mut rest)?);
        }
        let mut suffix = PLAIN;
        while !rest.is_empty() {
            // `1.0-2` is short for `1.0.post2`.
            let is_short = follows(rest, b'-');
            rest = rest.trim_start_matches(['.', '-', '_']);
            let found = WORDS.into_iter().find(|(word, ..)| rest.starts_with(word));
            let (word, place, rank) = if is_short { ("", 2, FINAL) } else { found? };
            rest = rest[word.len()..].trim_start_matches(['.', '-', '_']);
            suffix[place] = number(&mut rest).unwrap_or(0);
            suffix[0] = suffix[0].min(rank);
        }
        // A development release of a final one comes before all of its pre-releases.
        if suffix[..3] == PLAIN[..3] && suffix != PLAIN {
            suffix[0] = -1;
        }
        Some(Self { release, suffix })
    }

    pub fn is_prerelease(&self) -> bool {
        self.suffix[0] < FINAL || self.suffix[3] != PLAIN[3]
    }

    /// Compares the epoch and the numbers after it, `count` in all. A missing one is 0.
    fn compare_start(&self, other: &Self, count: usize) -> Ordering {
        let at = |version: &Self, index| version.release.get(index).copied().unwrap_or(0);
        (0..count).fold(Equal, |order, index| order.then(at(self, index).cmp(&at(other, index))))
    }

    fn compare_release(&self, other: &Self) -> Ordering {
        self.compare_start(other, self.release.len().max(other.release.len()))
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        self.compare_release(other).then(self.suffix.cmp(&other.suffix))
    }
}

/// Whether a version meets conditions such as `>=1.2,!=1.4.*`. `None` if either is malformed.
pub fn satisfies(version: &str, conditions: &str) -> Option<bool> {
    let mut conditions = conditions.split(',').map(str::trim).filter(|it| !it.is_empty());
    conditions.try_fold(true, |all, condition| Some(meets(version, condition)? && all))
}

fn meets(text: &str, condition: &str) -> Option<bool> {
    let (sign, written) = condition.split_at(condition.find(|c| !"<>=!~".contains(c))?);
    if sign == "===" {
        return Some(text.eq_ignore_ascii_case(written.trim()));
    }
    let start = written.strip_suffix(".*");
    let (version, bound) = (Version::parse(text)?, Version::parse(start.unwrap_or(written))?);
    let (order, length) = (version.compare(&bound), bound.release.len());
    let is_same_release = version.compare_release(&bound) == Equal;
    let is_equal = match (start, written.split_once('+')) {
        (Some(_), _) => version.compare_start(&bound, length) == Equal,
        (None, Some((_, local))) => order == Equal && text.split('+').nth(1) == Some(local),
        (None, None) => order == Equal,
    };
    Some(match sign {
        "==" => is_equal,
        "!=" => !is_equal,
        _ if start.is_some() => return None,
        "~=" if length > 2 => order != Less && version.compare_start(&bound, length - 1) == Equal,
        ">=" => order != Less,
        "<=" => order != Greater,
        // Neither takes the pre-releases or post-releases of its bound for other versions.
        "<" => {
            order == Less && !(is_same_release && version.is_prerelease() && !bound.is_prerelease())
        }
        ">" => {
            order == Greater && !(is_same_release && version.suffix[2] >= 0 && bound.suffix[2] < 0)
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_in_the_standards_order() {
        let ascending = "1.0.dev1 1.0a1.dev2 1.0a1 1.0-beta.2 1.0b2.post3 1.0rc1 1 1.0.post1.dev1 \
                         1.0-1 1.0.1 1.10 1!0.1";
        let versions: Vec<_> = ascending.split(' ').map(|it| Version::parse(it).unwrap()).collect();
        assert!(versions.is_sorted_by(|a, b| a.compare(b) == Less));
    }

    #[test]
    fn each_sign_matches_as_pip_has_it() {
        for (version, met, unmet) in [
            ("1.4.2", "~=1.4.0, ==1.*, >1.4, <=1.4.2.0", "~=1.3.0 !=1.4.* <1.4.2 ===1.4.2.0"),
            ("2.0rc1", "<2.0rc2, >=2.0b1", "<2.0 ==2.0"),
            ("2.0.post1+x", "==2.0.post1, ==2.0.post1+x", ">2.0 ==2.0.post1+y"),
        ] {
            assert_eq!(satisfies(version, met), Some(true), "{version}");
            assert!(unmet.split(' ').all(|it| satisfies(version, it) == Some(false)), "{version}");
        }
        for malformed in ["=1", "==", "==x", ">=1.*", "~=1", "1", "==99999999999999999999"] {
            assert_eq!(satisfies("1", malformed), None, "{malformed}");
        }
    }
}
