//! Pure functions over text.

mod delivery;
pub mod escapes;
mod leaks;
pub mod literals;
pub mod marks;
mod quote;
pub mod readable;
mod regex_sample;
mod suggest;
mod template;
pub mod view;
mod visible;

pub use self::regex_sample::{regex_sample, regex_samples};
pub use delivery::{Arrival, Payload};
pub use leaks::Secret;
pub use quote::shell_words;
pub use suggest::{nearest, suggest};
pub use template::{fill, literal_parts, lone_placeholder, placeholders, with_literal_placeholders};
pub use visible::{around_difference, inert, is_invisible, one_line, visible};

/// The same cases on every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
