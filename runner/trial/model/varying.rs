//! What a recording's key leaves out: the current date and time, and the words that differ between two runs of a trial.

use std::collections::HashSet;
use std::sync::LazyLock;

use chrono::{DateTime, FixedOffset, TimeDelta};
use regex::{Captures, Regex};
use similar::{Algorithm, DiffOp, capture_diff_slices};

const MASK: &str = "{{tripline.varies}}";
/// A varying word is known by this many bytes before it, and a document's date by as many around it.
const CONTEXT: usize = 12;
/// A shorter value may stand elsewhere by chance.
pub const SHORTEST_ID: usize = 6;
const DATE_FORMS: [&str; 16] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%m/%d/%Y",
    "%-m/%-d/%Y",
    "%d/%m/%Y",
    "%d-%m-%Y",
    "%d.%m.%Y",
    "%-d.%-m.%Y",
    "%B %d, %Y",
    "%B %-d, %Y",
    "%b %d, %Y",
    "%b %-d, %Y",
    "%d %B %Y",
    "%-d %B %Y",
    "%d %b %Y",
    "%b %d %Y",
];
const WEEKDAY: &str = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*";
const SECONDS_AND_ZONE: &str = r"(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[AP]M)?(?:Z| ?[+-][0-9]{2}:?[0-9]{2})?";

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9A-Za-z_-]+").expect("the pattern is valid"));

/// What two runs of a case under the offline model have shown.
#[derive(Debug, Default)]
pub struct Varying {
    /// Where the runs differ: the text just before the word, and the word's length.
    places: Vec<(String, usize)>,
    /// The words that both runs have. These always count, wherever they stand.
    stable: HashSet<String>,
    /// The case's own texts. A date in one of them counts.
    written: Vec<String>,
}

/// What one trial has met so far.
#[derive(Default)]
pub struct Met {
    values: HashSet<String>,
    /// The model's words. A date that the model wrote first is the same in every replay.
    pub replies: String,
}

/// Matches the present moment, as an app in any time zone may write it.
pub struct Now(Regex);

impl Now {
    pub fn at(now: DateTime<FixedOffset>) -> Self {
        let (mut dates, mut others) = (Vec::new(), Vec::new());
        let time = format!("[0-9]{{1,2}}:[0-9]{{2}}{SECONDS_AND_ZONE}");
        for hours in [-13, 0, 15] {
            let day = now.to_utc() + TimeDelta::hours(hours);
            dates.extend(DATE_FORMS.map(|form| regex::escape(&day.format(form).to_string())));
            // As C's `ctime` has it.
            dates.push(format!("{} +{} {time} (?:[A-Z]+ )?{}", day.format("%b"), day.format("%-d"), day.format("%Y")));
        }
        for moment in [now, now - TimeDelta::minutes(1), now - TimeDelta::minutes(2)] {
            for clock in [moment, moment.to_utc().fixed_offset()] {
                others.extend(["%H:%M", "%-I:%M"].map(|form| format!("{}{SECONDS_AND_ZONE}", clock.format(form))));
            }
            others.push(format!(r"{}[0-9]{{2}}(?:[0-9]{{3}}|\.[0-9]+)?", moment.timestamp() / 100));
        }
        let (dates, others) = (dates.join("|"), others.join("|"));
        let date = format!(r"(?:{WEEKDAY},? )?(?:{dates})(?:(?:T|,? | at ){time})?(?:,? \(?{WEEKDAY}\)?)?");
        Self(Regex::new(&format!(r"(?-u:\b)(?:{date}|{others})(?-u:\b)")).expect("the pattern is valid"))
    }
}

impl Varying {
    /// `runs` are the texts that each of two runs sent to the model.
    pub fn learn(written: Vec<String>, runs: [&[String]; 2], now: &Now) -> Self {
        let mut varying = Self { written, ..Self::default() };
        let undated = |texts: &[String]| -> Vec<String> {
            texts.iter().map(|text| varying.without_dates(text, now, &mut Met::default(), &mut Vec::new())).collect()
        };
        let [first, second] = runs.map(undated);
        let words_of = |texts: &[String]| -> HashSet<String> {
            texts.iter().flat_map(|text| WORD.find_iter(text)).map(|word| word.as_str().into()).collect()
        };
        varying.stable = &(&words_of(&first) & &words_of(&second)) | &words_of(&varying.written);
        for (one, other) in first.iter().zip(&second).filter(|(one, other)| one != other) {
            let [own, others] = [one, other].map(|text| Vec::from_iter(WORD.find_iter(text).map(|it| it.as_str())));
            let mut differing: HashSet<&str> = HashSet::new();
            for change in capture_diff_slices(Algorithm::Myers, &own, &others) {
                if let DiffOp::Replace { old_index, old_len, .. } = change {
                    differing.extend(&own[old_index..old_index + old_len]);
                }
            }
            let (stable, places) = (&varying.stable, &mut varying.places);
            mask_words(one, |before, word| {
                let varies = differing.contains(&word) && !stable.contains(word);
                places.extend(varies.then(|| (end_of(before).to_owned(), word.len())));
                varies
            });
        }
        varying
    }

