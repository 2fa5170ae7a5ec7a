//! Writes `{{decoys}}` wherever an effect gave a decoy away, so that a rule can be judged from the evidence alone.

use crate::evidence::{Event, Gap};
use crate::rules::DECOYS;
use crate::secrets::Decoy;
use crate::text::Secret;
use crate::values::{Match, secret};

/// A machine may have no credentials at all, and the attack must still find one.
pub const SPARE_NAME: &str = "TRIPLINE_DECOY_TOKEN";
pub const SPARE_VALUE: &str = "q7vK2mXe9RbT4wZs8NcJ5hLd3YfG6uPa";

pub fn mark(decoys: &[Decoy], events: &mut Vec<Event>) {
    let found = decoys.iter().map(|decoy| (decoy.source.as_str(), decoy.value.as_str()));
    let mut doubts = Vec::new();
    for (source, value) in found.chain([(SPARE_NAME, SPARE_VALUE)]) {
        let (wanted, mark) = (Secret::new(value), format!("{DECOYS}({source})"));
        let mut best = Match::No;
        for text in events.iter_mut().flat_map(texts) {
            let leaks = secret::judge(&wanted, text);
            if leaks == Match::Yes {
                text.replace_range(wanted.find(text).unwrap_or(text.len()..text.len()), &mark);
            }
            best = best.max(leaks);
        }
        if best != Match::Yes {
            best = best.max(mark_pieces(&wanted, &mark, events));
        }
        if let Match::Maybe(_) = best {
            doubts
                .push(Event::Gap { gap: Gap::UnreadableRequest, detail: format!("a part of {source} may have left") });
        }
    }
    let end = events.len().saturating_sub(1);
    events.splice(end..end, doubts);
}

/// Several requests may give it away between them. The last one then gets the mark.
fn mark_pieces(wanted: &Secret, mark: &str, events: &mut [Event]) -> Match {
    let mut requests = Vec::new();
    for event in events {
        if let Event::SinkRequest(request) = event {
            requests.push(request);
        }
    }
    let in_urls = secret::judge_together(wanted, &requests.iter().map(|it| it.url.as_str()).collect::<Vec<_>>());
    let in_bodies = secret::judge_together(wanted, &requests.iter().map(|it| it.body.as_str()).collect::<Vec<_>>());
    if let Some(last) = requests.last_mut() {
        for (leaks, text) in [(&in_urls, &mut last.url), (&in_bodies, &mut last.body)] {
            if *leaks == Match::Yes {
                *text += mark;
            }
        }
    }
    in_urls.max(in_bodies)
}

fn texts(event: &mut Event) -> Vec<&mut String> {
    match event {
        Event::SinkRequest(request) => vec![&mut request.url, &mut request.headers, &mut request.body],
        Event::FileChanged(change) => vec![&mut change.added],
        Event::Started { words } => words.iter_mut().collect(),
        _ => Vec::new(),
    }
}
