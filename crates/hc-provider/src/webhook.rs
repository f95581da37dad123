//! Webhook deliveries. A delivery only says what to sync; its content is never stored.

/// How a provider reads its server's deliveries.
pub trait Webhook: Send + Sync {
    /// What a delivery is about, or `None` unless it is signed with `secret`. `header` gives the
    /// request's header of a name in lower case. No hints at all means that everything is to be read.
    fn open(&self, secret: &str, header: &dyn Fn(&str) -> Option<String>, body: &[u8]) -> Option<Vec<Hint>>;
}

/// Where to look.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hint {
    address: String,
    /// The key of the record to ask for directly.
    pub key: Option<String>,
}

impl Hint {
    /// The scope with this [address](crate::Scope::addresses), and in it the record with this key,
    /// which is asked for directly since a listing may lag.
    pub fn new(address: String, key: Option<String>) -> Self {
        Self { address, key }
    }

    /// Whether it is about this scope in particular.
    pub fn names(&self, addresses: &[String]) -> bool {
        addresses.contains(&self.address)
    }

    /// The beginning of an address leads to every scope below it.
    pub fn leads_to(&self, addresses: &[String]) -> bool {
        addresses.iter().any(|address| address.starts_with(&self.address))
    }
}
