//! All of chainwake's SQL: tables, reads, the write-back cache and the journal.
