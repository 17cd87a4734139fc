//! Shell-style patterns, by the rules of Python's `fnmatch`, which Salt uses everywhere.

/// Whether all of `text` fits `pattern`: `*`, `?`, `[abc]`, `[a-z]` and `[!abc]`. Case counts, a
/// backslash is an ordinary character, and so is a `[` that is never closed.
///
/// Only the last `*` is ever retried, so no pattern takes exponential time.
pub fn matches(mut pattern: &str, mut text: &str) -> bool {
    let mut retry: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            if rest.is_empty() {
                return true;
            }
            pattern = rest;
            retry = Some((pattern, text));
            continue;
        }
        let Some((next, later)) = split_first(text) else { return pattern.is_empty() };
        if let Some(rest) = step(pattern, next) {
            (pattern, text) = (rest, later);
            continue;
        }
        let Some((after_star, swallowed)) = retry else { return false };
        let Some((_, later)) = split_first(swallowed) else { return false };
        (pattern, text) = (after_star, later);
        retry = Some((pattern, text));
    }
}

/// Whether `pattern` holds a character that could make it fit more than itself.
pub fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}

/// What is left of `pattern`, if its first element fits `c`.
fn step(pattern: &str, c: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first == '['
        && let Some((fits, rest)) = class(rest, c)
    {
        return fits.then_some(rest);
    }
    (first == '?' || first == c).then_some(rest)
}

/// Tests `c` against the class at the start of `pattern`, which follows its `[`. Returns the result
/// and the rest of the pattern, or `None` if the class is never closed.
fn class(pattern: &str, c: char) -> Option<(bool, &str)> {
    let body = pattern.strip_prefix('!').unwrap_or(pattern);
    let negated = body.len() < pattern.len();
    // A `]` in first place is a member.
    let (_, rest) = split_first(body)?.1.split_once(']')?;
    let mut members = &body[..body.len() - rest.len() - 1];
    let mut found = false;
    while let Some((low, later)) = split_first(members) {
        let (high, later) = later.strip_prefix('-').and_then(split_first).unwrap_or((low, later));
        found |= (low..=high).contains(&c);
        members = later;
    }
    Some((found != negated, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_mean_to_python() {
        #[rustfmt::skip]
        let cases = [
            ("*", "", true), ("", "", true), ("", "a", false), ("?", "", false), ("?", "ö", true),
            ("web*", "web1.example", true), ("web*", "Web1", false), ("*b*c", "abxbxc", true),
            ("*b*c", "abxbxcd", false), ("a*", "a/b\nc", true), ("web[1-3]", "web2", true),
            ("web[1-3]", "web4", false), ("web[!1-3]", "web4", true), ("[^a]", "^", true),
            ("[^a]", "b", false), ("[]]", "]", true), ("[!]]", "]", false), ("[a-]", "-", true),
            ("[z-a]", "m", false), ("[!z-a]", "m", true), ("a[", "a[", true), ("[]", "[]", true),
            ("[*]", "*", true), ("[*]", "a", false), (r"\*", r"\a", true), ("[a-c-e]", "d", false),
        ];
        for (pattern, text, fits) in cases {
            assert_eq!(matches(pattern, text), fits, "{pattern} on {text}");
        }
    }

    #[test]
    fn a_pattern_that_makes_backtracking_explode_finishes() {
        assert!(!matches(&format!("{}b", "*a".repeat(200)), &"a".repeat(2000)));
    }
}
