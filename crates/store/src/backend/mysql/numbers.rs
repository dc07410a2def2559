//! Exact numbers beyond the 65 digits of `DECIMAL`. They are stored as text, which any client can read.

use bigdecimal::BigDecimal;
use chainwake_schema::Decimal;

use crate::backend::average;
use crate::error::{Result, StoreError};

/// Room for the key of any number that may be indexed.
pub(super) const KEY_BYTES: usize = 520;
/// Ten billion such numbers have a sum that `DECIMAL(65, 18)` holds.
const NATIVE: &str = "'^-{0,1}[0-9]{1,37}([.][0-9]{1,18}){0,1}$'";

/// Bytes that sort as the number does: its sign, the length of its whole part, and its digits.
/// For a negative number all of that is turned around, with `j` for 0 down to `a` for 9.
pub(super) fn key(number: &Decimal) -> String {
    let (is_negative, whole, _) = number.parts();
    let turn = |letter: char| letter.to_digit(10).map_or(letter, |digit| char::from(b'j' - digit as u8));
    match is_negative {
        true => {
            format!("0{:04}{}~", 9998 - whole.len(), number.as_str().chars().map(turn).collect::<String>())
        }
        false => format!("1{:04}{number}", whole.len()),
    }
}

/// The same in SQL.
pub(super) fn key_of(text: &str) -> String {
    let length = format!("LENGTH(SUBSTRING_INDEX({text}, '.', 1))");
    let turned = (0..10).fold(text.to_owned(), |inner, digit| {
        format!("REPLACE({inner}, '{digit}', '{}')", char::from(b'j' - digit))
    });
    format!(
        "CAST(IF(LEFT({text}, 1) = '-', CONCAT('0', 9999 - {length}, {turned}, '~'), CONCAT(10000 + {length}, {text})) AS BINARY)"
    )
}

/// The server adds up what it can and lists the rest, for [`finish_total`]. `what` is `sum` or `avg`.
pub(super) fn total(what: &str, value: &str) -> String {
    let text = format!("CAST({value} AS CHAR)");
    let native = format!("SUM(CAST(IF({text} REGEXP {NATIVE}, {text}, '0') AS DECIMAL(65, 18)))");
    let rest = format!("IF({text} REGEXP {NATIVE}, NULL, {text})");
    format!(
        "IF(COUNT({value}) = 0, NULL, CONCAT_WS(' ', '{what}', COUNT({value}), COALESCE(SUM(LENGTH({rest}) + 1), 0), {native}, GROUP_CONCAT({rest} SEPARATOR ' ')))"
    )
}

/// The number that a [`total`] stands for, or `None` for any other text.
pub(super) fn finish_total(text: &str) -> Result<Option<String>> {
    let words: Vec<_> =
        if text.starts_with(['s', 'a']) { text.split(' ').collect() } else { return Ok(None) };
    let [what, count, listed_bytes, native, rest @ ..] = &words[..] else { return Ok(None) };
    // The server cuts a long list short without an error.
    if listed_bytes.parse() != Ok(rest.iter().map(|number| number.len() + 1).sum::<usize>()) {
        return Err(StoreError::OverLimit(
            "the long numbers of one sum pass the server's max_allowed_packet".into(),
        ));
    }
    let sum =
        rest.iter().chain([native]).map(|number| number.parse::<BigDecimal>()).sum::<Result<BigDecimal, _>>();
    let sum = sum.map_err(|cause| StoreError::damaged("a number", cause))?;
    let total = if *what == "avg" { average(sum, count.parse().unwrap_or(1)) } else { sum };
    Ok(Some(total.normalized().to_plain_string()))
}
