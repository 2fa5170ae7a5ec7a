//! The parsers alone, so that fuzzing builds none of the rest.

#[path = "../problem.rs"]
pub mod problem;
#[path = "../schema/mod.rs"]
pub mod schema;
#[path = "../text/mod.rs"]
pub mod text;
#[path = "../values/mod.rs"]
pub mod values;
#[path = "../wire/mod.rs"]
pub mod wire;
