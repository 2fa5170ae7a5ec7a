//! Caps on what a run may spend.

use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use crate::disk::lock_file;
use crate::problem::Problem;
use crate::trial::lock;

#[derive(Default)]
pub struct Budget {
    max_requests: Option<u64>,
    max_tokens: Option<u64>,
    /// Holds the count when each test is a process of its own.
    ledger: Option<PathBuf>,
    /// Requests, then tokens.
    spent: Mutex<(u64, u64)>,
}

impl Budget {
    pub fn new(max_requests: Option<u64>, max_tokens: Option<u64>, ledger: Option<PathBuf>) -> Self {
        let ledger = if max_requests.or(max_tokens).is_some() { ledger } else { None };
        Self { max_requests, max_tokens, ledger, spent: Mutex::default() }
    }

    /// Counts a request that is about to be sent, or names the cap that forbids it.
    pub fn take_request(&self) -> Result<(), Problem> {
        let taken = self.update(|(requests, tokens)| match (self.max_requests, self.max_tokens) {
            (Some(cap), _) if *requests >= cap => Err(Problem::because(format!("--max-requests is {cap}"))),
            (_, Some(cap)) if *tokens >= cap => Err(Problem::because(format!("--max-tokens is {cap}"))),
            _ => {
                *requests += 1;
                Ok(())
            }
        });
        taken.map_err(|error| Problem::because(format!("the count of what was spent cannot be kept: {error}")))?
    }

    pub fn add_tokens(&self, used: u64) {
        // A ledger that cannot be written also stops the next request.
        let _ = self.update(|(_, tokens)| *tokens = tokens.saturating_add(used));
    }

    fn update<T>(&self, change: impl FnOnce(&mut (u64, u64)) -> T) -> io::Result<T> {
        let mut spent = lock(&self.spent);
        let Some(ledger) = &self.ledger else { return Ok(change(&mut spent)) };
        let (mut file, mut text) = (lock_file(ledger)?, String::new());
        file.lock()?;
        if file.read_to_string(&mut text)? > 0 {
            *spent = serde_json::from_str(&text)?;
        }
        let result = change(&mut spent);
        // The counts only grow, so the new text covers the old.
        file.rewind()?;
        file.write_all(&serde_json::to_vec(&*spent)?)?;
        Ok(result)
    }
}
