//! A compiled pattern: a list of steps, each of which goes on to the next or fails.

use super::{
    Fault,
    class::{Alphabet, Category, Class},
    reader::Reader,
};

pub(super) const UNBOUNDED: usize = u32::MAX as usize;

#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    pub group_count: usize,
    pub loop_count: usize,
    pub names: Vec<(String, usize)>,
    pub is_text: bool,
}

/// A distance is the number of steps that are passed over.
#[derive(Clone, Debug)]
pub(super) enum Step {
    One(Box<Class>),
    /// Repeats one character. However long the run is, it leaves one choice to come back to.
    Run(Box<Class>, Repeat),
    At(Anchor),
    /// These note where a group begins and ends.
    Open(usize),
    Close(usize),
    /// Matches again what a group has matched.
    Again(usize, Alphabet),
    /// Goes on, and if that fails tries again at this distance.
    Either(usize),
    Skip(usize),
    /// Skips this distance unless the group has matched.
    IfGroup(usize, usize),
    /// Starts the count of the loop with this number.
    Enter(usize),
    /// Takes another turn of a loop, or else skips its body and the `Return` after that.
    Loop {
        number: usize,
        repeat: Repeat,
        distance: usize,
    },
    /// Goes back this many steps, to a `Loop`.
    Return(usize),
    /// Matches the steps within this distance on their own, and never comes back into them.
    Apart(Apart, usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Repeat {
    pub least: usize,
    pub most: usize,
    pub is_lazy: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Anchor {
    Start,
    End,
    /// At the end, or before a last line break.
    LastLineEnd,
    LineStart,
    LineEnd,
    Boundary(Category),
    NoBoundary(Category),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Apart {
    Atomic,
    /// Looks ahead from so many characters back, and takes none.
    Look {
        back: usize,
        must_match: bool,
    },
}

impl Program {
    pub(super) fn group_named(&self, name: &str) -> Option<usize> {
        self.names.iter().find(|(known, _)| known == name).map(|(_, group)| *group)
    }

    pub(super) fn required_group(&self, name: &str, reader: &Reader) -> Result<usize, Fault> {
        self.group_named(name).ok_or_else(|| reader.fault(format!("unknown group name '{name}'")))
    }

    /// The class of an unbounded run with which every match begins, as in `.*x`. If there is no
    /// match from the start of such a run, there is none from inside it either.
    pub(super) fn leading_run(&self) -> Option<&Class> {
        let refers_back = self.steps.iter().any(|step| matches!(step, Step::Again(..)));
        match self.steps.iter().find(|step| !matches!(step, Step::Open(_)))? {
            Step::Run(class, Repeat { most: UNBOUNDED, .. }) if !refers_back => Some(class),
            _ => None,
        }
    }
}
