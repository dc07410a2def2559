//! The inputs that the fuzzer starts from, and those with which it has found a fault.

use std::fs;

#[test]
fn no_kept_input_breaks_its_parser() {
    let mut count = 0;
    for folder in fs::read_dir("inputs").unwrap().flatten() {
        let parser = chainwake_fuzz::parser(folder.file_name().to_str().unwrap());
        for input in fs::read_dir(folder.path()).unwrap().flatten() {
            println!("{}", input.path().display());
            parser(&fs::read(input.path()).unwrap());
            count += 1;
        }
    }
    assert!(count >= 5);
}
