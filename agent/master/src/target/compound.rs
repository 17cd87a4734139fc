//! Compound targets. `not` binds tightest and `or` loosest, as in Python.
//!
//! ```text
//! any    = all { "or" all }
//! all    = factor { "and" factor | "not" atom }
//! factor = [ "not" ] atom
//! atom   = "(" any ")" | LETTER [ DELIMITER ] "@" PATTERN | GLOB
//! ```

use skosh_data::text::quoted;

use super::{Fault, Kind, Rule, data::COLON, parser::Parser};

pub(super) const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

/// The words that are still to be read.
type Words<'a> = &'a [String];

pub(super) fn parse(parser: &mut Parser<'_>, mut words: Words<'_>) -> Result<Rule, Fault> {
    if words.is_empty() {
        return Err(Fault::Empty);
    }
    let rule = any(parser, &mut words)?;
    words.first().map_or(Ok(rule), |word| Err(misplaced(word)))
}

fn any(parser: &mut Parser<'_>, words: &mut Words<'_>) -> Result<Rule, Fault> {
    let mut rules = vec![all(parser, words)?];
    while skip(words, "or") {
        rules.push(all(parser, words)?);
    }
    Ok(joined(rules, Rule::Any))
}

fn all(parser: &mut Parser<'_>, words: &mut Words<'_>) -> Result<Rule, Fault> {
    let mut rules = vec![factor(parser, words)?];
    while skip(words, "and") || words.first().is_some_and(|word| word == "not") {
        rules.push(factor(parser, words)?);
    }
    Ok(joined(rules, Rule::All))
}

fn factor(parser: &mut Parser<'_>, words: &mut Words<'_>) -> Result<Rule, Fault> {
    let negated = skip(words, "not");
    let rule = atom(parser, words)?;
    Ok(if negated { Rule::Not(rule.into()) } else { rule })
}

fn atom(parser: &mut Parser<'_>, words: &mut Words<'_>) -> Result<Rule, Fault> {
    let word = words
        .split_off_first()
        .ok_or_else(|| Fault::Syntax("it ends where a matcher should follow".into()))?;
    if word == "(" {
        let rule = parser.nested(|parser| any(parser, words))?;
        return match words.split_off_first() {
            Some(word) if word == ")" => Ok(rule),
            Some(word) => Err(misplaced(word)),
            None => {
                Err(Fault::Syntax("a '(' is never closed; brackets need spaces around them".into()))
            }
        };
    }
    if OPERATORS.contains(&word.as_str()) {
        return Err(Fault::Syntax(format!("'{word}' stands where a matcher should")));
    }
    let (kind, delimiter, pattern) = matcher(word)?;
    // Salt takes `(a or b)` for two odd globs, and quietly finds nobody.
    let unopened = word.ends_with(')') && !word.contains('(');
    if word.starts_with('(') || (unopened && matches!(kind, Kind::Glob | Kind::List)) {
        let fault = format!("the bracket in {} needs spaces around it", quoted(word));
        parser.tolerate(Fault::Syntax(fault))?;
    }
    parser.term(kind, pattern, delimiter)
}

/// The kind, delimiter and pattern of a word such as `G@os:Debian` or `G|@path|C:*`.
fn matcher(word: &str) -> Result<(Kind, &str, &str), Fault> {
    let glob = Ok((Kind::Glob, COLON, word));
    let Some((letter, rest)) = word.split_at_checked(1) else { return glob };
    let kind = match letter {
        "G" => Kind::Grain,
        "P" => Kind::GrainPcre,
        "I" => Kind::Pillar,
        "J" => Kind::PillarPcre,
        "L" => Kind::List,
        "N" => Kind::Nodegroup,
        "S" => Kind::Ipcidr,
        "E" => Kind::Pcre,
        "R" | "T" | "M" if rest.starts_with('@') => {
            return Err(Fault::Unsupported(format!("Skosh has no {letter}@ matcher")));
        }
        _ => return glob,
    };
    let (delimiter, after) = rest.split_at(rest.chars().next().map_or(0, char::len_utf8));
    match after.strip_prefix('@') {
        Some(pattern) if "GPIJ".contains(letter) => Ok((kind, delimiter, pattern)),
        _ if rest == "@" => Err(Fault::Syntax(format!("nothing follows '{word}'"))),
        _ if delimiter == "@" => Ok((kind, COLON, after)),
        _ => glob,
    }
}

fn skip(words: &mut Words<'_>, operator: &str) -> bool {
    words.first().is_some_and(|word| word == operator) && words.split_off_first().is_some()
}

fn joined(rules: Vec<Rule>, join: fn(Vec<Rule>) -> Rule) -> Rule {
    <[Rule; 1]>::try_from(rules).map_or_else(join, |[only]| only)
}

fn misplaced(word: &str) -> Fault {
    Fault::Syntax(match word {
        ")" => "a ')' has no '('".into(),
        _ => format!("'and' or 'or' is missing before {}", quoted(word)),
    })
}
