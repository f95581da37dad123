#![doc = include_str!("../README.md")]

mod error;
mod surrogates;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::error::Error;

/// Reads one document.
pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    // Parse first and repair only on failure, since nearly all JSON has no lone surrogate.
    serde_json::from_slice(json).or_else(|_| {
        let mut mended = json.to_vec();
        surrogates::mend(&mut mended);
        serde_json::from_slice(&mended).map_err(|cause| Error::new(&cause, json))
    })
}

/// Reads a sequence of documents. Lone surrogates are replaced in `json` itself.
pub fn documents(json: &mut [u8]) -> impl Iterator<Item = Result<Value, Error>> {
    surrogates::mend(json);
    let json = &*json;
    let documents = serde_json::Deserializer::from_slice(json).into_iter();
    documents.map(|document| document.map_err(|cause| Error::new(&cause, json)))
}
