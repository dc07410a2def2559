//! Values in PostgreSQL's binary formats.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use chainwake_schema::{DateTime, Decimal, Field, Kind, Row, Scalar, Value};
use postgres_protocol::types::{self as wire, ArrayDimension};
use tokio_postgres::Column;
use tokio_postgres::fallible_iterator::FallibleIterator;
use tokio_postgres::types::{self, FromSql, IsNull, ToSql, Type, to_sql_checked};

use super::numeric;

pub(super) type CodecError = Box<dyn std::error::Error + Send + Sync>;

pub(super) const COPY_HEADER: Bytes = Bytes::from_static(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0");
pub(super) const COPY_TRAILER: Bytes = Bytes::from_static(b"\xff\xff");
/// PostgreSQL counts time from the year 2000.
const EPOCH_MICROS: i64 = 946_684_800_000_000;
const JSONB_VERSION: u8 = 1;

/// A parameter.
#[derive(Debug)]
pub(super) struct Bound<'a>(pub(super) &'a Value);

/// Rows as one parameter: an array of the table's own row type.
#[derive(Debug)]
pub(super) struct Records<'a> {
    pub(super) fields: &'a [Field],
    pub(super) rows: &'a [Row],
}

/// A column of a result, not yet decoded.
pub(super) struct Raw<'a>(pub(super) Option<&'a [u8]>);

pub(super) fn copy_rows(rows: &[Row], columns: &[Column]) -> Result<Bytes, CodecError> {
    let mut out = BytesMut::with_capacity(rows.len() * columns.len() * 40);
    for row in rows {
        out.put_u16(columns.len() as u16);
        for (value, column) in row.iter().zip(columns) {
            encode_sized(value, column.type_(), &mut out)?;
        }
    }
    Ok(out.freeze())
}

fn encode_sized(value: &Value, ty: &Type, out: &mut BytesMut) -> Result<(), CodecError> {
    let start = out.len();
    out.put_i32(-1);
    if !value.is_null() {
        encode(value, ty, out)?;
        let size = i32::try_from(out.len() - start - 4)?;
        out[start..start + 4].copy_from_slice(&size.to_be_bytes());
    }
    Ok(())
}

fn encode(value: &Value, ty: &Type, out: &mut BytesMut) -> Result<(), CodecError> {
    match (value, ty) {
        (_, &Type::JSONB) => {
            out.put_u8(JSONB_VERSION);
            serde_json::to_writer(out.writer(), &value.to_json())?;
        }
        (Value::Text(text), _) => out.extend_from_slice(text.as_bytes()),
        (Value::Bytes(bytes), _) => out.extend_from_slice(bytes),
        (Value::Bool(flag), _) => out.put_u8(u8::from(*flag)),
        (Value::Int(number), &Type::INT4) => out.put_i32(i32::try_from(*number)?),
        (Value::Int(number), _) => out.put_i64(*number),
        (Value::Float(number), _) => numeric::encode(&Decimal::parse(&number.to_string())?, out),
        (Value::Decimal(number), _) => numeric::encode(number, out),
        (Value::DateTime(time), _) => out.put_i64(time.micros() - EPOCH_MICROS),
        (Value::List(items), _) => encode_array(items, ty, out, |item, ty, out| {
            if !item.is_null() {
                encode(item, ty, out)?;
            }
            Ok(item.is_null())
        })?,
        (Value::Null | Value::Json(_), _) => return Err(format!("a value does not fit the type {ty}").into()),
    }
    Ok(())
}

/// `encode_item` says whether the item was null.
fn encode_array<T>(
    items: &[T],
    ty: &Type,
    out: &mut BytesMut,
    encode_item: impl Fn(&T, &Type, &mut BytesMut) -> Result<bool, CodecError>,
) -> Result<(), CodecError> {
    use postgres_protocol::IsNull::{No, Yes};
    let item_type = item_type(ty)?;
    let dimension = ArrayDimension { len: items.len().try_into()?, lower_bound: 1 };
    let encode = |item, out: &mut BytesMut| Ok(if encode_item(item, item_type, out)? { Yes } else { No });
    wire::array_to_sql([dimension], item_type.oid(), items, encode, out)
}

fn item_type(ty: &Type) -> Result<&Type, CodecError> {
    if let types::Kind::Array(item) = ty.kind() {
        Ok(item)
    } else {
        Err(format!("{ty} is not an array").into())
    }
}

pub(super) fn decode(raw: Option<&[u8]>, ty: &Type, kind: &Kind) -> Result<Value, CodecError> {
    let Some(mut raw) = raw else { return Ok(Value::Null) };
    Ok(match (ty, kind) {
        (&Type::TEXT | &Type::VARCHAR, _) => Value::Text(str::from_utf8(raw)?.into()),
        (&Type::BYTEA, _) => Value::Bytes(raw.into()),
        (&Type::BOOL, _) => Value::Bool(raw.try_get_u8()? != 0),
        (&Type::INT4, _) => Value::Int(raw.try_get_i32()?.into()),
        (&Type::INT8, _) => Value::Int(raw.try_get_i64()?),
        (&Type::NUMERIC, Kind::Scalar(Scalar::Float)) => Value::float(numeric::decode(raw)?.parse()?)?,
        (&Type::NUMERIC, Kind::Scalar(scalar)) => Value::parse(*scalar, &numeric::decode(raw)?)?,
        (&Type::TIMESTAMPTZ, _) => {
            Value::DateTime(DateTime::from_micros(raw.try_get_i64()?.saturating_add(EPOCH_MICROS))?)
        }
        (&Type::JSONB, _) => {
            Value::from_json(kind, &serde_json::from_slice(raw.get(1..).unwrap_or_default())?)?
        }
        (_, Kind::List(item)) => {
            let (ty, array) = (item_type(ty)?, wire::array_from_sql(raw)?);
            Value::List(array.values().map(|raw| decode(raw, ty, &item.kind)).collect::<Vec<_>>()?.into())
        }
        _ => return Err(format!("a column has the unexpected type {ty}").into()),
    })
}

impl ToSql for Bound<'_> {
    fn to_sql(&self, ty: &Type, out: &mut BytesMut) -> Result<IsNull, CodecError> {
        if self.0.is_null() { Ok(IsNull::Yes) } else { encode(self.0, ty, out).map(|()| IsNull::No) }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl ToSql for Records<'_> {
    fn to_sql(&self, ty: &Type, out: &mut BytesMut) -> Result<IsNull, CodecError> {
        let types::Kind::Composite(columns) = item_type(ty)?.kind() else {
            return Err("not a row type".into());
        };
        // By name, since the schema may list its fields in another order than when the table was made.
        let position =
            |column: &types::Field| self.fields.iter().position(|field| field.column == column.name());
        let positions: Vec<_> = columns.iter().map(position).collect();
        encode_array(self.rows, ty, out, |row, _, out| {
            out.put_u32(columns.len() as u32);
            for (column, position) in columns.iter().zip(&positions) {
                out.put_u32(column.type_().oid());
                encode_sized(position.map_or(&Value::Null, |at| &row[at]), column.type_(), out)?;
            }
            Ok(false)
        })?;
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, CodecError> {
        Ok(Self(Some(raw)))
    }

    fn from_sql_null(_: &Type) -> Result<Self, CodecError> {
        Ok(Self(None))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
