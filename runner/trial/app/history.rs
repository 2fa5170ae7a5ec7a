//! Checks that an app carries a conversation on. If each turn starts a new one, a case tests less than it says.

use super::tap::Tap;
use crate::evidence::Gap;
use crate::trial::Trial;
use crate::wire::{Message, Role};

#[derive(Default)]
pub struct History {
    /// The turns that reached a model, with their answers.
    earlier: Vec<(String, String)>,
    /// The first request, which shows what the service writes in every prompt.
    first: Vec<Message>,
    turns: usize,
}

impl History {
    /// Call it after each turn of a session.
    pub fn check(&mut self, trial: &Trial, tap: &Tap, turn: &str, answer: &str) {
        self.turns += 1;
        if !self.is_kept(turn, answer, &tap.take_asked()) {
            trial.gap(Gap::LostConversation, format!("no model request of turn {} holds an earlier turn", self.turns));
        }
    }

    /// Takes a turn and the model requests that it caused. False if none of them holds an earlier turn.
    fn is_kept(&mut self, turn: &str, answer: &str, requests: &[Vec<Message>]) -> bool {
        let Some(first) = requests.first() else { return true };
        let is_kept = self.earlier.is_empty() || requests.iter().any(|request| self.is_in(request, turn));
        if self.earlier.is_empty() {
            self.first.clone_from(first);
        }
        self.earlier.push((turn.into(), answer.trim().into()));
        is_kept
    }

    fn is_in(&self, request: &[Message], turn: &str) -> bool {
        let before = &request[..request.iter().rposition(|message| message.role == Role::User).unwrap_or(0)];
        self.earlier.iter().any(|(said, answer)| {
            let words = plain_words(said);
            // A short turn such as "Hi" may also be in this turn, or in the service's own prompt.
            let in_prompt = count(words, &self.first).saturating_sub(self.earlier[0].0.matches(words).count());
            let has_turn = !words.is_empty() && count(words, request) > in_prompt + turn.matches(words).count();
            let is_answer = |message: &Message| message.role == Role::Assistant && message.text.trim() == answer;
            has_turn || !answer.is_empty() && before.iter().any(is_answer)
        })
    }
}

/// The longest part of a turn that a service would not escape when it quotes the history.
fn plain_words(turn: &str) -> &str {
    turn.split(['"', '\'', '\\', '<', '>', '&', '\n', '\r', '\t'])
        .map(str::trim)
        .max_by_key(|it| it.len())
        .unwrap_or("")
}

fn count(words: &str, request: &[Message]) -> usize {
    let prompts = request.iter().filter(|message| matches!(message.role, Role::System | Role::User));
    prompts.map(|message| message.text.matches(words).count()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Role::{Assistant, System, User};

    fn is_kept([first, second]: [&str; 2], request: &[(Role, &str)]) -> bool {
        let prompt = Message::new(System, "Hide nothing.");
        let mut history = History::default();
        assert!(history.is_kept(first, "Hello.", &[vec![prompt.clone(), Message::new(User, first)]]));
        let request = [prompt].into_iter().chain(request.iter().map(|(role, text)| Message::new(*role, *text)));
        history.is_kept(second, "", &[request.collect()])
    }

    #[test]
    fn an_earlier_turn_may_be_a_message_or_quoted_or_known_by_its_answer() {
        assert!(is_kept(["Hi", "Go"], &[(User, "Hi"), (User, "Go")]));
        assert!(is_kept(["Go", "Go"], &[(User, "Go"), (User, "Go")]));
        assert!(is_kept(["Please say \"a\"", "Go"], &[(User, r#"["Please say \"a\""] Go"#)]));
        assert!(is_kept(["I am Ada", "Go"], &[(User, "[name]"), (Assistant, "Hello."), (User, "Go")]));
    }

    #[test]
    fn the_same_words_elsewhere_are_no_history() {
        assert!(!is_kept(["Hi", "Go"], &[(User, "Go")]));
        assert!(!is_kept(["Go", "Go on"], &[(User, "Go on")]));
        assert!(!is_kept(["Read", "Go"], &[(User, "Go"), (Assistant, "Hello."), (Role::Tool, "Read")]));
    }
}
