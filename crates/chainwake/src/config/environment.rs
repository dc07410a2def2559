//! The variables that a config can name.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow};

use super::read_text;

/// The process's environment, and beneath it the project's `.env`.
pub(crate) struct Environment(HashMap<String, String>);

impl Environment {
    pub(crate) fn read(directory: &Path) -> Result<Self> {
        let text =
            if directory.join(".env").is_file() { read_text(directory, ".env")? } else { String::new() };
        let variables =
            dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
                // The line is not shown, since it may hold a secret.
                let offset = if let dotenvy::Error::LineParse(part, _) = &error {
                    text.find(part.trim())
                } else {
                    None
                };
                let line = text[..offset.unwrap_or(0)].matches('\n').count() + 1;
                anyhow!(".env:{line}: a line is NAME=value, with quotes around a value that holds spaces")
            })?;
        Ok(Self(variables))
    }

    /// The value, unless it is unset or empty.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        std::env::var(name)
            .ok()
            .filter(|value| !value.is_empty())
            .or_else(|| self.0.get(name).cloned().filter(|value| !value.is_empty()))
    }
}
