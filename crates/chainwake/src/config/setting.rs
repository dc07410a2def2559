//! Values in the config: the text that was written, with variables filled in, and where it stands.

use std::fmt::{self, Display};

use anyhow::{Error, Result, anyhow};
use chainwake_schema::names::suggestion;
use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Location, Spanned};

use super::CONFIG_FILE;
use super::environment::Environment;

/// Stand for the braces of `${…}` while the YAML is read, so that a variable needs no quotes inside `[…]`.
const OPEN: &str = "$\u{e000}";
const CLOSE: char = '\u{e001}';

pub(super) type Setting = Spanned<Written>;

pub(super) enum Written {
    Text(String),
    /// What YAML takes for a number or a boolean. An unquoted address is one, so the source is read instead.
    Bare,
    List(Vec<Setting>),
}

pub(super) struct Document {
    text: String,
    environment: Environment,
}

impl Document {
    pub(super) fn new(text: &str, environment: Environment) -> Self {
        let mut parts = text.split("${");
        let first = parts.next().unwrap_or_default().to_owned();
        let text = parts.fold(first, |text, part| {
            match part.split_once('}').filter(|(inside, _)| !inside.contains('\n')) {
                Some((inside, rest)) => format!("{text}{OPEN}{inside}{CLOSE}{rest}"),
                None => format!("{text}${{{part}"),
            }
        });
        Self { text, environment }
    }

    /// The error quotes no source line, which might hold a secret.
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_saphyr::from_str(&self.text).map_err(|error| {
            let cause = match error.without_snippet() {
                serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
                    let hint =
                        Some(suggestion(field, expected.iter().copied())).filter(|hint| !hint.is_empty());
                    format!(
                        "unknown key `{field}`{}",
                        hint.unwrap_or_else(|| format!("; the keys here are {}", expected.join(", ")))
                    )
                }
                serde_saphyr::Error::SerdeMissingField { field, .. } => {
                    format!("the key `{field}` is missing")
                }
                other => {
                    let message = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
                }
            };
            error_at(error.location(), cause)
        })
    }

    pub(super) fn error<T>(&self, at: &Spanned<T>, cause: impl Display) -> Error {
        error_at(Some(at.referenced), cause)
    }

    pub(super) fn one<T, E: Display>(
        &self,
        setting: &Setting,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T> {
        let written = match &setting.value {
            Written::Text(text) => text.clone(),
            Written::Bare => {
                let span = setting.defined.span();
                self.text.chars().skip(span.offset() as usize).take(span.len() as usize).collect()
            }
            Written::List(_) => return Err(self.error(setting, "expected one value, not a list")),
        };
        let text = self.fill_in(&written).map_err(|cause| self.error(setting, cause))?;
        parse(text.trim()).map_err(|cause| self.error(setting, cause))
    }

    pub(super) fn optional<T, E: Display>(
        &self,
        setting: &Option<Setting>,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        setting.as_ref().map(|setting| self.one(setting, parse)).transpose()
    }

    /// One value, or a list of at least one.
    pub(super) fn many<T, E: Display>(
        &self,
        setting: &Setting,
        mut parse: impl FnMut(&str) -> Result<T, E>,
    ) -> Result<Vec<T>> {
        match &setting.value {
            Written::List(items) if items.is_empty() => Err(self.error(setting, "the list is empty")),
            Written::List(items) => items.iter().map(|item| self.one(item, &mut parse)).collect(),
            _ => Ok(vec![self.one(setting, parse)?]),
        }
    }

    /// A variable's value stays text: it is put in after the YAML is read.
    fn fill_in(&self, written: &str) -> Result<String, String> {
        let mut parts = written.split(OPEN);
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (variable, rest) =
                part.split_once(CLOSE).ok_or("a `${…}` is cut short; put the value in quotes")?;
            let (name, default) =
                variable.split_once(":-").map_or((variable, None), |(name, default)| (name, Some(default)));
            let value = self.environment.get(name).or(default.map(str::to_owned));
            text += &value.ok_or_else(|| {
                let or = if name == "RPC_URL" { ", or use --rpc URL" } else { "" };
                format!("the variable {name} is not set; add `{name}=…` to .env or the environment{or}")
            })?;
            text += rest;
        }
        Ok(text)
    }
}

fn error_at(location: Option<Location>, cause: impl Display) -> Error {
    let (line, column) = location.map_or((1, 1), |at| (at.line().max(1), at.column().max(1)));
    anyhow!("{CONFIG_FILE}:{line}:{column}: {cause}")
}

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::Bare)
    }
}

impl<'de> Visitor<'de> for Written {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value or a list of values")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Self::List)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(Self::Bare)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(Self::Bare)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(Self::Bare)
    }

    fn visit_u128<E>(self, _: u128) -> Result<Self, E> {
        Ok(Self::Bare)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(Self::Bare)
    }
}
