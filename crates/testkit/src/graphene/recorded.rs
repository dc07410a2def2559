//! The recorded blocks and operations of the shared data.

use std::fs;
use std::io::Read;

use serde_json::Value as Json;

use crate::shared_dir;

/// Each file's name, its lines and the figures that it is expected to give.
pub fn recorded_files() -> Vec<(String, Vec<Json>, Json)> {
    let folder = shared_dir().join("graphene/blocks");
    let read = |name: &str| fs::read(folder.join(name)).expect("read the shared data");
    let lines = |name: &str| {
        let mut bytes = read(name);
        if name.ends_with(".gz") {
            flate2::read::GzDecoder::new(&std::mem::take(&mut bytes)[..])
                .read_to_end(&mut bytes)
                .expect("gzip");
        }
        serde_json::Deserializer::from_slice(&bytes)
            .into_iter()
            .collect::<Result<_, _>>()
            .expect("lines of JSON")
    };
    let expected: serde_json::Map<_, _> = serde_json::from_slice(&read("expected.json")).expect("JSON");
    expected.into_iter().map(|(name, figures)| (name.clone(), lines(&name), figures)).collect()
}
