//! Points in time.

use std::fmt;

use jiff::{SignedDuration, civil};

use crate::InvalidValue;

const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// A moment in the years 1 to 9999, where ISO 8601 text sorts as time does.
///
/// Stored values are whole milliseconds. The operand of a filter may be finer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DateTime {
    micros: i64,
}

impl DateTime {
    /// From microseconds since 1970.
    pub fn from_micros(micros: i64) -> Result<Self, InvalidValue> {
        match micros {
            -62_135_596_800_000_000..253_402_300_800_000_000 => Ok(Self { micros }),
            _ => Err(InvalidValue("a DateTime lies in the years 1 to 9999".into())),
        }
    }

    /// From seconds since 1970, as blocks have it.
    pub fn from_seconds(seconds: u64) -> Result<Self, InvalidValue> {
        Self::from_micros(seconds.saturating_mul(1_000_000).try_into().unwrap_or(i64::MAX))
    }

    /// Reads ISO 8601 in UTC.
    pub fn parse(text: &str) -> Result<Self, InvalidValue> {
        let time: civil::DateTime = (text.strip_suffix('Z'))
            .filter(|local| local.as_bytes().get(10) == Some(&b'T') && !local[10..].contains(['+', '-', '[']))
            .and_then(|local| local.parse().ok())
            .ok_or_else(|| InvalidValue::expected("a time like 2024-12-31T23:59:59Z", text))?;
        Self::from_micros(time.duration_since(EPOCH).as_micros() as i64)
    }

    /// Microseconds since 1970.
    pub fn micros(self) -> i64 {
        self.micros
    }
}

/// ISO 8601 in UTC. The precision is the number of fractional digits: by default three, or six if needed.
impl fmt::Display for DateTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = formatter.precision().unwrap_or(if self.micros % 1000 == 0 { 3 } else { 6 });
        write!(formatter, "{:.digits$}Z", EPOCH.saturating_add(SignedDuration::from_micros(self.micros)))
    }
}
