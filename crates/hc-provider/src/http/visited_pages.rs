use std::collections::HashSet;
use std::hash::Hash;

use crate::Error;

/// A million items at a hundred a page. A server that offers more is inventing links.
const MAX_PAGES: usize = 10_000;

/// The pages that one listing has led to, so that it cannot go on for ever.
#[derive(Default)]
pub struct VisitedPages(HashSet<String>);

impl VisitedPages {
    /// Fails if this request has been made before, or is one too many.
    pub fn visit(&mut self, request: impl Hash) -> Result<(), Error> {
        if !self.0.insert(crate::digest(&request)) {
            return Err(Error::Source("the server's pages lead in a circle".to_owned()));
        }
        if self.0.len() > MAX_PAGES {
            return Err(Error::Source(format!("a listing is over the limit of {MAX_PAGES} pages")));
        }
        Ok(())
    }
}

#[test]
fn a_listing_ends_at_the_limit() {
    let mut pages = VisitedPages::default();
    assert_eq!((0..MAX_PAGES).try_for_each(|page| pages.visit(page)), Ok(()));
    assert_eq!(pages.visit(MAX_PAGES), Err(Error::Source("a listing is over the limit of 10000 pages".to_owned())));
}
