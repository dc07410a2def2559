//! How much one request may ask for.

/// Passing any of these is an error that names it, never a shortened answer.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of a request.
    pub request_bytes: usize,
    /// How deep fields and filters nest.
    pub depth: usize,
    /// Fields at the root of an operation.
    pub root_fields: usize,
    /// Fields in all, with fragments written out.
    pub fields: usize,
    /// Rows read for one response.
    pub rows: u64,
    /// The size of a response.
    pub response_bytes: usize,
    /// Rows read for one result of a subscription.
    pub subscription_rows: u64,
    /// The size of one result of a subscription.
    pub subscription_bytes: usize,
    /// Operations under way on one socket.
    pub subscriptions: usize,
    /// Validation errors in one response.
    pub errors: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 256 << 10,
            depth: 16,
            root_fields: 100,
            fields: 1000,
            rows: 100_000,
            response_bytes: 32 << 20,
            subscription_rows: 20_000,
            subscription_bytes: 4 << 20,
            subscriptions: 100,
            errors: 20,
        }
    }
}
