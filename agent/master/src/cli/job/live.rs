//! `--follow`: the lines that minions show while their jobs run.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use sha2::{Digest, Sha256};
use skosh_data::{text::printable_keeping, value::Value};

use crate::control::{Answer, Output};

/// A line that has grown this long is printed without waiting for its end.
const MAX_UNENDED_LINE: usize = 256 << 10;
/// How long an answer waits for output that has stopped coming and has not ended.
const MAX_OUTPUT_LAG: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Live(BTreeMap<String, Shown>);

/// One minion's output for its present job.
#[derive(Default)]
struct Shown {
    /// When it last came, unless it has ended.
    last_came: Option<Instant>,
    unended_line: Vec<u8>,
    /// It has taken in all but the white space, which a result trims.
    hasher: Sha256,
    /// An answer can overtake the last of the output, and then waits here.
    answer: Option<Answer>,
}

fn add_words(hasher: &mut Sha256, text: &str) {
    text.split_whitespace().for_each(|word| hasher.update(word));
}

impl Live {
    /// Returns the lines that are now whole, each after the minion's id.
    pub(super) fn take_output(&mut self, minion: &str, output: &Output) -> Vec<String> {
        let shown = self.0.entry(minion.into()).or_default();
        shown.last_came = (*output != Output::Ended).then(Instant::now);
        let text = &mut shown.unended_line;
        if let Output::More(more) = output {
            text.extend_from_slice(&more.0);
        }
        let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let is_all = shown.last_came.is_none() || text.len() - whole >= MAX_UNENDED_LINE;
        let lines = Vec::from_iter(text.drain(..if is_all { text.len() } else { whole }));
        let lines = String::from_utf8_lossy(&lines);
        add_words(&mut shown.hasher, &lines);
        lines
            .lines()
            .map(|line| format!("{minion}: {}", printable_keeping(line, &['\t'])))
            .collect()
    }

    pub(super) fn take_answer(&mut self, minion: String, answer: Answer) {
        self.0.entry(minion).or_default().answer = Some(answer);
    }

    /// An answer whose output is over, and whether that has already shown all that it returns.
    pub(super) fn pop_answer(&mut self) -> Option<(String, Answer, bool)> {
        let is_due = |_: &String, it: &mut Shown| {
            it.answer.is_some() && it.last_came.is_none_or(|came| came.elapsed() >= MAX_OUTPUT_LAG)
        };
        let (minion, Shown { hasher, answer, .. }) = self.0.extract_if(.., is_due).next()?;
        let (answer, shown) = (answer?, hasher.finalize());
        let mut returned = Sha256::new();
        if let Value::Str(text) = answer.value() {
            add_words(&mut returned, &text);
        }
        let is_shown = shown != Sha256::digest("") && shown == returned.finalize();
        Some((minion, answer, is_shown))
    }
}

#[cfg(test)]
mod tests {
    use skosh_core::job::Status;

    use super::*;
    use crate::control::Packed;

    fn more(text: &[u8]) -> Output {
        Output::More(Packed(text.into()))
    }

    fn returned(text: &str) -> Answer {
        Answer::Ended { status: Status::RETURNED, retcode: 0, body: Packed::new(&text.into()) }
    }

    #[test]
    fn lines_are_whole_and_stay_text_and_an_answer_waits_for_the_last() {
        let mut live = Live::default();
        assert_eq!(live.take_output("a", &more(b"\x1b[2J\n\xc3")), ["a: \\x1b[2J"]);
        live.take_answer("a".into(), returned("\x1b[2J\né"));
        assert_eq!((live.take_output("a", &more(b"\xa9")).len(), live.pop_answer()), (0, None));
        assert_eq!(live.take_output("a", &Output::Ended), ["a: é"]);
        assert_eq!(live.pop_answer().map(|it| it.2), Some(true));
    }

    #[test]
    fn neither_a_line_nor_the_wait_for_output_is_endless() {
        let mut live = Live::default();
        assert!(live.take_output("a", &more(&[b'x'; MAX_UNENDED_LINE - 1])).is_empty());
        assert_eq!(live.take_output("a", &more(b"x")).len(), 1);
        live.take_answer("a".into(), returned("other"));
        live.0.get_mut("a").unwrap().last_came = Some(Instant::now() - MAX_OUTPUT_LAG);
        assert_eq!(live.pop_answer().map(|it| it.2), Some(false));
    }
}
