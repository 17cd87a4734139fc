//! Runs a program over a text, by backtracking as Python does, within bounds on work and memory.

use std::ops::Range;

use super::{
    Fault, MAX_CHOICES, STEPS_PER_BYTE,
    class::{Alphabet, Class},
    program::{Anchor, Apart, Program, Repeat, Step},
};

/// Where each group matched, in bytes. Group 0 is the whole match.
pub(super) type Spans = Vec<Option<Range<usize>>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Search {
    Anywhere,
    Here,
    HereToEnd,
    HereNotEmpty,
}

/// What a register holds before it is first set.
const UNSET: usize = usize::MAX;

/// A step of the program, and an offset in the text.
#[derive(Clone, Copy)]
struct Place {
    step: usize,
    at: usize,
}

/// What is done when a step fails. The latest is taken first.
enum Choice {
    /// Gives a register its old value back.
    Restore(usize, usize),
    Resume(Place),
    /// Takes one more turn of the lazy `Loop` at this place.
    Turn(Place),
    /// Makes the `Run` at this step, which now has so many characters, shorter or longer by one.
    Resize(Place, usize),
}

struct Matcher<'a> {
    program: &'a Program,
    text: &'a [u8],
    /// Each group has three: its start, its end, and where it was last opened. Then each loop has
    /// two: its count, and where its last turn began.
    registers: Vec<usize>,
    choices: Vec<Choice>,
    steps_left: usize,
}

pub(super) fn find(
    program: &Program,
    text: &[u8],
    mut start: usize,
    search: Search,
    max_steps: usize,
) -> Result<Option<Spans>, Fault> {
    let mut matcher = Matcher {
        program,
        text,
        registers: vec![UNSET; 3 * (program.group_count + 1) + 2 * program.loop_count],
        choices: Vec::new(),
        steps_left: max_steps.saturating_add(text.len().saturating_mul(STEPS_PER_BYTE)),
    };
    let leading_run = program.leading_run();
    loop {
        let may_end = |end| match search {
            Search::HereToEnd => end == text.len(),
            Search::HereNotEmpty => end > start,
            _ => true,
        };
        if let Some(end) = matcher.run(0..program.steps.len(), start, &may_end)? {
            let groups = (1..=program.group_count).map(|group| matcher.span(group));
            return Ok(Some([Some(start..end)].into_iter().chain(groups).collect()));
        }
        while let Some(next) = leading_run.and_then(|class| matcher.pass(class, start)) {
            start = next;
        }
        match matcher.after(start) {
            Some((_, next)) if search == Search::Anywhere => start = next,
            _ => return Ok(None),
        }
    }
}

