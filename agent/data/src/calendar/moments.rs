//! `cron` and `when`: the moments that they name, in seconds of local time since 1970.

use crate::{
    calendar::{Civil, WallTime},
    text::quoted,
};

const DAY: u64 = 86_400;
/// The longest gap in any pattern is that between two leap days, around 2100.
const MAX_DAYS_AHEAD: u64 = 8 * 366;
const WEEKDAYS: &str = "sunday monday tuesday wednesday thursday friday saturday";
const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";

/// Each variant holds the text that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadMoments {
    #[error("expected five fields like '30 2 * * *', not {}", quoted(.0))]
    FieldCount(String),
    #[error("expected numbers from {least} to {most}, ranges or steps, not {}", quoted(.text))]
    Field { text: String, least: u64, most: u64 },
    #[error("{} never comes", quoted(.0))]
    Never(String),
    #[error(
        "expected a quoted time like '5:00pm', 'Monday 17:00' or '2030-01-31 17:00', not {}",
        quoted(.0)
    )]
    Time(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moments {
    Once(u64),
    Recurring(Pattern),
}

/// The sets of times that a cron line matches, with one bit for each number. Sunday is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    second: u64,
    minutes: u64,
    hours: u64,
    days: u64,
    months: u64,
    weekdays: u64,
    /// As in cron, if both the day of the month and the weekday are restricted, a match of either
    /// is enough.
    either_day: bool,
}

impl Moments {
    /// The first moment that is later than `time`.
    pub fn after(&self, time: u64) -> Option<u64> {
        let pattern = match self {
            Self::Once(moment) => return (*moment > time).then_some(*moment),
            Self::Recurring(pattern) => pattern,
        };
        let has = |set: u64, number: u64| set >> number & 1 == 1;
        for date in time / DAY..=time / DAY + MAX_DAYS_AHEAD {
            let Civil { month, day, .. } = WallTime(date.saturating_mul(DAY * 1_000_000)).utc();
            // 1970 began on a Thursday.
            let days = [has(pattern.days, day.into()), has(pattern.weekdays, (date + 4) % 7)];
            let is_day = if pattern.either_day { days != [false; 2] } else { days == [true; 2] };
            if !is_day || !has(pattern.months, month.into()) {
                continue;
            }
            for minute in 0..24 * 60 {
                let moment = date * DAY + minute * 60 + pattern.second;
                if moment > time
                    && has(pattern.hours, minute / 60)
                    && has(pattern.minutes, minute % 60)
                {
                    return Some(moment);
                }
            }
        }
        None
    }

    pub fn from_cron(text: &str) -> Result<Self, BadMoments> {
        let lower = text.to_ascii_lowercase();
        let line = match lower.trim() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            line => line,
        };
        let [minutes, hours, days, months, weekdays] =
            line.split_ascii_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(BadMoments::FieldCount(text.into()));
        };
        let week = field(weekdays, 0, 7, WEEKDAYS)?;
        let moments = Self::Recurring(Pattern {
            second: 0,
            minutes: field(minutes, 0, 59, "")?,
            hours: field(hours, 0, 23, "")?,
            days: field(days, 1, 31, "")?,
            months: field(months, 1, 12, MONTHS)?,
            weekdays: week | week >> 7,
            either_day: days != "*" && weekdays != "*",
        });
        moments.after(0).map(|_| moments).ok_or_else(|| BadMoments::Never(text.into()))
    }

    /// Reads a time of day, alone or with a weekday or a date.
    pub fn from_when(text: &str) -> Result<Self, BadMoments> {
        when(&text.to_ascii_lowercase()).ok_or_else(|| BadMoments::Time(text.into()))
    }
}

/// The index of a name, which may be shortened to three letters or more.
fn named(names: &str, word: &str) -> Option<u64> {
    names.split(' ').position(|name| word.len() >= 3 && name.starts_with(word)).map(|at| at as u64)
}

fn field(text: &str, least: u64, most: u64, names: &str) -> Result<u64, BadMoments> {
    let number = |word: &str| {
        let number = word.parse().ok().or_else(|| Some(least + named(names, word)?));
        number.filter(|number| (least..=most).contains(number))
    };
    let part = |part: &str| {
        let (span, step) = match part.split_once('/') {
            Some((span, step)) => (span, Some(step.parse().ok().filter(|&step| step > 0)?)),
            None => (part, None),
        };
        let (first, last) = match span.split_once('-') {
            // Sunday ends a week as well as it begins one.
            Some((first, "0" | "sun")) if names == WEEKDAYS => (number(first)?, most),
            Some((first, last)) => (number(first)?, number(last)?),
            None if span == "*" => (least, most),
            None => (number(span)?, if step.is_some() { most } else { number(span)? }),
        };
        let set = (first..=last).step_by(step.unwrap_or(1)).fold(0, |set, n| set | 1 << n);
        (set != 0).then_some(set)
    };
    text.split(',')
        .try_fold(0, |set, text| Some(set | part(text)?))
        .ok_or_else(|| BadMoments::Field { text: text.into(), least, most })
}

