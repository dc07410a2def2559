//! `test`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use chainwake_script::TestFile;
use tokio::runtime::Handle;

use super::{on_handler_thread, print};
use crate::ProjectFiles;

pub(super) async fn test(files: ProjectFiles, only: String) -> Result<ExitCode> {
    let (runtime, scratch) = (Handle::current(), tempfile::tempdir()?);
    let database = Some(format!("sqlite:{}", scratch.path().join("test.sqlite").display()));
    let files = ProjectFiles { database, ..files };
    on_handler_thread(move || run_tests(&files, &only, &runtime)).await?
}

fn run_tests(files: &ProjectFiles, only: &str, runtime: &Handle) -> Result<ExitCode> {
    let (project, names) = (files.load(false)?, files.names()?);
    let (mut passed, mut failed) = (0, 0);
    for (name, ..) in files.sources().iter().filter(|(name, ..)| name.ends_with(".test.ts")) {
        let file = TestFile::load(&files.directory, name, names.clone())?;
        for (position, test) in file.tests.iter().enumerate().filter(|(_, test)| test.contains(only)) {
            match file.run(position, &project, runtime, &project.database) {
                Ok(()) => print(format!("ok    {name}: {test}")).map(|()| passed += 1)?,
                Err(error) => print(format!("FAIL  {name}: {test}\n      {error}")).map(|()| failed += 1)?,
            }
        }
    }
    ensure!(passed + failed > 0, "no test was found in a *.test.ts file in {}", files.directory.display());
    print(format!("{passed} passed, {failed} failed"))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