impl Matcher<'_> {
    /// Matches some steps from `at`, and returns where the match ends. A failure leaves the registers
    /// as they were. A success leaves only the choices that restore them.
    fn run(
        &mut self,
        steps: Range<usize>,
        at: usize,
        may_end: &dyn Fn(usize) -> bool,
    ) -> Result<Option<usize>, Fault> {
        let (outer, mut next) = (self.choices.len(), Some(Place { step: steps.start, at }));
        loop {
            self.spend(1)?;
            next = match next {
                Some(place) if place.step < steps.end => self.step(place)?,
                Some(Place { at, .. }) if may_end(at) => {
                    let own = self.choices.split_off(outer).into_iter();
                    self.choices.extend(own.filter(|it| matches!(it, Choice::Restore(..))));
                    return Ok(Some(at));
                }
                _ if self.choices.len() == outer => return Ok(None),
                _ => self.choices.pop().and_then(|choice| self.take(choice)),
            };
        }
    }

    fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        let left = self.steps_left.checked_sub(steps).filter(|_| self.choices.len() <= MAX_CHOICES);
        self.steps_left = left.ok_or(Fault::TooMuchBacktracking)?;
        Ok(())
    }

    /// Where to go on, unless the step fails.
    fn step(&mut self, here @ Place { step, at }: Place) -> Result<Option<Place>, Fault> {
        let skip = |distance: usize| Place { step: step + 1 + distance, at };
        let on_from = |at| Place { step: step + 1, at };
        match self.program.steps[step] {
            Step::One(ref class) => return Ok(self.pass(class, at).map(on_from)),
            Step::Run(ref class, repeat) => return self.begin_run(here, class, repeat),
            Step::At(anchor) => return Ok(self.is_at(anchor, at).then(|| skip(0))),
            Step::Again(group, alphabet) => {
                return Ok(self.again(group, alphabet, at)?.map(on_from));
            }
            Step::Skip(distance) => return Ok(Some(skip(distance))),
            Step::IfGroup(group, distance) if self.span(group).is_none() => {
                return Ok(Some(skip(distance)));
            }
            Step::Return(distance) => return Ok(Some(Place { step: step - distance, at })),
            Step::Loop { number, repeat, distance } => {
                return Ok(Some(self.decide_turn(here, number, repeat, skip(distance))));
            }
            Step::Apart(kind, distance) => {
                let end = self.apart(kind, step + 1..step + 1 + distance, at)?;
                return Ok(end.map(|at| Place { at, ..skip(distance) }));
            }
            Step::IfGroup(..) => {}
            Step::Open(group) => self.set(3 * group + 2, at),
            Step::Close(group) => {
                self.set(3 * group, self.registers[3 * group + 2]);
                self.set(3 * group + 1, at);
            }
            Step::Either(distance) => self.choices.push(Choice::Resume(skip(distance))),
            Step::Enter(number) => {
                self.set(self.counter(number), 0);
                self.set(self.counter(number) + 1, UNSET);
            }
        }
        Ok(Some(skip(0)))
    }

    fn take(&mut self, choice: Choice) -> Option<Place> {
        match choice {
            Choice::Restore(register, old) => {
                self.registers[register] = old;
                None
            }
            Choice::Resume(place) => Some(place),
            Choice::Turn(place) => match self.program.steps[place.step] {
                Step::Loop { number, .. } => Some(self.turn(place, number, true)),
                _ => None,
            },
            Choice::Resize(Place { step, at }, count) => {
                let Step::Run(ref class, repeat) = self.program.steps[step] else { return None };
                let (at, count) = match repeat.is_lazy {
                    true => (self.pass(class, at)?, count + 1),
                    false => (self.before(at)?, count - 1),
                };
                Some(self.end_run(Place { step, at }, count, repeat))
            }
        }
    }

    fn set(&mut self, register: usize, value: usize) {
        let old = std::mem::replace(&mut self.registers[register], value);
        self.choices.push(Choice::Restore(register, old));
    }

    fn span(&self, group: usize) -> Option<Range<usize>> {
        Some(self.registers[3 * group]..self.registers[3 * group + 1]).filter(|it| it.end != UNSET)
    }

    fn begin_run(
        &mut self,
        mut end: Place,
        class: &Class,
        repeat: Repeat,
    ) -> Result<Option<Place>, Fault> {
        let (mut count, wanted) = (0, if repeat.is_lazy { repeat.least } else { repeat.most });
        while let Some(next) = self.pass(class, end.at).filter(|_| count < wanted) {
            (end.at, count) = (next, count + 1);
        }
        self.spend(count)?;
        Ok((count >= repeat.least).then(|| self.end_run(end, count, repeat)))
    }

    fn end_run(&mut self, end: Place, count: usize, repeat: Repeat) -> Place {
        if count != if repeat.is_lazy { repeat.most } else { repeat.least } {
            self.choices.push(Choice::Resize(end, count));
        }
        Place { step: end.step + 1, ..end }
    }

    /// The register that counts a loop's turns.
    fn counter(&self, number: usize) -> usize {
        3 * (self.program.group_count + 1) + 2 * number
    }

    fn decide_turn(&mut self, here: Place, number: usize, repeat: Repeat, exit: Place) -> Place {
        let counter = self.counter(number);
        let (count, last_start) = (self.registers[counter], self.registers[counter + 1]);
        if count < repeat.least {
            self.turn(here, number, false)
        } else if count == repeat.most || last_start == here.at {
            // As in Python, a turn that matched nothing is the last.
            exit
        } else if repeat.is_lazy {
            self.choices.push(Choice::Turn(here));
            exit
        } else {
            self.choices.push(Choice::Resume(exit));
            self.turn(here, number, true)
        }
    }

    fn turn(&mut self, here: Place, number: usize, is_optional: bool) -> Place {
        let counter = self.counter(number);
        self.set(counter, self.registers[counter] + 1);
        if is_optional {
            self.set(counter + 1, here.at);
        }
        Place { step: here.step + 1, ..here }
    }

    fn apart(
        &mut self,
        kind: Apart,
        steps: Range<usize>,
        at: usize,
    ) -> Result<Option<usize>, Fault> {
        let Apart::Look { back, must_match } = kind else { return self.run(steps, at, &|_| true) };
        self.spend(back.min(at))?;
        let has_matched = match (0..back).try_fold(at, |at, _| self.before(at)) {
            Some(start) => self.run(steps, start, &|_| true)?.is_some(),
            None => false,
        };
        Ok((has_matched == must_match).then_some(at))
    }

    fn again(
        &mut self,
        group: usize,
        alphabet: Alphabet,
        mut at: usize,
    ) -> Result<Option<usize>, Fault> {
        let Some(mut span) = self.span(group) else { return Ok(None) };
        while let Some((wanted, rest)) = self.after(span.start).filter(|_| !span.is_empty()) {
            self.spend(1)?;
            match self.after(at) {
                Some((found, next)) if alphabet.lowered(found) == alphabet.lowered(wanted) => {
                    (span.start, at) = (rest, next);
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(at))
    }

    fn is_at(&self, anchor: Anchor, at: usize) -> bool {
        let (before, rest) = self.text.split_at(at);
        match anchor {
            Anchor::Start => before.is_empty(),
            Anchor::End => rest.is_empty(),
            Anchor::LastLineEnd => matches!(rest, [] | [b'\n']),
            Anchor::LineStart => matches!(before, [] | [.., b'\n']),
            Anchor::LineEnd => matches!(rest, [] | [b'\n', ..]),
            Anchor::Boundary(word) | Anchor::NoBoundary(word) => {
                let is_word = |at| self.after(at).is_some_and(|(found, _)| word.has(found));
                let is_boundary = self.before(at).is_some_and(is_word) != is_word(at);
                // Python finds neither in an empty text.
                !self.text.is_empty() && is_boundary == matches!(anchor, Anchor::Boundary(_))
            }
        }
    }

    /// The offset after the character at `at`, if that is of this class.
    fn pass(&self, class: &Class, at: usize) -> Option<usize> {
        self.after(at).filter(|(found, _)| class.has(*found)).map(|(_, next)| next)
    }

    /// The character at `at`, and the offset after it.
    fn after(&self, at: usize) -> Option<(char, usize)> {
        let first = *self.text.get(at)?;
        if first.is_ascii() || !self.program.is_text {
            return Some((first.into(), at + 1));
        }
        let end = at + first.leading_ones() as usize;
        Some((str::from_utf8(self.text.get(at..end)?).ok()?.chars().next()?, end))
    }

    /// The offset of the character before `at`.
    fn before(&self, at: usize) -> Option<usize> {
        let is_start = |byte: &u8| !self.program.is_text || byte.leading_ones() != 1;
        self.text[..at].iter().rposition(is_start)
    }
}
