//! uv, Poetry and pip, each with a `.venv` of the workspace's own.

use toml::Table;

use super::{EVERY_FILE, Files, Toolchain};

const PROJECT_FILES: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
const INPUTS: &[&str] =
    &["**/pyproject.toml", "setup.*", "*.lock", "**/*requirements*", "*constraints*", ".python-version"];
/// An install compiles these.
const COMPILED_SOURCES: [&str; 6] = [".c", ".cc", ".cpp", ".f90", ".pyx", ".rs"];
/// What an extra, a group or a file of requirements for the tests is called, best first.
const NAMES_FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "dev"];

pub(super) fn find(files: &Files) -> Option<Toolchain> {
    PROJECT_FILES.into_iter().find(|name| files.has(name))?;
    let project = Project(files.read_toml("pyproject.toml").unwrap_or_default());
    let mut env = vec!["VIRTUAL_ENV: null  # never your own, which would test your clone"];
    let (name, setup) = if files.has("uv.lock") {
        env.push(r#"UV_NO_SYNC: "1"  # `uv run` takes what `setup` has installed"#);
        ("uv", with_uv(files, &project))
    } else if files.has("poetry.lock") || project.table(&["tool", "poetry"]).is_some() {
        env.extend(["CONDA_PREFIX: null", r#"POETRY_VIRTUALENVS_IN_PROJECT: "true""#]);
        ("Poetry", with_poetry(files, &project))
    } else {
        ("pip", with_pip(files, &project))
    };
    let is_compiled = |path: &String| COMPILED_SOURCES.iter().any(|end| path.ends_with(end));
    let inputs = if files.paths.iter().any(is_compiled) || has_path_dependency(files) { EVERY_FILE } else { INPUTS };
    Some(Toolchain { name, inputs, setup: Some(setup), programs: Some(".venv/bin"), env, verify: test_command(files) })
}

/// An install copies such a dependency out of the repository. A wrong guess only makes the cache miss more often.
fn has_path_dependency(files: &Files) -> bool {
    let names_a_path = |line: &str| {
        let packed = line.replace(' ', "");
        packed.starts_with('.') || ["file:", "path=\""].iter().any(|sign| packed.contains(sign))
    };
    let mut manifests = files.read_each(|path| path.ends_with("pyproject.toml") || path.contains("requirements"));
    manifests.any(|text| text.lines().any(names_a_path))
}

/// Its `pyproject.toml`.
struct Project(Table);

impl Project {
    fn table(&self, keys: &[&str]) -> Option<&Table> {
        keys.iter().try_fold(&self.0, |table, key| table.get(*key)?.as_table())
    }

    fn entry_for_tests(&self, keys: &[&str]) -> Option<&'static str> {
        let table = self.table(keys)?;
        NAMES_FOR_TESTS.into_iter().find(|name| table.contains_key(*name))
    }

    fn extra(&self) -> Option<&'static str> {
        self.entry_for_tests(&["project", "optional-dependencies"])
    }

    fn group(&self) -> Option<&'static str> {
        self.entry_for_tests(&["dependency-groups"])
    }
}

fn with_uv(files: &Files, project: &Project) -> String {
    let mut words = vec!["uv sync --frozen".to_owned()];
    words.extend(project.extra().map(|extra| format!("--extra {extra}")));
    words.extend(project.group().filter(|group| *group != "dev").map(|group| format!("--group {group}")));
    words.extend((!locks_pytest(files, "uv.lock")).then(|| "&& uv pip install pytest".to_owned()));
    words.join(" ")
}

fn with_poetry(files: &Files, project: &Project) -> String {
    let mut words = vec!["poetry install".to_owned()];
    words.extend(project.extra().map(|extra| format!("--extras {extra}")));
    words.extend(project.entry_for_tests(&["tool", "poetry", "group"]).map(|group| format!("--with {group}")));
    words.extend((!locks_pytest(files, "poetry.lock")).then(|| "&& poetry run pip install pytest".to_owned()));
    words.join(" ")
}

fn locks_pytest(files: &Files, lock_file: &str) -> bool {
    files.read(lock_file).is_some_and(|lock| lock.lines().any(|line| line.trim() == r#"name = "pytest""#))
}

fn with_pip(files: &Files, project: &Project) -> String {
    let group = project.group();
    // Before 25.1, pip knows no groups.
    let upgrade = if group.is_some() { " --upgrade-deps" } else { "" };
    let mut words = vec![format!("python3 -m venv{upgrade} .venv && .venv/bin/pip install")];
    let is_package =
        files.has("setup.py") || project.table(&["build-system"]).or(project.table(&["project"])).is_some();
    if is_package {
        let extra = project.extra().or_else(|| extra_of_setuptools(files));
        words.push(extra.map_or_else(|| "-e .".to_owned(), |extra| format!("-e '.[{extra}]'")));
    }
    words.extend(group.map(|group| format!("--group {group}")));
    let spellings = |name| {
        [
            "requirements-{}",
            "requirements_{}",
            "requirements/{}",
            "{}-requirements",
            "{}_requirements",
            "{}/requirements",
        ]
        .map(|form| form.replace("{}", name) + ".txt")
    };
    let for_tests = NAMES_FOR_TESTS.into_iter().flat_map(spellings).find(|path| files.has(path));
    let plain = files.has("requirements.txt").then(|| "requirements.txt".to_owned());
    words.extend(plain.into_iter().chain(for_tests).map(|path| format!("-r {path}")));
    // It also runs the tests of `unittest`.
    words.push("pytest".to_owned());
    words.join(" ")
}

/// `setup.py` is a program, so this is a guess. For an extra that does not exist, pip only warns.
fn extra_of_setuptools(files: &Files) -> Option<&'static str> {
    let text: String = ["setup.py", "setup.cfg"].into_iter().filter_map(|name| files.read(name)).collect();
    let (_, extras) = text.split_once("extras_require")?;
    let forms = |name: &str| [format!("\"{name}\":"), format!("'{name}':"), format!("\n{name} =")];
    NAMES_FOR_TESTS.into_iter().find(|name| forms(name).iter().any(|form| extras.contains(form)))
}

/// `python -m` never finds a `pytest` outside the workspace, as `PATH` might.
fn test_command(files: &Files) -> Option<String> {
    let names = || files.paths.iter().filter_map(|path| path.rsplit('/').next()?.strip_suffix(".py"));
    let has_pytest_settings = ["pytest.ini", "conftest.py"].iter().any(|name| files.has(name))
        || files.read("pyproject.toml").is_some_and(|project| project.contains("[tool.pytest"));
    let command = if files.has("manage.py") && !has_pytest_settings {
        "python manage.py test"
    } else if has_pytest_settings || names().any(|name| name.starts_with("test_") || name.ends_with("_test")) {
        "python -m pytest"
    } else {
        return None;
    };
    Some(command.to_owned())
}
