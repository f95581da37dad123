/// Which hooks' background runs a process starts. It leaves the rest to other workers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HookFilter {
    /// Those of every hook.
    #[default]
    All,
    /// Those of the hooks with these names.
    Only(Vec<String>),
    /// None.
    None,
}

impl HookFilter {
    pub(crate) fn includes(&self, hook: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(hooks) => hooks.iter().any(|name| name == hook),
            Self::None => false,
        }
    }
}
