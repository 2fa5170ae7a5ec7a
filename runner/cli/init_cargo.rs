//! What a `Cargo.toml` says of tripline. It is only ever appended to, so its layout is kept.

use toml::{Table, Value};

pub const TARGET: &str = "[[test]]\nname = \"injection\"\nharness = false\n";
pub const HARNESS_FILE: &str = "tests/injection.rs";

/// What the in-process test needs. Neither turns on TLS, which could change the package's own.
pub const TEST_DEPENDENCIES: [(&str, &str); 2] = [
    ("serde_json", "[dev-dependencies.serde_json]\nversion = \"1\"\n"),
    ("ureq", "[dev-dependencies.ureq]\nversion = \"3\"\ndefault-features = false\n"),
];

pub struct Manifest {
    keys: Table,
    /// False when the tests are listed inline, which TOML lets no table add to.
    takes_target: bool,
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self, toml::de::Error> {
        Ok(Self { keys: text.parse()?, takes_target: format!("{text}\n{TARGET}").parse::<Table>().is_ok() })
    }

    pub fn is_package(&self) -> bool {
        self.keys.contains_key("package")
    }

    /// The test target that is named `injection`, or that has its file.
    fn target(&self) -> Option<&Value> {
        let is_ours = |target: &&Value| has(target, "name", "injection") || has(target, "path", HARNESS_FILE);
        self.keys.get("test")?.as_array()?.iter().find(is_ours)
    }

    pub fn has_target(&self) -> bool {
        self.target().is_some()
    }

    /// Why the target cannot simply be appended, or used as it is.
    pub fn obstacle(&self) -> Option<&'static str> {
        if let Some(target) = self.target() {
            let is_elsewhere = target.get("path").is_some() && !has(target, "path", HARNESS_FILE);
            return (is_elsewhere || !has(target, "harness", false))
                .then_some("it has a test named `injection`, with another path or with libtest's harness");
        }
        if !self.takes_target {
            return Some("it lists its tests inline");
        }
        let package = self.keys.get("package")?;
        let is_2015 = package.get("edition").is_none() || has(package, "edition", "2015");
        (is_2015 && package.get("autotests").is_none())
            .then_some("in the 2015 edition a [[test]] would stop cargo from finding the other tests")
    }

    pub fn depends_on(&self, name: &str) -> bool {
        let holds_it = |list: &Value| list.get(name).is_some();
        ["dependencies", "dev-dependencies"].into_iter().filter_map(|list| self.keys.get(list)).any(holds_it)
    }
}

fn has(table: &Value, key: &str, value: impl Into<Value>) -> bool {
    table.get(key) == Some(&value.into())
}
