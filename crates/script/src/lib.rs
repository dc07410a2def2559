//! Runs chainwake's TypeScript handlers inside the binary.
