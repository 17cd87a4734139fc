//! Rendering that waits for the minion: the request `state.render`, and a template's questions.
//!
//! A state is [deferred](crate::plan::LowState::deferred) if what it takes from the master depends
//! on the states before it. When its turn comes the minion sends a [`Render`], and is given a
//! [`Compiled::Plan`](crate::requests::Compiled::Plan) of that one state.
//!
//! A master that cannot send a template's call to the minion as a job replies to `state.compile` or
//! `state.render` with a [`Question`]. The minion makes the call, and repeats its request with every
//! [`Answer`] so far. The master keeps nothing in between.

use skosh_data::{
    args::Arguments,
    map,
    value::{Map, Value},
};

use crate::{plan::Hash, requests::Compile};

/// The most bytes that the templates which one state takes from the minion's disk may have in all.
pub const MAX_LOCAL_TEMPLATES: usize = 512 << 10;

/// The key in [`Render::files`] for what `file.accumulated` has gathered for the state. It is a packed
/// map from each file's name to a map from each accumulator's name to its list.
pub const ACCUMULATORS: &str = "accumulators";

const ANSWERS: &str = "answers";

/// Asks the master to finish a deferred state. It names the state, and holds none of its arguments.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Render {
    /// The request that gave the plan. A master that has forgotten the run compiles this again.
    pub run: Compile,
    /// Without a state, the master only reloads the pillar.
    pub state: Option<Hash>,
    /// Whether this state is a dry run, which a `prereq` also makes it.
    pub test: bool,
    /// All of the minion's grains, if a state of this run has changed or reloaded them.
    pub grains: Option<Map>,
    /// How many states have reloaded the pillar so far.
    pub pillar_reloads: u32,
    /// The bytes of the state's sources that are files on the minion, by their entries in the state.
    pub files: Map,
}

impl Render {
    pub fn into_value(self) -> Value {
        map! {
            "run" => self.run.into_value(), "state" => self.state.map(|it| Value::Bytes(it.into())),
            "test" => self.test, "grains" => self.grains, "pillar_reloads" => self.pillar_reloads,
            "files" => self.files,
        }
    }

    pub fn from_value(body: &Value) -> Option<Self> {
        let files = body.get("files")?.as_map()?;
        let lengths = files.iter().map(|(_, bytes)| bytes.as_bytes().map(<[u8]>::len));
        lengths.sum::<Option<usize>>().filter(|total| *total <= MAX_LOCAL_TEMPLATES)?;
        Some(Self {
            run: Compile::from_value(body.get("run")?)?,
            state: match body.get("state")? {
                Value::Nil => None,
                hash => Some(hash.as_bytes()?.try_into().ok()?),
            },
            test: body.get("test")?.as_bool()?,
            grains: body.get("grains").and_then(Value::as_map).cloned(),
            pillar_reloads: body.get("pillar_reloads")?.as_int()?.try_into().ok()?,
            files: files.clone(),
        })
    }
}

/// A function that a template wants the minion to run.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub function: String,
    pub arguments: Arguments,
}

impl Question {
    pub fn into_reply(self) -> Value {
        map! { "call" => self.function, "arguments" => self.arguments.to_salt() }
    }

    /// `None` for a reply of any other kind.
    pub fn from_reply(reply: &Value) -> Option<Self> {
        Some(Self {
            function: reply.get("call")?.as_str()?.into(),
            arguments: Arguments::from_salt(reply.get("arguments")?.as_list()?.to_vec()),
        })
    }
}

/// What came of a [`Question`].
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub function: String,
    /// The function's return, or the text of its failure.
    pub value: Value,
    /// Whether the function gave no return, which ends the rendering.
    pub has_failed: bool,
}

impl Answer {
    /// Puts this answer after those that the body of a request already has.
    pub fn add_to(self, body: &mut Value) {
        let Value::Map(body) = body else { return };
        let mut answers = match body.remove(ANSWERS) {
            Some(Value::List(earlier)) => earlier,
            _ => Vec::new(),
        };
        answers.push(vec![self.function.into(), self.value, self.has_failed.into()].into());
        body.insert(ANSWERS, answers);
    }

    /// The answers in the body of a request, oldest first. `None` if one is malformed.
    pub fn all_in(body: &Value) -> Option<Vec<Self>> {
        let read = |item: &Value| match item.as_list()? {
            [Value::Str(function), value, Value::Bool(has_failed), ..] => Some(Self {
                function: function.clone(),
                value: value.clone(),
                has_failed: *has_failed,
            }),
            _ => None,
        };
        body.get(ANSWERS).map_or(Some(&[][..]), Value::as_list)?.iter().map(read).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_templates_read_back_up_to_the_limit() {
        for (length, fits) in [(MAX_LOCAL_TEMPLATES, true), (MAX_LOCAL_TEMPLATES + 1, false)] {
            let files = [("/a", 1), ("/b", length - 1)];
            let files = Map(files.map(|(it, len)| (it.into(), Value::Bytes(vec![0; len]))).into());
            let render = Render { state: Some([7; 32]), files, ..Render::default() };
            assert_eq!(Render::from_value(&render.clone().into_value()), fits.then_some(render));
        }
    }

    #[test]
    fn a_question_and_its_answers_read_back() {
        let arguments = skosh_data::args::parse(&["date".into(), "cwd=/".into()]);
        let question = Question { function: "cmd.run".into(), arguments };
        assert_eq!(Question::from_reply(&question.clone().into_reply()), Some(question));

        let answer = |has_failed| Answer { function: "a.b".into(), value: 1.into(), has_failed };
        let mut body = map! {};
        assert_eq!(Answer::all_in(&body), Some(Vec::new()));
        [false, true].into_iter().for_each(|has_failed| answer(has_failed).add_to(&mut body));
        assert_eq!(Answer::all_in(&body), Some(vec![answer(false), answer(true)]));
        assert_eq!(Answer::all_in(&map! { ANSWERS => vec![Value::Nil] }), None);
    }
}
