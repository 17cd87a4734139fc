//! Salt's `strftime`. Times are in UTC, and names in English.

use std::time::{SystemTime, UNIX_EPOCH};

use skosh_data::calendar::{Civil, WallTime};

use super::Filter::{self, Plain};
use crate::jinja::{
    budget,
    error::{Error, Result, error, fail},
    python::{Value, print},
};

const DAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const MICROS_PER_DAY: u64 = 86_400_000_000;
/// The first second of the year 10000.
const END_OF_TIME: f64 = 253_402_300_800.0;

pub(super) fn find(name: &str) -> Option<Filter> {
    matches!(name, "strftime" | "date_format").then_some(Plain(|value, arguments| {
        let [pattern] = arguments.bind(["format"])?;
        format(read(value)?, pattern.text_or("%Y-%m-%d")?).map(Value::from)
    }))
}

fn read(value: &Value) -> Result<WallTime> {
    let from_seconds = |seconds: f64| {
        (0.0..END_OF_TIME).contains(&seconds).then(|| WallTime((seconds * 1e6).round() as u64))
    };
    let time = match value.defined()?.as_str() {
        None if value.is_none() => Some(now()?),
        None => value.as_float().and_then(from_seconds),
        Some("now") => Some(WallTime(now()?.0 / 1_000_000 * 1_000_000)),
        // Salt takes fewer digits for a year, a date or a time of day.
        Some(text) if text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()) == 10 => {
            text.parse().ok().and_then(from_seconds)
        }
        Some(text) => read_date(text),
    };
    let spelt = print::repr(value)?;
    time.ok_or_else(|| error!("the time {spelt} is not supported: give seconds since 1970, or a date such as 2026-12-25"))
}

fn now() -> Result<WallTime> {
    Ok(WallTime(
        SystemTime::now().duration_since(UNIX_EPOCH).map_err(Error::new)?.as_micros() as u64
    ))
}

/// Reads `2026-12-25` or `2026/12/25`, with or without a time such as `08:30` or `08:30:15`.
fn read_date(text: &str) -> Option<WallTime> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "0:0"));
    let numbers = |text: &str, by: &[char]| {
        text.split(by).map(|it| it.parse().ok()).collect::<Option<Vec<u32>>>()
    };
    let [year, month, day] = numbers(date, &['-', '/'])?[..] else { return None };
    let (hour, minute, second) = match numbers(time, &[':'])?[..] {
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    WallTime::from_utc(Civil { year, month, day, hour, minute, second, micros: 0 })
}

fn format(time: WallTime, pattern: &str) -> Result<String> {
    let (mut out, mut rest) = (String::new(), pattern.chars().peekable());
    while let Some(c) = rest.next() {
        if c != '%' {
            out.push(c);
            continue;
        }
        budget::check_text(out.len())?;
        let flag = rest.next_if(|flag| "-_0".contains(*flag));
        match (field(time, rest.next().unwrap_or('%'))?, flag) {
            (Field::Text(text), _) => out.push_str(&text),
            (Field::Zeroed(number, _) | Field::Spaced(number), Some('-')) => {
                out.push_str(&number.to_string())
            }
            (Field::Zeroed(number, width), Some('_')) => out.push_str(&format!("{number:width$}")),
            (Field::Zeroed(number, width), _) => out.push_str(&format!("{number:0width$}")),
            (Field::Spaced(number), Some('0')) => out.push_str(&format!("{number:02}")),
            (Field::Spaced(number), _) => out.push_str(&format!("{number:2}")),
        }
    }
    Ok(out)
}

enum Field {
    Text(String),
    /// A number, and the width to which zeros fill it.
    Zeroed(u32, usize),
    /// A number that a space fills to a width of two.
    Spaced(u32),
}

/// The day's number in its year, from 0.
fn day_of_year(time: WallTime) -> u32 {
    let start = WallTime::from_utc(Civil { month: 1, day: 1, ..time.utc() }).unwrap_or(time);
    ((time.0 - start.0) / MICROS_PER_DAY) as u32
}

fn field(time: WallTime, code: char) -> Result<Field> {
    use Field::{Spaced, Text, Zeroed};
    let Civil { year, month, day, hour, minute, second, micros } = time.utc();
    // 1970 began on a Thursday.
    let weekday = ((time.0 / MICROS_PER_DAY + 4) % 7) as u32;
    let since_monday = (weekday + 6) % 7;
    // A week of ISO's calendar belongs to the year that has its Thursday.
    let thursday = WallTime(time.0 + 3 * MICROS_PER_DAY - u64::from(since_monday) * MICROS_PER_DAY);
    let (day_name, month_name) = (DAYS[weekday as usize], MONTHS[month as usize - 1]);
    let composed = |pattern| format(time, pattern).map(Text);
    Ok(match code {
        'Y' => Zeroed(year, 1),
        'y' => Zeroed(year % 100, 2),
        'C' => Zeroed(year / 100, 2),
        'G' => Zeroed(thursday.utc().year, 1),
        'g' => Zeroed(thursday.utc().year % 100, 2),
        'm' => Zeroed(month, 2),
        'd' => Zeroed(day, 2),
        'e' => Spaced(day),
        'j' => Zeroed(day_of_year(time) + 1, 3),
        'U' => Zeroed((day_of_year(time) + 7 - weekday) / 7, 2),
        'W' => Zeroed((day_of_year(time) + 7 - since_monday) / 7, 2),
        'V' => Zeroed(day_of_year(thursday) / 7 + 1, 2),
        'w' => Zeroed(weekday, 1),
        'u' => Zeroed(since_monday + 1, 1),
        'H' => Zeroed(hour, 2),
        'k' => Spaced(hour),
        'I' => Zeroed((hour + 11) % 12 + 1, 2),
        'l' => Spaced((hour + 11) % 12 + 1),
        'M' => Zeroed(minute, 2),
        'S' => Zeroed(second, 2),
        'f' => Zeroed(micros, 6),
        's' => Text((time.0 / 1_000_000).to_string()),
        'A' => Text(day_name.into()),
        'a' => Text(day_name[..3].into()),
        'B' => Text(month_name.into()),
        'b' | 'h' => Text(month_name[..3].into()),
        'p' => Text(if hour < 12 { "AM" } else { "PM" }.into()),
        'P' => Text(if hour < 12 { "am" } else { "pm" }.into()),
        // Salt's times have no zone.
        'z' | 'Z' => Text(String::new()),
        'n' => Text("\n".into()),
        't' => Text("\t".into()),
        '%' => Text("%".into()),
        'c' => composed("%a %b %e %T %Y")?,
        'D' | 'x' => composed("%m/%d/%y")?,
        'F' => composed("%Y-%m-%d")?,
        'R' => composed("%H:%M")?,
        'r' => composed("%I:%M:%S %p")?,
        'T' | 'X' => composed("%H:%M:%S")?,
        _ => return fail!("the time format %{code} is not supported"),
    })
}
