//! Whether a webhook's delivery comes from someone who knows its secret.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// `signature` is an HMAC with SHA-256, in hex digits.
pub(crate) fn is_signed(body: &[u8], signature: &str, secret: &str) -> bool {
    let signature = hex::decode(signature.trim_start_matches("sha256="));
    // `verify_slice` takes the same time wherever the two differ.
    signature.is_ok_and(|signature| mac(secret, body).is_some_and(|mac| mac.verify_slice(&signature).is_ok()))
}

/// For a server that sends the secret itself.
pub(crate) fn is_same(sent: &str, secret: &str) -> bool {
    let of_sent = mac(secret, sent.as_bytes()).map(|mac| hex::encode(mac.finalize().into_bytes()));
    of_sent.is_some_and(|signature| is_signed(secret.as_bytes(), &signature, secret))
}

fn mac(secret: &str, text: &[u8]) -> Option<Hmac<Sha256>> {
    Some(Hmac::new_from_slice(secret.as_bytes()).ok()?.chain_update(text))
}
