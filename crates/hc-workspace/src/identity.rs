//! In whose name commits are made, and whether they are signed.

use crate::git::Git;

/// An account on a forge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    /// Its login.
    pub login: String,
    /// Its name, or else its login.
    pub name: String,
    /// An address by which the forge knows its commits.
    pub email: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Person {
    pub(crate) name: String,
    pub(crate) email: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub(crate) author: Person,
    /// Set if the user's config has `commit.gpgSign`. A forge checks a signature against the committer,
    /// so that must be whose key it is.
    pub(crate) signer: Option<Person>,
}

impl Identity {
    pub(crate) async fn find(git: &Git, account: Option<&Account>) -> Self {
        let (user, signing) = tokio::join!(
            git.config(&["--get-regexp", r"^user\.(name|email)$"]),
            git.config(&["--type=bool", "--get-regexp", r"^commit\.gpgsign$"])
        );
        let setting = |key: &str| user.iter().rfind(|(found, _)| found == key).map(|(_, value)| value.clone());
        let user = setting("user.email")
            .map(|email| Person { name: setting("user.name").unwrap_or_else(|| email.clone()), email });

        let author = match (account, &user) {
            (Some(account), Some(user)) if account.belongs_to(user) => user.clone(),
            (Some(account), _) => Person { name: account.name.clone(), email: account.email.clone() },
            (None, Some(user)) => user.clone(),
            (None, None) => Person { name: "hardcopy".to_owned(), email: "hardcopy@localhost".to_owned() },
        };
        let signs = signing.last().is_some_and(|(_, value)| value == "true");
        Self { signer: signs.then(|| user.unwrap_or_else(|| author.clone())), author }
    }
}

impl Account {
    /// No forge says whether an ordinary account is a bot's, so this goes by its names.
    fn belongs_to(&self, user: &Person) -> bool {
        let mailbox = user.email.split('@').next().unwrap_or_default();
        let pairs =
            [(&*self.email, &*user.email), (&self.name, &user.name), (&self.login, &user.name), (&self.login, mailbox)];
        pairs.iter().any(|(a, b)| a.to_lowercase() == b.to_lowercase())
    }
}
