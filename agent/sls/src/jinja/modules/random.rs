//! `random`. A seed gives what it gives in Salt, since trees spread their schedules by it.

use super::{Context, Function, as_filter};
use crate::jinja::{
    budget,
    error::{Error, Result, fail},
    filters::{self, Random},
    python::{Arguments, Value, number},
};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "random.hash" => |_, arguments| {
            let [value, kind] = arguments.bind(["value", "algorithm"])?;
            filters::digest(kind.text_or("sha512")?, value.value()?.expect_bytes()?)
        },
        "random.str_encode" => |_, arguments| {
            let [value, encoder] = arguments.bind(["value", "encoder"])?;
            if encoder.text_or("base64")? != "base64" {
                return fail!("the encoder '{}' is not supported", encoder.text()?);
            }
            filters::filter("base64_encode")?.apply_alone(value.value()?, Arguments::default())
        },
        "random.get_str" => password,
        "random.rand_int" => |_, arguments| {
            let [start, end, seed] = arguments.bind(["start", "end", "seed"])?;
            choose(start.int_or(1)?, end.int_or(10)?.saturating_add(1), seed.given())
        },
        "random.seed" => |context, arguments| {
            let [range, seed] = arguments.bind(["range", "hash"])?;
            let id = context.globals.site.minion.id.as_str().into();
            choose(0, range.int_or(10)?, Some(seed.given().unwrap_or(&id)))
        },
        "random.sample" => |_, it| as_filter("random_sample", "value", it),
        "random.shuffle" => |_, it| as_filter("random_shuffle", "value", it),
        _ => return None,
    })
}

/// Python's `randrange`.
fn choose(start: i128, end: i128, seed: Option<&Value>) -> Result<Value> {
    match usize::try_from(end.saturating_sub(start)) {
        Ok(width @ 1..) => Ok(Value::Int(start + Random::seeded(seed)?.below(width) as i128)),
        _ => fail!("the range from {start} to {end} is empty, or too wide"),
    }
}

/// Whether a character is of one kind, such as a digit.
type Kind = fn(&char) -> bool;

fn password(_: &Context, arguments: Arguments) -> Result<Value> {
    let [length, chars, lower, upper, digits, punctuation, spaces, printable] =
        arguments.bind([
            "length",
            "chars",
            "lowercase",
            "uppercase",
            "digits",
            "punctuation",
            "whitespace",
            "printable",
        ])?;
    let mut alphabet: Vec<_> = chars.optional_text()?.unwrap_or_default().chars().collect();
    let takes_all = printable.flag(false)?;
    if takes_all || alphabet.is_empty() {
        let kinds: [(_, Kind); 5] = [
            (lower.flag(true)?, char::is_ascii_lowercase),
            (upper.flag(true)?, char::is_ascii_uppercase),
            (digits.flag(true)?, char::is_ascii_digit),
            (punctuation.flag(true)?, char::is_ascii_punctuation),
            (spaces.flag(false)?, |it| it.is_whitespace()),
        ];
        let is_wanted = |it: &char| kinds.iter().any(|(on, has)| (*on || takes_all) && has(it));
        alphabet = ('\0'..='~').filter(is_wanted).collect();
    }
    if alphabet.is_empty() {
        return fail!("there are no characters to choose from");
    }
    let length = number::count(number::int(&length.or(20))?);
    budget::check_text(length)?;
    budget::spend(length)?;
    // This is a secret, so each character comes from the system and not from Python's generator.
    let pick = |_| getrandom::u64().map(|it| alphabet[(it % alphabet.len() as u64) as usize]);
    let text: std::result::Result<String, _> = (0..length).map(pick).collect();
    text.map(Value::from).map_err(Error::new)
}