fn when(text: &str) -> Option<Moments> {
    let mut text = text.replace(" am", "am").replace(" pm", "pm");
    // ISO 8601 puts a `T` between the date and the time.
    if text.starts_with(|c: char| c.is_ascii_digit()) && text.get(10..11) == Some("t") {
        text.replace_range(10..11, " ");
    }
    let (mut time, mut day) = (None, None);
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        let is_time = word.contains(':') || word.ends_with('m');
        let slot = if is_time { &mut time } else { &mut day };
        slot.replace(word).is_none().then_some(())?;
    }
    let time = match time {
        Some(time) => time_of_day(time)?,
        None => day.map(|_| 0)?,
    };
    let weekdays = match day.map(|day| (day, named(WEEKDAYS, day))) {
        None => !0,
        Some((_, Some(weekday))) => 1 << weekday,
        Some((day, None)) => return Some(Moments::Once(date(day)? + time)),
    };
    Some(Moments::Recurring(Pattern {
        second: time % 60,
        minutes: 1 << (time / 60 % 60),
        hours: 1 << (time / 3600),
        days: !0,
        months: !0,
        weekdays,
        either_day: false,
    }))
}

fn numbers(text: &str, between: char) -> Option<Vec<u32>> {
    text.split(between).map(|part| part.parse().ok()).collect()
}

fn time_of_day(word: &str) -> Option<u64> {
    let morning = word.strip_suffix("am").map(|digits| (digits, 0));
    let half = morning.or(word.strip_suffix("pm").map(|digits| (digits, 12)));
    let (hour, minute, second) = match numbers(half.map_or(word, |(digits, _)| digits), ':')?[..] {
        [hour] => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = match half {
        Some((_, offset)) => (hour <= 12).then_some(hour % 12 + offset)?,
        None => hour,
    };
    (hour < 24 && minute < 60 && second < 60).then(|| (hour * 3600 + minute * 60 + second).into())
}

/// As Salt reads them, the month comes first in a date with slashes.
fn date(word: &str) -> Option<u64> {
    let (year, month, day) = match (numbers(word, '-').as_deref(), numbers(word, '/').as_deref()) {
        (Some(&[year, month, day]), _) | (_, Some(&[month, day, year])) => (year, month, day),
        _ => return None,
    };
    let midnight = Civil { year, month, day, hour: 0, minute: 0, second: 0, micros: 0 };
    Some(WallTime::from_utc(midnight)?.0 / 1_000_000)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    /// The next three, from noon on Friday, 25 December 2026.
    fn next(moments: Result<Moments, BadMoments>) -> String {
        let (moments, mut time) = (moments.unwrap(), date("2026-12-25").unwrap() + DAY / 2);
        let times = std::iter::from_fn(|| {
            time = moments.after(time)?;
            Some(WallTime(time * 1_000_000).to_string()[2..19].to_owned())
        });
        times.take(3).collect::<Vec<_>>().join(", ").replace(":00,", ",")
    }

    #[test]
    fn cron_lines_name_the_moments_that_cron_does() {
        for (line, times) in [
            ("*/25 * * * *", "26-12-25 12:25, 26-12-25 12:50, 26-12-25 13:00:00"),
            ("5,7 9-17/8 * * MON-fri", "26-12-25 17:05, 26-12-25 17:07, 26-12-28 09:05:00"),
            ("0 0 29 feb *", "28-02-29 00:00, 32-02-29 00:00, 36-02-29 00:00:00"),
            ("0 0 1 * 7", "26-12-27 00:00, 27-01-01 00:00, 27-01-03 00:00:00"),
            ("0 0 * * sat-sun", "26-12-26 00:00, 26-12-27 00:00, 27-01-02 00:00:00"),
            ("@monthly", "27-01-01 00:00, 27-02-01 00:00, 27-03-01 00:00:00"),
        ] {
            assert_eq!(next(Moments::from_cron(line)), times, "{line}");
        }
        for line in
            ["* * * *", "60 * * * *", "*/0 * * * *", "9-1 * * * *", "0 0 L * *", "0 0 30 2 *"]
        {
            assert!(Moments::from_cron(line).is_err(), "{line}");
        }
    }

    #[test]
    fn when_takes_a_time_with_a_weekday_or_a_date() {
        for (text, times) in [
            ("5:00pm", "26-12-25 17:00, 26-12-26 17:00, 26-12-27 17:00:00"),
            ("12 AM", "26-12-26 00:00, 26-12-27 00:00, 26-12-28 00:00:00"),
            ("Friday 12:00", "27-01-01 12:00, 27-01-08 12:00, 27-01-15 12:00:00"),
            ("12:00:30pm sat", "26-12-26 12:00:30, 27-01-02 12:00:30, 27-01-09 12:00:30"),
            ("2028-02-29T23:59:59", "28-02-29 23:59:59"),
            ("1/31/2027 4:00pm", "27-01-31 16:00:00"),
            ("2026-12-25 11:00", ""),
        ] {
            assert_eq!(next(Moments::from_when(text)), times, "{text}");
        }
        for text in ["", "1020", "24:00", "13pm", "2027-02-29 1:00", "mon tue 1:00", "tea time"] {
            assert!(Moments::from_when(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded::config())]
        #[test]
        fn no_text_is_a_crash(text in seeded::awkward_text()) {
            let _ = (Moments::from_when(&text), Moments::from_cron(&format!("{text} * * * *")));
        }
    }
}
