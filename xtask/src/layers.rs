//! Checks that the top-level modules of a crate import one way, with no circle among them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};

const CRATES: [&str; 4] = ["hc-trackers", "hc-sync", "hc-engine", "hc-cli"];

/// For each module, the modules that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

pub(crate) fn check() -> Result<()> {
    for name in CRATES {
        let imports = imports_in(&Path::new("crates").join(name).join("src"))?;
        if let Some(circle) = imports.keys().find_map(|module| find_circle(&imports, &[module])) {
            bail!("in {name}, modules import each other in a circle: {}", circle.join(" → "));
        }
    }
    Ok(())
}

fn imports_in(source: &Path) -> Result<Imports> {
    let mut texts = BTreeMap::<String, String>::new();
    for file in walkdir::WalkDir::new(source) {
        let path = file?.into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let module =
                path.strip_prefix(source)?.with_extension("").iter().next().unwrap_or_default().display().to_string();
            let text = std::fs::read_to_string(&path)?;
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            texts.entry(module).or_default().extend(code);
        }
    }
    // `crate::Name` may mean what the crate's root re-exports from a module.
    let root = texts.remove("lib").or(texts.remove("main")).unwrap_or_default();
    let mut homes: BTreeMap<&str, &str> = texts.keys().map(|module| (module.as_str(), module.as_str())).collect();
    for (module, names) in root.split("pub use ").filter_map(|export| export.split(';').next()?.split_once("::")) {
        if texts.contains_key(module) {
            homes.extend(words(names).map(|name| (name, module)));
        }
    }
    let imported_by = |module: &str, text: &str| {
        let names = text.split("crate::").skip(1).flat_map(first_names);
        names
            .filter_map(|name| homes.get(name))
            .filter(|home| **home != module)
            .map(|home| (*home).to_owned())
            .collect()
    };
    Ok(texts.iter().map(|(module, text)| (module.clone(), imported_by(module, text))).collect())
}

/// `a` of `a::b`, and `a` and `c` of `{a::b, c}`.
fn first_names(path: &str) -> Vec<&str> {
    match path.strip_prefix('{').and_then(|group| group.split('}').next()) {
        Some(group) => group.split(',').filter_map(|path| words(path).next()).collect(),
        None => words(path).take(1).collect(),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn find_circle<'a>(imports: &'a Imports, path: &[&'a str]) -> Option<Vec<&'a str>> {
    imports.get(*path.last()?)?.iter().find_map(|next| {
        let longer = [path, &[next.as_str()]].concat();
        if path.contains(&next.as_str()) { Some(longer) } else { find_circle(imports, &longer) }
    })
}

#[test]
fn a_circle_is_found_through_a_re_export() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (file, text) in
        [("lib.rs", "pub use a::{A, Other};"), ("a.rs", "use crate::b::B;"), ("b.rs", "use crate::{Z, A};")]
    {
        std::fs::write(folder.path().join(file), text)?;
    }
    assert_eq!(find_circle(&imports_in(folder.path())?, &["a"]), Some(vec!["a", "b", "a"]));
    Ok(())
}
