//! Dates and times of day. Nothing here reads a clock.

mod moments;

use std::fmt;

pub use self::moments::{BadMoments, Moments};

/// Microseconds since 1970. The system's clock can jump either way, so no timer uses this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WallTime(pub u64);

/// A date and time in UTC. Months and days count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Civil {
    pub year: u32,
    pub month: u32,
    pub day: u32,
    pub hour: u32,
    pub minute: u32,
    pub second: u32,
    pub micros: u32,
}

impl WallTime {
    /// This time as a job id, which is how Salt makes them.
    pub fn jid(self) -> String {
        let Civil { year, month, day, hour, minute, second, micros } = self.utc();
        format!("{year:04}{month:02}{day:02}{hour:02}{minute:02}{second:02}{micros:06}")
    }

    /// The reverse of [`jid`](Self::jid).
    pub fn from_jid(jid: &str) -> Option<Self> {
        let part = |start, end| jid.get(start..end)?.parse().ok();
        let (year, month, day) = (part(0, 4)?, part(4, 6)?, part(6, 8)?);
        let (hour, minute, second) = (part(8, 10)?, part(10, 12)?, part(12, 14)?);
        Self::from_utc(Civil { year, month, day, hour, minute, second, micros: part(14, 20)? })
            .filter(|time| time.jid() == jid)
    }

    /// `None` unless there is such a time, from 1970 to 9999.
    pub fn from_utc(civil: Civil) -> Option<Self> {
        let Civil { year, month, day, hour, minute, second, micros } = civil;
        (1970..=9999).contains(&year).then_some(())?;
        let years: u32 = (1970..year).map(|year| 365 + leap_days(year)).sum();
        let months: u32 = month_lengths(year).get(..month.checked_sub(1)? as usize)?.iter().sum();
        let days =
            u64::from(years + months) + u64::from(day.checked_sub(1).filter(|&day| day < 31)?);
        let minutes = (days * 24 + u64::from(hour)) * 60 + u64::from(minute);
        let seconds = minutes * 60 + u64::from(second);
        Some(Self(seconds.checked_mul(1_000_000)?.checked_add(micros.into())?))
            .filter(|time| time.utc() == civil)
    }

    pub fn utc(self) -> Civil {
        const DAYS_IN_400_YEARS: u32 = 146_097;
        let seconds = self.0 / 1_000_000;
        let (days, of_day) = ((seconds / 86_400) as u32, (seconds % 86_400) as u32);
        let mut year = 1970 + days / DAYS_IN_400_YEARS * 400;
        let (mut month, mut day) = (1, days % DAYS_IN_400_YEARS);
        while day >= 365 + leap_days(year) {
            day -= 365 + leap_days(year);
            year += 1;
        }
        for length in month_lengths(year) {
            if day < length {
                break;
            }
            day -= length;
            month += 1;
        }
        Civil {
            year,
            month,
            day: day + 1,
            hour: of_day / 3600,
            minute: of_day / 60 % 60,
            second: of_day % 60,
            micros: (self.0 % 1_000_000) as u32,
        }
    }
}

/// The lengths of January to November. December takes whatever days are left.
fn month_lengths(year: u32) -> [u32; 11] {
    [31, 28 + leap_days(year), 31, 30, 31, 30, 31, 31, 30, 31, 30]
}

fn leap_days(year: u32) -> u32 {
    (year.is_multiple_of(4) && !year.is_multiple_of(100) || year.is_multiple_of(400)).into()
}

impl fmt::Display for WallTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Civil { year, month, day, hour, minute, second, .. } = self.utc();
        write!(f, "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}Z")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_follow_the_leap_year_rules() {
        for (seconds, text) in [
            (0, "1970-01-01 00:00:00Z"),
            (951_868_799, "2000-02-29 23:59:59Z"),
            (1_798_761_599, "2026-12-31 23:59:59Z"),
            (4_107_542_400, "2100-03-01 00:00:00Z"),
            (253_402_300_799, "9999-12-31 23:59:59Z"),
        ] {
            assert_eq!(WallTime(seconds * 1_000_000).to_string(), text);
            let time = WallTime(seconds * 1_000_000 + 7);
            assert_eq!(WallTime::from_jid(&time.jid()), Some(time));
        }
        assert_eq!(WallTime(u64::MAX).utc().micros, 551_615);
    }
}
