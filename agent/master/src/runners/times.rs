//! The times that `jobs.list_jobs` takes. They are in UTC, as a job's `StartTime` is.

use skosh_data::calendar::{Civil, WallTime};

pub(super) const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// Reads `2026-03-16 19:00`, or `2026, Mar 16 19:00:05.25` with its date in any order. A missing date
/// is that of `today`, and a missing time is midnight.
pub(super) fn parse(text: &str, today: WallTime) -> Option<WallTime> {
    let mut civil = Civil { hour: 0, minute: 0, second: 0, micros: 0, ..today.utc() };
    let spaced = match text.as_bytes().get(10) {
        Some(b'T') => text.replacen('T', " ", 1),
        _ => text.into(),
    };
    let mut words =
        spaced.trim_end_matches('Z').split([' ', ',']).filter(|it| !it.is_empty()).peekable();
    words.peek()?;
    for word in words {
        let month = MONTHS
            .iter()
            .position(|it| word.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(it)));
        match (month, word.parse()) {
            (Some(index), _) => civil.month = index as u32 + 1,
            (_, Ok(year @ 1000..)) => civil.year = year,
            (_, Ok(day)) => civil.day = day,
            _ if word.contains(':') => read_clock(word, &mut civil)?,
            _ => {
                let [year @ 1000..=9999, month, day] = numbers(word, &['-', '/'])?[..] else {
                    return None;
                };
                (civil.year, civil.month, civil.day) = (year, month, day);
            }
        }
    }
    WallTime::from_utc(civil)
}

fn numbers(text: &str, separators: &[char]) -> Option<Vec<u32>> {
    text.split(separators).map(|part| part.parse().ok()).collect()
}

fn read_clock(word: &str, civil: &mut Civil) -> Option<()> {
    let (whole, fraction) = word.split_once('.').unwrap_or((word, "0"));
    (civil.hour, civil.minute, civil.second) = match numbers(whole, &[':'])?[..] {
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    civil.micros = format!("{fraction:0<6}").parse().ok().filter(|_| fraction.len() <= 6)?;
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_salt_prints_it_or_as_iso_has_it_and_nothing_is_guessed() {
        let today = WallTime::from_jid("20260102030405060708").unwrap();
        let read = |text| parse(text, today).map(WallTime::jid);
        for text in
            ["2025, Mar 16 19:00:05.25", "2025-03-16T19:00:05.250Z", "16 march 2025 19:00:05.25"]
        {
            assert_eq!(read(text).unwrap(), "20250316190005250000", "{text}");
        }
        assert_eq!(read("2025/03/16").unwrap(), "20250316000000000000");
        assert_eq!(read("7:30").unwrap(), "20260102073000000000");
        for text in ["", "yesterday", "03/04/2025", "2025-13-01", "25:00", "7:30 pm", "1:00+02:00"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
