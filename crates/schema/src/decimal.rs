//! Exact numbers of any size.

use std::cmp::Ordering;
use std::fmt;

use bigdecimal::BigDecimal;

use crate::{InvalidValue, Text};

/// A `BigInt` or a `BigDecimal`, held as its shortest plain spelling.
///
/// These numbers only travel between handlers, databases and clients, all of which speak decimal,
/// so text is the cheapest form. Equal numbers have equal text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Decimal(Text<38>);

impl Decimal {
    /// The most digits in a number. It keeps any number within what a database can index.
    pub const MAX_DIGITS: usize = 4000;

    /// Reads a whole number, with an optional sign.
    pub fn parse_integer(text: &str) -> Result<Self, InvalidValue> {
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(InvalidValue::expected("a whole number in decimal digits", text));
        }
        let is_shortest = text == "0" || !(digits.starts_with('0') || text.starts_with('+'));
        if is_shortest && digits.len() <= Self::MAX_DIGITS {
            Ok(Self(text.into()))
        } else {
            Self::parse(text)
        }
    }

    /// Reads a number with an optional fraction and exponent.
    pub fn parse(text: &str) -> Result<Self, InvalidValue> {
        let too_long = || InvalidValue(format!("a number has at most {} digits", Self::MAX_DIGITS));
        if text.len() > 2 * Self::MAX_DIGITS {
            return Err(too_long());
        }
        let number: BigDecimal = (text.parse().ok())
            .filter(|number: &BigDecimal| number.fractional_digit_count().unsigned_abs() < 1 << 32)
            .ok_or_else(|| InvalidValue::expected("a decimal number", text))?;
        let number = number.normalized();
        let scale = number.fractional_digit_count();
        if (number.digits() as i64 - scale).max(0) + scale.max(0) > Self::MAX_DIGITS as i64 {
            return Err(too_long());
        }
        Ok(Self(number.to_plain_string().into()))
    }

    /// The plain spelling, without an exponent.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it is negative, and the digits before and after the point.
    pub fn parts(&self) -> (bool, &str, &str) {
        parts(&self.0)
    }

    /// Compares two plain spellings as numbers.
    pub fn compare_text(left: &str, right: &str) -> Ordering {
        let magnitude = |text| {
            let (negative, whole, fraction) = parts(text);
            (negative, (whole.len(), whole, fraction))
        };
        match (magnitude(left), magnitude(right)) {
            ((false, left), (false, right)) => left.cmp(&right),
            ((true, left), (true, right)) => right.cmp(&left),
            ((left_negative, _), (right_negative, _)) => right_negative.cmp(&left_negative),
        }
    }

    /// The spelling of a `BigDecimal` in the API: with an exponent below 1e-18 and from 1e21 up.
    pub fn to_api_string(&self) -> String {
        let (negative, whole, fraction) = self.parts();
        let exponent = match whole {
            "0" => fraction.find(|digit| digit != '0').map_or(0, |zeros| -1 - zeros as i64),
            _ => whole.len() as i64 - 1,
        };
        if (-18..21).contains(&exponent) {
            return self.to_string();
        }
        let digits = format!("{whole}{fraction}");
        let (first, rest) = digits.trim_matches('0').split_at(1);
        let sign = if negative { "-" } else { "" };
        let point = if rest.is_empty() { "" } else { "." };
        format!("{sign}{first}{point}{rest}e{exponent:+}")
    }
}

fn parts(text: &str) -> (bool, &str, &str) {
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = magnitude.split_once('.').unwrap_or((magnitude, ""));
    (magnitude.len() < text.len(), whole, fraction)
}

impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
