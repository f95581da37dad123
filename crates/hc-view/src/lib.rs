//! Cypher queries over a store's graph, their results as files, and edits to those files.
//!
//! ```
//! use hc_sync::{Files, Mapping, Source, Store, Syncer};
//! use hc_view::{RefreshMode, Ledger, Params, Query, Render, View};
//! use serde_json::json;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let here = folder.path();
//! std::fs::write(here.join("people.json"), r#"[{ "id": "ada", "born": 1815 }, { "id": "alan", "born": 1912 }]"#)?;
//! let people = Source::new("people", Files::new("people", here, "*.json", Mapping::new("Person"))?);
//! let store = Store::open(here.join("mirror.db")).await?;
//! Syncer::new(store.clone(), vec![people]).sync(&Default::default(), &()).await;
//!
//! let names = Query::parse("MATCH (p:Person) WHERE p.born < 1900 RETURN p.id AS name")?;
//! assert_eq!(names.run(&store, &Params::new()).await?, [[json!("ada")]]);
//!
//! let pages = vec![Render::template("{{attrs.id}}.txt", "born in {{attrs.born}}")?];
//! let view = View::new(here.join("people"), Query::parse("MATCH (p:Person) RETURN p")?, pages)?;
//! let ledger = Ledger::open(here.join("views.db")).await?;
//! view.refresh(&store, &ledger, &Params::new(), RefreshMode::Changes).await?;
//! assert_eq!(std::fs::read_to_string(here.join("people/alan.txt"))?, "born in 1912");
//! # Ok(())
//! # }
//! ```

mod cypher;
mod error;
mod query;
mod result_budget;
mod sql;
mod view;

pub use error::{Error, ErrorKind};
pub use query::{Params, Query};
/// The former name of [`RefreshMode`].
pub use view::RefreshMode as Care;
pub use view::{Edit, EditedFile, Ledger, Mistake, Pushed, RefreshMode, Refreshed, Remote, Render, Side, View};
