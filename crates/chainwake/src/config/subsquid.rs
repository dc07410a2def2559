//! The variables that Subsquid's server is configured by, so that its deployments carry over.

use anyhow::{Context, Result, anyhow, ensure};
use url::Url;

use super::Environment;

const UNSUPPORTED: [&str; 5] =
    ["DB_SSL_CA", "DB_SSL_CERT", "DB_SSL_CERT_FILE", "DB_SSL_KEY", "DB_SSL_KEY_FILE"];

impl Environment {
    /// The URL that the `DB_*` variables come to, if any names a database.
    pub(crate) fn subsquid_database(&self) -> Result<Option<String>> {
        if ["DB_URL", "DB_HOST", "DB_PORT", "DB_NAME"].iter().all(|name| self.get(name).is_none()) {
            return Ok(None);
        }
        let unsupported = UNSUPPORTED.iter().find(|name| self.get(name).is_some());
        ensure!(
            unsupported.is_none(),
            "{} is not supported; of the certificate variables, only DB_SSL_CA_FILE is",
            unsupported.unwrap_or(&"")
        );
        let or = |name, default: &str| self.get(name).unwrap_or_else(|| default.to_owned());
        let address = || {
            format!(
                "postgres://{}:{}/{}",
                or("DB_HOST", "localhost"),
                or("DB_PORT", "5432"),
                or("DB_NAME", "postgres")
            )
        };
        let mut url = Url::parse(&self.get("DB_URL").unwrap_or_else(address))
            .context("the DB_* variables make no valid URL")?;
        // The setters take `%` for the start of an escape.
        let literal = |name| or(name, "postgres").replace('%', "%25");
        let user = if url.username().is_empty() { url.set_username(&literal("DB_USER")) } else { Ok(()) };
        let password =
            if url.password().is_none() { url.set_password(Some(&literal("DB_PASS"))) } else { Ok(()) };
        user.and(password).map_err(|()| anyhow!("DB_URL names no host"))?;
        if or("DB_SSL", "") == "true" {
            let verifies = or("DB_SSL_REJECT_UNAUTHORIZED", "") != "false";
            url.query_pairs_mut().append_pair("sslmode", if verifies { "verify-full" } else { "require" });
            url.query_pairs_mut().extend_pairs(
                self.get("DB_SSL_CA_FILE").filter(|_| verifies).map(|file| ("sslrootcert", file)),
            );
        }
        Ok(Some(url.into()))
    }

    /// The first of these variables that is set, as a number.
    pub(crate) fn number<T: std::str::FromStr>(&self, names: &[&str]) -> Result<Option<T>> {
        let found = names.iter().find_map(|name| Some((name, self.get(name)?)));
        found
            .map(|(name, text)| text.parse().map_err(|_| anyhow!("{name} is not a valid number")))
            .transpose()
    }
}
