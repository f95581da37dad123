use hc_diff::Node;

/// What a provider says about one type of node, so that no one has to judge it by its name.
#[derive(Clone, Debug)]
pub struct NodeType {
    /// A node of this type with every attr filled in, or with none if they are not known.
    pub sample: Node,
    /// The part that it plays in its tracker.
    pub role: Role,
    /// The attrs whose form the server fixes, such as a number or a URL. The rest are anyone's text.
    pub plain_attrs: Vec<String>,
    /// The attrs that hold names in which letter case means nothing, such as labels and logins.
    pub caseless_attrs: Vec<String>,
    /// The attrs that say what is wanted. Whoever repeats a run is warned if these were edited since.
    pub text_attrs: Vec<String>,
    /// The attrs that the tracker shows as Markdown. `comments.body` is the `body` of each item of `comments`.
    pub markdown_attrs: Vec<String>,
    /// Whether that is GitHub Flavored Markdown to the letter. If not, it is taken to hide what any tracker's does.
    pub is_github_flavored: bool,
    /// The attr with the commit of a pull request that the node speaks of. A merge is made only at that commit.
    pub commit_attr: Option<String>,
    /// For an attr that is true or false, another attr that says why.
    pub reason_attrs: Vec<(String, String)>,
    /// The attrs that its provider's [editor](crate::NodeEditor) can change, each with what it may hold.
    pub editable_attrs: Vec<(String, AttrForm)>,
    /// The attr with the time of its last edit, by which an outdated copy is known.
    pub version_attr: Option<String>,
    /// If its editor can create such a node, the attr that says where, such as `repository`.
    pub container_attr: Option<String>,
}

/// What an editable attr may hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttrForm {
    /// One line of text, which is not empty.
    Line,
    /// One line of text, or null.
    OptionalLine,
    /// Any text.
    Text,
    /// A set of names, in which letter case means nothing.
    Names,
    /// One of these words.
    OneOf(Vec<String>),
}

/// The part that a type of node plays in its tracker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It stands by itself, as an issue or a row of a file does.
    #[default]
    Item,
    /// It proposes a change to a repository.
    PullRequest,
    /// It is a remark on another node, as a comment or a review is.
    Comment,
}

impl NodeType {
    /// An [item](Role::Item) whose text is in `title` and `body`, and of which nothing else is known.
    pub fn new(sample: Node) -> Self {
        Self {
            sample,
            role: Role::Item,
            plain_attrs: Vec::new(),
            caseless_attrs: Vec::new(),
            text_attrs: vec!["title".to_owned(), "body".to_owned()],
            markdown_attrs: Vec::new(),
            is_github_flavored: false,
            commit_attr: None,
            reason_attrs: Vec::new(),
            editable_attrs: Vec::new(),
            version_attr: None,
            container_attr: None,
        }
    }
}
