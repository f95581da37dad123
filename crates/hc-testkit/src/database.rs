use std::hash::{BuildHasher, RandomState};
use std::process::Command;

use crate::needed;

/// An empty database on the PostgreSQL server that `HC_TEST_POSTGRES` names. It goes when dropped.
#[derive(Debug)]
pub struct Database {
    /// Its URL.
    pub url: String,
    name: String,
}

impl Database {
    /// Makes one.
    pub fn create() -> Self {
        let name = format!("hc_{:x}", RandomState::new().hash_one(()));
        assert!(administer(&format!("CREATE DATABASE {name}")), "cannot create a database");
        Self { url: format!("{}/{name}", needed("HC_TEST_POSTGRES")), name }
    }

    /// One if the whole suite is being run on PostgreSQL.
    pub fn for_suite() -> Option<Self> {
        std::env::var("HC_TEST_STORE").is_ok_and(|store| store == "postgres").then(Self::create)
    }

    /// Ends every connection to it, and refuses new ones.
    pub fn shut(&self) {
        assert!(administer(&format!("ALTER DATABASE {} ALLOW_CONNECTIONS false", self.name)));
        self.disconnect_all();
    }

    /// Ends every connection to it, as a restart of the server does.
    pub fn disconnect_all(&self) {
        assert!(administer(&format!(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{}'",
            self.name
        )));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        administer(&format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}

fn administer(sql: &str) -> bool {
    let psql =
        Command::new("psql").arg(format!("{}/postgres", needed("HC_TEST_POSTGRES"))).args(["-Xqc", sql]).output();
    psql.is_ok_and(|psql| psql.status.success())
}
