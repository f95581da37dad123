//! Which variables a command gets without being asked for.

const SECRET_WORDS: [&str; 6] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"];
/// These count only at the end of a name.
const SECRET_ENDINGS: [&str; 6] = ["KEY", "_PAT", "_PASS", "_AUTH", "_AUTH_IDENT", "AUTHORIZATION"];

const NAMES: &[&str] = &[
    "PATH",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TERM",
    "USER",
    "LOGNAME",
    "SHELL",
    "CI",
    "NO_COLOR",
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "LDFLAGS",
    "PKG_CONFIG_PATH",
    "LD_LIBRARY_PATH",
    "MAKEFLAGS",
    "GOFLAGS",
    "GOPROXY",
    "GOPRIVATE",
    "GONOSUMDB",
    "GOSUMDB",
    "GOTOOLCHAIN",
    "CGO_ENABLED",
    "DEVELOPER_DIR",
    "SDKROOT",
];
const PREFIXES: &[&str] = &[
    "HC_",
    "LC_",
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "CARGO_",
    "RUST",
    "PYTHON",
    "PYENV_",
    "PIP_",
    "UV_",
    "POETRY_",
    "CONDA_",
    "NODE_",
    "NPM_CONFIG_",
    "NVM_",
    "YARN_",
    "COREPACK_",
    "JAVA_",
    "MAVEN_",
    "RBENV_",
    "ASDF_",
    "MISE_",
    "DOTNET_",
];
/// These name a toolchain or the certificates to trust, which the command may then read.
pub(crate) const OF_READABLE_PATHS: &[&str] = &[
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "NVM_DIR",
    "VOLTA_HOME",
    "GOROOT",
    "JAVA_HOME",
    "ANDROID_HOME",
    "DOTNET_ROOT",
    "RBENV_ROOT",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "NIX_SSL_CERT_FILE",
];
/// A variable with one of these in its name moves a tool's own files, or its traffic, to where the command cannot reach.
const REDIRECTING_WORDS: [&str; 6] = ["CACHE", "CARGO_HOME", "TARGET_DIR", "CONFIG_FILE", "USERCONFIG", "_PROXY"];

/// Whether a variable or a setting with this name is likely to hold a secret.
pub fn is_named_like_a_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    SECRET_WORDS.iter().any(|word| name.contains(word)) || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a variable or a setting is likely to hold a secret: by its name, by a `name=` within its value, or by a login in a URL.
pub fn is_secret(name: &str, value: &str) -> bool {
    let has_login =
        |rest: &str| rest.split('/').next().is_some_and(|server| server.contains('@') && !server.starts_with("git@"));
    let mut assignments = value.split('=').zip(value.split('=').skip(1));
    is_secret_by_name(name, value)
        || assignments.any(|(before, after)| is_secret_by_name(last_word(before), first_word(after)))
        || value.split("://").skip(1).any(has_login)
}

/// A small number, as in `MAX_OUTPUT_TOKENS`, is no secret.
fn is_secret_by_name(name: &str, value: &str) -> bool {
    let is_small_number = value.trim().parse::<u32>().is_ok_and(|number| number < 1_000_000);
    is_named_like_a_secret(name) && !is_small_number
}

fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}

fn last_word(text: &str) -> &str {
    text.split([' ', '\t', '"', '\'', '/']).rfind(|word| !word.is_empty()).unwrap_or_default()
}

pub(crate) fn is_harmless(name: &str, value: &str) -> bool {
    let upper = name.to_uppercase();
    let is_known =
        NAMES.contains(&name) || OF_READABLE_PATHS.contains(&name) || PREFIXES.iter().any(|it| upper.starts_with(it));
    is_known && !is_secret(name, value) && !REDIRECTING_WORDS.iter().any(|word| upper.contains(word))
}
