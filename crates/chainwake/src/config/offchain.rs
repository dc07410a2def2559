//! `submissions`, `sinks` and `name`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use chainwake_engine::Sink;
use chainwake_script::Names;
use chainwake_submissions::{Auth, Kind};
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::setting::Setting;
use super::{Config, Entries, parse_number};

const MAX_DROP_SECONDS: u64 = 86_400;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct KindEntry {
    auth: Setting,
    event: Option<Setting>,
    drop_after: Option<Setting>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SinkEntry {
    webhook: Option<Setting>,
    secret: Option<Setting>,
    redis: Option<Setting>,
}

fn not_empty(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("this cannot be empty") } else { Ok(text.to_owned()) }
}

impl Config {
    pub(crate) fn name(&self) -> Result<Option<String>> {
        self.document.optional(&self.file.name, not_empty)
    }

    pub(super) fn each<T, Value>(
        &self,
        entries: &Option<Entries<T>>,
        what: &str,
        read: impl Fn(&Spanned<T>) -> Result<Value>,
    ) -> Result<BTreeMap<String, Value>> {
        let entries = entries.as_ref().filter(|entries| !entries.value.is_empty());
        let entries = entries.map(|entries| self.named(entries, what)).transpose()?;
        entries.into_iter().flatten().map(|(name, entry)| Ok((name.clone(), read(entry)?))).collect()
    }

    /// Without `names`, the kinds' events are not looked at.
    pub(crate) fn kinds(&self, names: Option<&Names>) -> Result<BTreeMap<String, Kind>> {
        self.each(&self.file.submissions, "kind", |Spanned { value: entry, .. }| {
            let auth = self.document.one(&entry.auth, |text| match &*text.to_ascii_lowercase() {
                "signature" => Ok(Auth::Signature),
                "token" => Ok(Auth::Token),
                _ => Err("`auth` is `signature` or `token`"),
            })?;
            let event = self.document.optional(&entry.event, |text| {
                let found = names.map(|names| names.events(text)).transpose()?;
                Ok::<_, String>(
                    found.map(|(contract, events)| (contract.to_owned(), events[0].signature.clone())),
                )
            })?;
            let drop_after = self.document.optional(&entry.drop_after, |text| {
                let seconds =
                    parse_number(text).ok().filter(|seconds| (1..=MAX_DROP_SECONDS).contains(seconds));
                seconds
                    .map(Duration::from_secs)
                    .ok_or(format!("`dropAfter` is from 1 to {MAX_DROP_SECONDS} seconds"))
            })?;
            Ok(Kind { auth, event: event.flatten(), drop_after: drop_after.unwrap_or(Kind::DROP_AFTER) })
        })
    }

    /// An error about a kind of submission, at its start.
    pub(crate) fn kind_error(&self, name: &str, error: String) -> anyhow::Error {
        match self.file.submissions.as_ref().and_then(|kinds| kinds.value.get(name)) {
            Some(entry) => self.document.error(entry, error),
            None => anyhow::anyhow!(error),
        }
    }

    /// Without `with_urls`, only their topics are read.
    pub(crate) fn sinks(&self, with_urls: bool) -> Result<BTreeMap<String, Option<Sink>>> {
        let document = &self.document;
        self.each(&self.file.sinks, "topic", |entry| match &entry.value {
            SinkEntry { webhook: Some(url), secret: Some(secret), redis: None } => {
                let read = || {
                    document
                        .one(secret, not_empty)
                        .and_then(|secret| document.one(url, |url| Sink::webhook(url, secret)))
                };
                with_urls.then(read).transpose()
            }
            SinkEntry { webhook: None, secret: None, redis: Some(url) } => {
                with_urls.then(|| document.one(url, Sink::redis)).transpose()
            }
            _ => Err(document.error(entry, "a sink has `webhook` and `secret`, or else `redis`")),
        })
    }
}
