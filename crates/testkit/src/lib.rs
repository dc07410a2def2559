//! Simulated nodes, recorded blocks and throw-away databases for chainwake's tests.
