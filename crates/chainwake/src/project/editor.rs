//! Writes the files from which an editor knows a project's events, functions, entities and config.

use std::fs;

use anyhow::{Context, Result};

use super::{Declared, HANDLERS_FILE, ProjectFiles, SCHEMA_FILE};
use crate::config::WORK_FOLDER;

const TS_CONFIG: &str = r#"{
  "compilerOptions": {
    "strict": true,
    "noEmit": true,
    "target": "es2023",
    "lib": ["es2023"],
    "module": "preserve",
    "allowImportingTsExtensions": true,
    "skipLibCheck": true,
    "types": [],
    "paths": {
      "chainwake": ["./.chainwake/types/chainwake.ts"],
      "chainwake/*": ["./.chainwake/types/*"]
    }
  },
  "include": ["**/*.ts", ".chainwake/types/*.ts"]
}
"#;

impl ProjectFiles {
    /// Writes the types, and a `tsconfig.json` if there are handlers and there is none.
    pub(crate) fn write_types(&self) -> Result<()> {
        self.write_declared(&self.declared()?)?;
        if self.has(HANDLERS_FILE) && !self.has("tsconfig.json") {
            fs::write(self.directory.join("tsconfig.json"), TS_CONFIG)
                .context("cannot write tsconfig.json")?;
        }
        Ok(())
    }

    /// A derived schema is written too, for whoever wants to start from it.
    pub(super) fn write_declared(&self, declared: &Declared) -> Result<()> {
        let folder = self.directory.join(WORK_FOLDER).join("types");
        let mut files = chainwake_script::type_files(&declared.names);
        files.extend(declared.is_derived.then(|| (SCHEMA_FILE.to_owned(), declared.schema_text.clone())));
        files.push(("chainwake.schema.json".into(), include_str!("../config/chainwake.schema.json").into()));
        // An editor reloads all that is touched.
        files.retain(|(name, text)| !fs::read_to_string(folder.join(name)).is_ok_and(|old| old == *text));
        fs::create_dir_all(&folder)
            .and_then(|()| files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text)))
            .with_context(|| format!("cannot write to {}", folder.display()))
    }
}
