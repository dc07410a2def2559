//! Fuzzes the parser that `PARSER` names. `fuzz/run` starts it.

#![no_main]

static PARSER: std::sync::LazyLock<chainwake_fuzz::Parser> =
    std::sync::LazyLock::new(|| chainwake_fuzz::parser(&std::env::var("PARSER").unwrap_or_default()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| PARSER(bytes));
