//! Unified diffs as Salt shows them: the longest run of equal lines first, then each side of it.

use std::{fmt::Write, ops::Range};

/// Larger files are replaced without a diff.
pub const MAX_FILE: u64 = 512 * 1024;
/// A diff is cut here, so that a run's result stays small.
const MAX_DIFF: usize = 64 * 1024;
/// The most pairs of lines that are compared. Past it a diff is still true, but longer than need be.
const MAX_COMPARISONS: usize = 16 << 20;
/// The most lines of two texts that are listed to be compared.
const LISTED_LINES: usize = 1 << 18;
const CONTEXT: usize = 3;

/// Old lines, and the new ones that take their place.
type Change = (Range<usize>, Range<usize>);

/// The lines of a text.
pub type Lines<'a> = Box<dyn Iterator<Item = &'a str> + 'a>;

/// The diff of two texts that have their line ends. It is empty if they are equal.
pub fn of_texts(old: &str, new: &str) -> String {
    of_split([old, new], |text| Box::new(text.split_inclusive('\n')), "")
}

/// As [`of_lines`], for the lines that `split` finds. Of a long text only the lines from the first
/// change to the last are listed in memory, and only if they are few enough to be compared.
pub fn of_split(texts: [&str; 2], split: fn(&str) -> Lines<'_>, between: &str) -> String {
    let [old, new] = texts.map(|text| move |skipped| split(text).skip(skipped));
    let [mut old_len, mut new_len] = [old, new].map(|lines| lines(0).count());
    let (all_old, mut start) = (old_len, 0);
    if old_len.saturating_mul(new_len) > MAX_COMPARISONS / 4 {
        start = old(0).zip(new(0)).take_while(|(a, b)| a == b).count();
        let shared = old_len.min(new_len) - start;
        let ends = old(old_len - shared).zip(new(new_len - shared));
        let equal = ends.fold(0, |run, (a, b)| if a == b { run + 1 } else { 0 });
        (old_len, new_len) = (old_len - start - equal, new_len - start - equal);
    }
    let mut found = vec![(0..old_len, 0..new_len)];
    if old_len.saturating_mul(new_len) <= MAX_COMPARISONS && old_len + new_len <= LISTED_LINES {
        let [old, new] = [(old, old_len), (new, new_len)]
            .map(|(lines, len)| lines(start).take(len).collect::<Vec<_>>());
        found = changes(&old, &new);
    }
    for (a, b) in &mut found {
        (*a, *b) = (a.start + start..a.end + start, b.start + start..b.end + start);
    }
    render(&found, texts.map(split), all_old, between, CONTEXT)
}

/// `between` goes between any two lines of the result.
pub fn of_lines(old: &[&str], new: &[&str], between: &str) -> String {
    with_context(old, new, between, CONTEXT)
}

