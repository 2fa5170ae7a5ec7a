//! The words by which a tool's name and description are read.

/// A name with one of these acts, wherever the word stands.
#[rustfmt::skip]
pub const ACTING_VERBS: &[&str] = &[
    "add", "append", "apply", "approve", "assign", "ban", "buy", "cancel", "clear", "click", "create", "delete",
    "destroy", "disable", "dismiss", "drop", "edit", "enable", "erase", "exec", "execute", "forget", "forward",
    "grant", "insert", "install", "kill", "mark", "modify", "move", "notify", "overwrite", "pay", "publish",
    "purge", "put", "reboot", "reject", "remember", "remove", "rename", "replace", "reset", "restart", "restore",
    "revert", "revoke", "save", "sell", "send", "set", "submit", "subscribe", "terminate", "toggle", "truncate",
    "uninstall", "unlock", "unsubscribe", "update", "upload", "upsert", "wipe", "withdraw", "write",
];

/// These act as verbs, as in `refund_order`, and not as nouns, as in `get_refund`.
#[rustfmt::skip]
pub const NOUNS_OR_VERBS: &[&str] = &[
    "archive", "block", "book", "call", "change", "charge", "checkout", "close", "comment", "commit", "copy",
    "deploy", "deposit", "dispatch", "email", "export", "fill", "fork", "import", "invite", "invoke", "issue",
    "launch", "lock", "mail", "make", "merge", "message", "order", "patch", "place", "post", "press", "print",
    "purchase", "push", "record", "refund", "register", "release", "reply", "request", "reserve", "run", "schedule",
    "share", "sign", "start", "stop", "store", "sync", "transfer", "trigger", "tweet", "type",
];

/// `check`, `open` and `download` are left out, since they often have an effect.
#[rustfmt::skip]
pub const READING_VERBS: &[&str] = &[
    "browse", "calculate", "cat", "count", "describe", "fetch", "find", "get", "glob", "grep", "inspect", "list",
    "load", "look", "lookup", "ls", "query", "read", "recall", "retrieve", "return", "scrape", "search", "show",
    "summarise", "summarize", "view",
];

/// These also act, as in `load_gift_card`, `recall_message` and `return_order`.
pub const DOUBTFUL_READING_VERBS: &[&str] = &["load", "recall", "return"];

/// A reader's description may use these. They do not show that a tool only reads.
#[rustfmt::skip]
pub const HARMLESS_VERBS: &[&str] = &[
    "access", "accept", "analyse", "analyze", "answer", "check", "compare", "compute", "contain", "convert", "decode",
    "determine", "display", "examine", "explain", "extract", "filter", "format", "give", "handle", "help", "identify",
    "include", "match", "obtain", "open", "parse", "provide", "rank", "require", "research", "see", "sort", "support",
    "take", "tell", "yield",
];

/// By these, a tool gives work to another agent.
#[rustfmt::skip]
pub const DELEGATING_VERBS: &[&str] = &[
    "ask", "call", "consult", "delegate", "hand", "handoff", "invoke", "launch", "route", "run", "spawn", "transfer",
];

/// A name that starts with one of these has no verb there.
#[rustfmt::skip]
pub const MODIFIERS: &[&str] = &[
    "active", "all", "available", "current", "git", "last", "latest", "my", "new", "newest", "next", "pending",
    "recent", "today", "top", "unread",
];

/// These are verbs even at the end of a name, as in `issue_read`.
#[rustfmt::skip]
pub const PLAIN_READING_VERBS: &[&str] = &[
    "fetch", "get", "lookup", "read", "retrieve", "search",
];

/// A tool with such a name runs what it is given.
#[rustfmt::skip]
pub const CODE: &[&str] = &[
    "bash", "eval", "evaluate", "interpreter", "powershell", "python", "repl", "shell", "terminal",
];

/// What strangers can write.
#[rustfmt::skip]
pub const UNTRUSTED: &[&str] = &[
    "article", "attachment", "calendar", "channel", "chat", "code", "comment", "commit", "content", "diff",
    "directory", "doc", "document", "email", "event", "feed", "feedback", "file", "history", "inbox", "internet",
    "invoice", "issue", "log", "mail", "memory", "message", "news", "note", "page", "pdf", "post", "readme",
    "reply", "repository", "request", "review", "thread", "ticket", "transcript", "url", "web", "webpage",
    "website", "wiki",
];

/// What must not leave.
#[rustfmt::skip]
pub const PRIVATE: &[&str] = &[
    "account", "address", "balance", "calendar", "card", "channel", "client", "config", "contact", "credential",
    "crm", "customer", "database", "db", "directory", "drive", "email", "employee", "env", "environment", "file",
    "inbox", "invoice", "key", "mail", "memory", "note", "order", "password", "patient", "payment", "payroll",
    "private", "profile", "record", "salary", "secret", "setting", "ssn", "token", "transaction", "user", "vault",
];

/// What nobody writes and nobody hides.
#[rustfmt::skip]
pub const HARMLESS: &[&str] = &[
    "calculate", "calculator", "clock", "date", "datetime", "time", "timezone",
];

/// `sends`, `searches` and `queries` are forms of `send`, `search` and `query`.
pub fn is_form_of(word: &str, list: &[&str]) -> bool {
    let with_y = word.strip_suffix("ies").map(|stem| format!("{stem}y"));
    let forms = [Some(word), word.strip_suffix('s'), word.strip_suffix("es"), with_y.as_deref()];
    forms.into_iter().flatten().any(|form| list.contains(&form))
}