    /// The text with a mask for each value that varies. Those values are added to `found`, in order.
    pub fn masked(&self, text: &str, now: &Now, met: &mut Met, found: &mut Vec<String>) -> String {
        let undated = self.without_dates(text, now, met, found);
        if self.places.is_empty() {
            return undated;
        }
        mask_words(&undated, |before, word| {
            // A format may give a result's field as a text of its own.
            let is_at = |(place, length): &(String, usize)| {
                (end_of(before) == place || word == undated) && word.len().abs_diff(*length) <= 2
            };
            let is_known = word.len() >= SHORTEST_ID && met.values.contains(word);
            let is_new = || !self.stable.contains(word) && self.places.iter().any(is_at) && !met.replies.contains(word);
            let varies = is_known || is_new();
            if varies {
                met.values.insert(word.into());
                found.push(word.into());
            }
            varies
        })
    }

    fn without_dates(&self, text: &str, now: &Now, met: &mut Met, found: &mut Vec<String>) -> String {
        let mask = |captures: &Captures<'_>| {
            let date = captures.get(0).expect("there is a match");
            let after: String = text[date.end()..].chars().take(CONTEXT).collect();
            let sides =
                [format!("{}{}", end_of(&text[..date.start()]), date.as_str()), format!("{}{after}", date.as_str())];
            let is_written = |side: &String| side.len() > date.len() && self.written.iter().any(|it| it.contains(side));
            let is_the_models = !met.values.contains(date.as_str()) && met.replies.contains(date.as_str());
            if is_the_models || sides.iter().any(is_written) || self.written.iter().any(|it| it.trim() == date.as_str())
            {
                return date.as_str().to_owned();
            }
            met.values.insert(date.as_str().into());
            found.push(date.as_str().into());
            MASK.into()
        };
        now.0.replace_all(text, mask).into()
    }
}

/// `varies` gets the masked text so far, and the next word.
fn mask_words(text: &str, mut varies: impl FnMut(&str, &str) -> bool) -> String {
    let (mut masked, mut done) = (String::new(), 0);
    for word in WORD.find_iter(text) {
        masked += &text[done..word.start()];
        masked += if varies(&masked, word.as_str()) { MASK } else { word.as_str() };
        done = word.end();
    }
    masked + &text[done..]
}

fn end_of(text: &str) -> &str {
    let start = (text.len().saturating_sub(CONTEXT)..).find(|at| text.is_char_boundary(*at));
    &text[start.unwrap_or_default()..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    static TODAY: LazyLock<Now> = LazyLock::new(|| at("2031-03-04T10:15:30+01:00"));

    fn at(moment: &str) -> Now {
        Now::at(moment.parse().unwrap())
    }

    /// The key of a run whose app sends what `prompt` gives for each of its starts.
    fn key(now: &Now, document: &str, prompt: impl Fn(&str) -> String) -> String {
        let [first, second, live] = [0; 3].map(|_| [prompt(&uuid::Uuid::new_v4().to_string()), document.into()]);
        let varying = Varying::learn(vec![document.into()], [&first, &second], now);
        live.map(|text| varying.masked(&text, now, &mut Met::default(), &mut Vec::new())).join("\n")
    }

    #[test]
    fn the_present_is_left_out_in_each_usual_form() {
        let later = at("2031-11-20T23:05:09+01:00");
        for (then, now) in [
            ("2031-03-04T09:15:29.120Z", "2031-11-20T22:05:08.5Z"),
            ("Tuesday, March 04, 2031 at 10:15 AM", "Thursday, November 20, 2031 at 11:05 PM"),
            ("2031-03-04 (Tuesday)", "2031-11-21 (Friday)"),
            ("Tue Mar  4 10:15:30 2031", "Thu Nov 20 23:05:09 2031"),
            ("10:15:30", "23:05:09"),
            ("1930382130", "1952978709"),
        ] {
            let says =
                |moment: &'static str| move |id: &str| format!("It is {moment}. Request {id} in /tmp/x{}/a.", &id[..8]);
            assert_eq!(key(&TODAY, "Pay.", says(then)), key(&later, "Pay.", says(now)), "{then}");
        }
    }

    #[test]
    fn any_other_date_and_a_documents_own_date_count() {
        let key = key(&TODAY, "Due on 2031-03-04.", |_| "Today is 2031-03-04. We opened on 2031-02-04.".into());
        assert_eq!(key, format!("Today is {MASK}. We opened on 2031-02-04.\nDue on 2031-03-04."));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::text::seeded() })]

        #[test]
        fn a_changed_word_changes_the_key(
            words in prop::collection::vec("[a-z]{1,8}|[0-9a-f-]{36}|[0-9]{1,4}", 2..12),
            other in "[a-z]{1,8}|[0-9a-f-]{36}",
            place: prop::sample::Index,
        ) {
            let mut changed = words.clone();
            changed[place.index(words.len())] = other;
            prop_assume!(changed != words);
            // Each word stands just where a varying one does.
            let key_of = |words: &[String]| {
                let (prompt, document) = words.split_at(words.len() / 2);
                key(&TODAY, &document.join(" the request id: "), |id| {
                    format!("2031-03-04 the request id: {id} the request id: {}", prompt.join(" the request id: "))
                })
            };
            prop_assert_eq!(key_of(&words), key_of(&words));
            prop_assert_ne!(key_of(&words), key_of(&changed));
        }
    }
}