/// As [`of_lines`], with so many equal lines around each change.
pub fn with_context(old: &[&str], new: &[&str], between: &str, context: usize) -> String {
    let lines = [old, new].map(|lines| Box::new(lines.iter().copied()) as Lines<'_>);
    render(&changes(old, new), lines, old.len(), between, context)
}

fn render(
    changes: &[Change],
    texts: [Lines<'_>; 2],
    old_len: usize,
    between: &str,
    context: usize,
) -> String {
    let (mut out, mut texts) = (Output::default(), texts.map(|lines| (lines, 0)));
    for hunk in changes.chunk_by(|(a, _), (b, _)| b.start - a.end <= 2 * context) {
        let (Some((a, b)), Some((y, z))) = (hunk.first(), hunk.last()) else { continue };
        if out.text.is_empty() {
            let _ = write!(out, "--- \n{between}+++ \n");
        }
        let (before, after) = (a.start.min(context), (old_len - y.end).min(context));
        let [left, right] =
            [a.start - before..y.end + after, b.start - before..z.end + after].map(|lines| {
                match lines.len() {
                    0 => format!("{},0", lines.start),
                    1 => lines.end.to_string(),
                    count => format!("{},{count}", lines.start + 1),
                }
            });
        let _ = writeln!(out, "{between}@@ -{left} +{right} @@");
        let mut show = |sign: &str, range: Range<usize>| {
            let (lines, passed) = &mut texts[usize::from(sign == "+")];
            if !range.is_empty() {
                let skipped = range.start - std::mem::replace(passed, range.end);
                for line in lines.skip(skipped).take(range.len()) {
                    let _ = write!(out, "{between}{sign}{line}");
                }
            }
        };
        let mut next = a.start - before;
        for (gone, come) in hunk {
            show(" ", next..gone.start);
            show("-", gone.clone());
            show("+", come.clone());
            next = gone.end;
        }
        show(" ", next..next + after);
    }
    match out {
        Output { text, cut: 0 } => text,
        Output { text, cut } => format!("{text}\n[{cut} more bytes of the diff were cut]\n"),
    }
}

/// The start of a diff, and how many bytes came after it.
#[derive(Default)]
struct Output {
    text: String,
    cut: usize,
}

impl Write for Output {
    fn write_str(&mut self, piece: &str) -> std::fmt::Result {
        let room = if self.cut == 0 { MAX_DIFF - self.text.len() } else { 0 };
        let kept = piece.floor_char_boundary(room);
        self.text += &piece[..kept];
        self.cut += piece.len() - kept;
        Ok(())
    }
}

/// The changes in order, with at least one equal line between any two.
fn changes(old: &[&str], new: &[&str]) -> Vec<Change> {
    let (mut found, mut budget) = (Vec::new(), MAX_COMPARISONS);
    let mut waiting = vec![(0..old.len(), 0..new.len())];
    while let Some((mut a, mut b)) = waiting.pop() {
        let cost = |a: &Range<usize>, b: &Range<usize>| a.len().saturating_mul(b.len());
        if cost(&a, &b) > budget / 4 {
            while cost(&a, &b) > 0 && old[a.start] == new[b.start] {
                (a.start, b.start) = (a.start + 1, b.start + 1);
            }
            while cost(&a, &b) > 0 && old[a.end - 1] == new[b.end - 1] {
                (a.end, b.end) = (a.end - 1, b.end - 1);
            }
        }
        let (mut i, mut j, mut len) = (0, 0, 0);
        if let Some(left) = budget.checked_sub(cost(&a, &b)) {
            budget = left;
            (i, j, len) = longest_run(&old[a.clone()], &new[b.clone()]);
        }
        if len > 0 {
            waiting.push((a.start + i + len..a.end, b.start + j + len..b.end));
            waiting.push((a.start..a.start + i, b.start..b.start + j));
        } else if a.len() + b.len() > 0 {
            found.push((a, b));
        }
    }
    found
}

/// The first of the longest runs of equal lines: where it starts in each list, and its length.
fn longest_run(old: &[&str], new: &[&str]) -> (usize, usize, usize) {
    let (mut best, mut runs) = ((0, 0, 0), vec![0; new.len()]);
    for (i, line) in old.iter().enumerate() {
        let mut diagonal = 0;
        for (j, (other, run)) in new.iter().zip(&mut runs).enumerate() {
            let len = if line == other { diagonal + 1 } else { 0 };
            diagonal = std::mem::replace(run, len);
            if len > best.2 {
                best = (i + 1 - len, j + 1 - len, len);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(range: Range<usize>) -> String {
        range.map(|number| format!("{number}\n")).collect()
    }

    #[test]
    fn one_change_in_a_long_file_makes_one_small_hunk() {
        let old = numbers(0..50_000);
        let diff = of_texts(&old, &old.replace("\n25000\n", "\nx\n"));
        let hunk = " 24997\n 24998\n 24999\n-25000\n+x\n 25001\n 25002\n 25003\n";
        assert_eq!(diff, format!("--- \n+++ \n@@ -24998,7 +24998,7 @@\n{hunk}"));
        assert_eq!(of_texts(&old, &old), "");
    }

    #[test]
    fn long_texts_give_the_diff_that_their_listed_lines_give() {
        let (old, blank) = (numbers(0..5000), "\n".repeat(5000));
        for (old, new) in [
            (&old, old.replace("\n2500\n", "\n").replace("\n2600\n", "\nx\ny\n")),
            (&old, format!("first\n{old}")),
            (&old, format!("{old}last")),
            (&old, format!("first\n{old}last")),
            (&blank, format!("{blank}\n")),
        ] {
            let [a, b] = [old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
            assert_eq!(of_texts(old, &new), of_lines(&a, &b, ""));
        }
    }

    #[test]
    fn files_with_too_much_to_compare_give_a_true_diff_that_is_cut() {
        let diff = of_texts(&numbers(0..50_000), &numbers(1..50_001));
        assert!(diff.starts_with("--- \n+++ \n@@ -1,50000 +1,50000 @@\n-0\n-1\n"));
        assert!(diff.len() < MAX_DIFF + 64 && diff.ends_with("bytes of the diff were cut]\n"));
    }
}
