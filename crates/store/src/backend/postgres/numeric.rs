//! PostgreSQL's binary `numeric`: a header, then digits in base 10,000 that are aligned at the point.

use std::fmt::Write;

use bytes::{Buf, BufMut, BytesMut};
use chainwake_schema::Decimal;

use super::codec::CodecError;

const NEGATIVE: u16 = 0x4000;

pub(super) fn encode(number: &Decimal, out: &mut BytesMut) {
    let (negative, whole, fraction) = number.parts();
    let (whole, fraction) = (whole.as_bytes(), fraction.as_bytes());
    let whole_groups = whole.len().div_ceil(4);
    out.put_u16((whole_groups + fraction.len().div_ceil(4)) as u16);
    out.put_i16(whole_groups as i16 - 1);
    out.put_u16(if negative { NEGATIVE } else { 0 });
    out.put_u16(fraction.len() as u16);
    let value = |digits: &[u8]| digits.iter().fold(0, |value, digit| value * 10 + u16::from(digit - b'0'));
    for group in whole.rchunks(4).rev() {
        out.put_u16(value(group));
    }
    for group in fraction.chunks(4) {
        out.put_u16(value(group) * 10u16.pow(4 - group.len() as u32));
    }
}

/// The shortest plain spelling.
pub(super) fn decode(mut raw: &[u8]) -> Result<String, CodecError> {
    let (count, weight, sign) = (raw.try_get_u16()?, i32::from(raw.try_get_i16()?), raw.try_get_u16()?);
    let _display_scale = raw.try_get_u16()?;
    if sign & !NEGATIVE != 0 {
        return Err("a number is not finite".into());
    }
    let mut text = String::from(if sign == NEGATIVE { "-" } else { "" });
    let last_weight = weight + 1 - i32::from(count);
    for place in (last_weight.min(0)..=weight.max(0)).rev() {
        let group = if (last_weight..=weight).contains(&place) { raw.try_get_u16()? } else { 0 };
        let (point, width) = (if place == -1 { "." } else { "" }, if place == weight.max(0) { 1 } else { 4 });
        write!(text, "{point}{group:0width$}")?;
    }
    if last_weight < 0 {
        text.truncate(text.trim_end_matches('0').len());
    }
    Ok(text)
}
