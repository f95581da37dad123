//! The Rust examples of the last release's docs, which must go on working. They run as doc tests.

#[cfg(doctest)]
#[doc = include_str!("../../fixtures/released/programs.md")]
#[doc = include_str!("../../fixtures/released/provider.md")]
mod released {}
