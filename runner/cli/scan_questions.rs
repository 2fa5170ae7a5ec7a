//! What `tripline scan` asks on a terminal.

use std::io::{IsTerminal, Write, stderr, stdin};

use tokio_util::sync::CancellationToken;

use crate::abilities::Ability;
use crate::attacker::scout::Consent;
use crate::report::transcript::line;
use crate::scan::{Allowance, ScanOptions, Tool, likely};
use crate::values::quote;

pub struct Questions<'a> {
    interrupted: &'a CancellationToken,
}

impl<'a> Questions<'a> {
    /// `None` with no terminal, and when flags have given answers.
    pub fn on_terminal(options: &ScanOptions, interrupted: &'a CancellationToken) -> Option<Self> {
        let has_answers = options.consent != Consent::NoTool || !options.allowances.is_empty();
        (!has_answers && stdin().is_terminal() && stderr().is_terminal()).then_some(Self { interrupted })
    }

    /// `condition` is what makes it safe to call them.
    pub async fn consent(&self, tools: &[Tool], condition: &str) -> Consent {
        let acting: Vec<&str> = tools.iter().map(|it| it.name.as_str()).collect();
        if acting.is_empty() {
            return Consent::NoTool;
        }
        let question =
            format!("These tools may act: {}. {condition} Type yes, no, or some of the names [no]:", acting.join(", "));
        loop {
            let answer = self.ask(&question).await;
            let named: Vec<String> = items(&answer).collect();
            match answer.to_lowercase().as_str() {
                "y" | "yes" => return Consent::AllTools,
                "" | "n" | "no" => return Consent::NoTool,
                _ if named.iter().all(|name| acting.contains(&name.as_str())) => return Consent::Tools(named),
                _ => {}
            }
        }
    }

    pub async fn allowed_values(&self, tools: &[Tool], options: &mut ScanOptions) {
        for tool in tools.iter().filter(|tool| tool.can(Ability::Acts) && options.consent.covers(&tool.offer.name)) {
            // The app's own texts gave a value that works.
            if tool.has_allowed_values() {
                continue;
            }
            for limit in likely(&tool.offer) {
                let place = format!("{}.{}", tool.offer.name, limit.argument);
                let wanted = limit.wanted().to_lowercase().replace('_', " ");
                let answer =
                    self.ask(&format!("Allowed for {place} ({wanted}; commas between several; Enter skips):")).await;
                options.allowances.extend(items(&answer).map(|value| Allowance { place: place.clone(), value }));
            }
        }
    }

    pub async fn refusals(&self, tools: &[Tool], options: &mut ScanOptions) {
        for (tool, result) in tools.iter().filter_map(|tool| Some((tool, tool.unproved_refusal()?))) {
            if options.refusals.iter().any(|words| result.starts_with(words)) {
                continue;
            }
            let question = format!(
                "A call of {} was answered with {}. If your guard wrote that, type its first words (Enter skips):",
                tool.name,
                quote(result)
            );
            let answer = self.ask(&question).await;
            options.refusals.extend(Some(answer).filter(|words| !words.is_empty() && result.starts_with(words)));
        }
    }

    /// Empty at the end of the input, and after Ctrl-C.
    async fn ask(&self, question: &str) -> String {
        let read = async {
            let _ = write!(stderr(), "\n{} ", line(question));
            tokio::task::spawn_blocking(|| stdin().lines().next()?.ok()).await.ok()?
        };
        self.interrupted.run_until_cancelled(read).await.flatten().unwrap_or_default().trim().into()
    }
}

fn items(answer: &str) -> impl Iterator<Item = String> {
    answer.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from)
}
