//! Reads a pattern by Python's grammar, and writes its steps. Flags are applied here.

use super::{
    Fault, Flags, MAX_GROUP_DEPTH, MAX_PATTERN_LEN,
    class::{Alphabet, Category, Class, Member},
    program::{Anchor, Apart, Program, Repeat, Step, UNBOUNDED},
    reader::{GroupName, Reader, Token},
};

pub(super) fn compile(pattern: &str, flags: Flags, is_text: bool) -> Result<Program, Fault> {
    if pattern.len() > MAX_PATTERN_LEN {
        return Err(Fault::TooLarge);
    }
    let mut compiler = Compiler {
        reader: Reader::new(pattern, is_text),
        flags,
        result: Program { is_text, ..Program::default() },
        widths: Vec::new(),
        highest_condition: 0,
        depth: 0,
        is_at_start: true,
    };
    let whole = compiler.alternatives()?;
    compiler.check_flags(compiler.flags)?;
    if compiler.reader.next().is_some() {
        return Err(compiler.reader.fault("unbalanced parenthesis"));
    } else if compiler.highest_condition > compiler.result.group_count {
        let group = compiler.highest_condition;
        return Err(compiler.reader.fault(format!("invalid group reference {group}")));
    }
    Ok(Program { steps: whole.steps, ..compiler.result })
}

/// The fewest and the most characters that a part can match.
#[derive(Clone, Copy, Default)]
struct Width {
    least: usize,
    most: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Repeatable,
    Anchor,
    Repeat,
}

/// A compiled part of the pattern.
#[derive(Default)]
struct Part {
    steps: Vec<Step>,
    width: Width,
    kind: Kind,
}

impl Part {
    fn new(steps: Vec<Step>, width: Width) -> Self {
        Self { steps, width, kind: Kind::Repeatable }
    }

    fn character(class: Class) -> Self {
        Self::new(vec![Step::One(class.into())], Width { least: 1, most: 1 })
    }

    fn anchor(anchor: Anchor) -> Self {
        Self { steps: vec![Step::At(anchor)], width: Width::default(), kind: Kind::Anchor }
    }

    fn then(mut self, next: Self) -> Self {
        self.steps.extend(next.steps);
        let least = self.width.least.saturating_add(next.width.least);
        Self::new(
            self.steps,
            Width { least, most: self.width.most.saturating_add(next.width.most) },
        )
    }

    fn between(mut self, first: Step, last: Option<Step>) -> Self {
        self.steps.insert(0, first);
        self.steps.extend(last);
        Self::new(self.steps, self.width)
    }

    /// Matches one of several parts. `fork` makes the step that enters one or else passes over it.
    fn one_of(parts: Vec<Self>, fork: &dyn Fn(usize) -> Step) -> Self {
        let least = parts.iter().map(|part| part.width.least).min().unwrap_or_default();
        let most = parts.iter().map(|part| part.width.most).max().unwrap_or_default();
        let len = parts.iter().map(|part| part.steps.len() + 2).sum::<usize>() - 2;
        let mut steps = Vec::new();
        for part in parts {
            let is_last = steps.len() + part.steps.len() == len;
            steps.extend((!is_last).then(|| fork(part.steps.len() + 1)));
            steps.extend(part.steps);
            steps.extend((!is_last).then(|| Step::Skip(len - steps.len() - 1)));
        }
        Self::new(steps, Width { least, most })
    }

    fn apart(self, kind: Apart) -> Self {
        let first = Step::Apart(kind, self.steps.len());
        self.between(first, None)
    }
}

struct Compiler {
    reader: Reader,
    flags: Flags,
    result: Program,
    /// The width of each group from 1 on, once it has been closed.
    widths: Vec<Option<Width>>,
    /// A condition may name a group that comes later, so it is checked at the end.
    highest_condition: usize,
    depth: usize,
    /// Whether flags for the whole pattern may still come.
    is_at_start: bool,
}

impl Compiler {
    fn alphabet(&self) -> Alphabet {
        Alphabet {
            is_unicode: self.reader.is_text && !self.flags.has(Flags::ASCII),
            ignores_case: self.flags.has(Flags::IGNORECASE),
        }
    }

    fn check_flags(&self, flags: Flags) -> Result<(), Fault> {
        flags.conflict(self.reader.is_text).map_or(Ok(()), |why| Err(self.reader.fault(why)))
    }

    fn alternatives(&mut self) -> Result<Part, Fault> {
        let mut all = vec![self.sequence()?];
        while self.reader.eat('|') {
            self.is_at_start = false;
            all.push(self.sequence()?);
        }
        Ok(Part::one_of(all, &Step::Either))
    }

    fn sequence(&mut self) -> Result<Part, Fault> {
        let mut parts = Vec::new();
        while let Some(character) = self.reader.next_if(|next| !"|)".contains(next)) {
            if self.flags.has(Flags::VERBOSE) && self.skip_layout(character)? {
                continue;
            }
            let part = match self.repeat_counts(character)? {
                Some(counts) => Some(self.repeat(parts.pop(), counts)?),
                None => self.atom(character)?,
            };
            self.is_at_start &= part.is_none();
            parts.extend(part);
        }
        Ok(parts.into_iter().fold(Part::default(), Part::then))
    }

    /// Passes over a space or a comment of a verbose pattern, if `character` begins one.
    fn skip_layout(&mut self, character: char) -> Result<bool, Fault> {
        if character == '#' {
            self.skip_past('\n')?;
        }
        Ok("# \t\n\r\x0b\x0c".contains(character))
    }

    /// Says whether an `end` that is not escaped was found.
    fn skip_past(&mut self, end: char) -> Result<bool, Fault> {
        while let Some(character) = self.reader.next() {
            if character == end {
                return Ok(true);
            } else if character == '\\' {
                self.reader.escaped()?;
            }
        }
        Ok(false)
    }

    /// The least and the most times to repeat, if `character` begins a repeat.
    fn repeat_counts(&mut self, character: char) -> Result<Option<(usize, usize)>, Fault> {
        match character {
            '?' => Ok(Some((0, 1))),
            '*' => Ok(Some((0, UNBOUNDED))),
            '+' => Ok(Some((1, UNBOUNDED))),
            '{' if self.reader.peek() != Some('}') => self.counts_in_braces(),
            _ => Ok(None),
        }
    }

    /// A brace that opens no counts is an ordinary character.
    fn counts_in_braces(&mut self) -> Result<Option<(usize, usize)>, Fault> {
        let reader = &mut self.reader;
        let start = reader.position;
        let least = reader.digits(10, usize::MAX);
        let most = if reader.eat(',') { reader.digits(10, usize::MAX) } else { least.clone() };
        if !reader.eat('}') {
            reader.position = start;
            return Ok(None);
        }
        let count = |digits: &str, default| match digits.parse() {
            _ if digits.is_empty() => Ok(default),
            Ok(count) if count < UNBOUNDED => Ok(count),
            _ => Err(reader.fault("the repetition number is too large")),
        };
        match (count(&least, 0)?, count(&most, UNBOUNDED)?) {
            (least, most) if least > most => {
                Err(reader.fault("min repeat greater than max repeat"))
            }
            counts => Ok(Some(counts)),
        }
    }

    fn repeat(&mut self, body: Option<Part>, (least, most): (usize, usize)) -> Result<Part, Fault> {
        let body = body.filter(|body| body.kind != Kind::Anchor);
        let body = body.ok_or_else(|| self.reader.fault("nothing to repeat"))?;
        if body.kind == Kind::Repeat {
            return Err(self.reader.fault("multiple repeat"));
        }
        let manner = self.reader.next_if(|next| "?+".contains(next));
        let repeat = Repeat { least, most, is_lazy: manner == Some('?') };
        let width = Width {
            least: body.width.least.saturating_mul(least),
            most: body.width.most.saturating_mul(most),
        };
        let mut part = match &body.steps[..] {
            [Step::One(class)] => Part::new(vec![Step::Run(class.clone(), repeat)], width),
            _ => {
                // Python does not come back into any turn of a possessive loop.
                let body = if manner == Some('+') { body.apart(Apart::Atomic) } else { body };
                let (number, distance) = (self.result.loop_count, body.steps.len() + 1);
                self.result.loop_count += 1;
                let head = Step::Loop { number, repeat, distance };
                body.between(head, Some(Step::Return(distance))).between(Step::Enter(number), None)
            }
        };
        if manner == Some('+') {
            part = part.apart(Apart::Atomic);
        }
        Ok(Part { steps: part.steps, width, kind: Kind::Repeat })
    }

    /// Reads what `character` begins. A comment, and flags for the whole pattern, give no part.
    fn atom(&mut self, character: char) -> Result<Option<Part>, Fault> {
        let (alphabet, is_multiline) = (self.alphabet(), self.flags.has(Flags::MULTILINE));
        Ok(Some(match character {
            '(' => return self.group(),
            '\\' => self.escape()?,
            '[' => Part::character(Class::parse(&mut self.reader, alphabet)?),
            '.' => Part::character(Class::any(self.flags.has(Flags::DOTALL))),
            '^' => Part::anchor(if is_multiline { Anchor::LineStart } else { Anchor::Start }),
            '$' => Part::anchor(if is_multiline { Anchor::LineEnd } else { Anchor::LastLineEnd }),
            _ => Part::character(Class::of(Member::Character(character), alphabet)),
        }))
    }

    fn escape(&mut self) -> Result<Part, Fault> {
        let (letter, alphabet) = (self.reader.escaped()?, self.alphabet());
        if let Some(category) = Category::named(letter, alphabet) {
            return Ok(Part::character(Class::of(Member::Category(category), alphabet)));
        }
        let token = match letter {
            'A' => return Ok(Part::anchor(Anchor::Start)),
            'Z' => return Ok(Part::anchor(Anchor::End)),
            'b' => return Ok(Part::anchor(Anchor::Boundary(Category::word(alphabet)))),
            'B' => return Ok(Part::anchor(Anchor::NoBoundary(Category::word(alphabet)))),
            '0'..='9' => self.reader.numbered_escape(letter)?,
            _ => Token::Character(self.reader.character_escape(letter)?),
        };
        match token {
            Token::Character(it) => Ok(Part::character(Class::of(Member::Character(it), alphabet))),
            Token::Group(group) => self.back_reference(group),
        }
    }

    fn back_reference(&self, group: usize) -> Result<Part, Fault> {
        match self.widths.get(group.wrapping_sub(1)) {
            Some(Some(width)) => Ok(Part::new(vec![Step::Again(group, self.alphabet())], *width)),
            Some(None) => Err(self.reader.fault("cannot refer to an open group")),
            None => Err(self.reader.fault(format!("invalid group reference {group}"))),
        }
    }

    /// Reads a group, after its `(`.
    fn group(&mut self) -> Result<Option<Part>, Fault> {
        const UNFINISHED: &str = "unexpected end of pattern";
        if !self.reader.eat('?') {
            return self.capture().map(Some);
        }
        Ok(Some(match self.reader.require(UNFINISHED)? {
            ':' => self.nested(Self::alternatives)?,
            '>' => self.nested(Self::alternatives)?.apart(Apart::Atomic),
            '=' => self.look_around(false, true)?,
            '!' => self.look_around(false, false)?,
            '<' if self.reader.eat('=') => self.look_around(true, true)?,
            '<' if self.reader.eat('!') => self.look_around(true, false)?,
            '(' => self.nested(Self::conditional)?,
            'P' if self.reader.eat('<') => self.named_capture()?,
            'P' if self.reader.eat('=') => {
                let name = self.name(')')?;
                self.back_reference(self.result.required_group(&name, &self.reader)?)?
            }
            '#' if self.skip_past(')')? => return Ok(None),
            '#' => return Err(self.reader.fault("missing ), unterminated comment")),
            letter if letter == '-' || Flags::inline(letter).is_some() => {
                self.reader.position -= 1;
                return self.flags_group();
            }
            other => return Err(self.reader.fault(format!("unknown extension ?{other}"))),
        }))
    }

    /// Reads a group's body with `read`, and then its `)`.
    fn nested(&mut self, read: fn(&mut Self) -> Result<Part, Fault>) -> Result<Part, Fault> {
        if self.depth == MAX_GROUP_DEPTH {
            return Err(Fault::TooDeep);
        }
        (self.depth, self.is_at_start) = (self.depth + 1, false);
        let body = read(self)?;
        self.depth -= 1;
        match self.reader.next() {
            Some(')') => Ok(body),
            Some(_) => Err(self.reader.fault("conditional backref with more than two branches")),
            None => Err(self.reader.fault("missing ), unterminated subpattern")),
        }
    }

    fn capture(&mut self) -> Result<Part, Fault> {
        self.result.group_count += 1;
        let group = self.result.group_count;
        self.widths.push(None);
        let body = self.nested(Self::alternatives)?;
        self.widths[group - 1] = Some(body.width);
        Ok(body.between(Step::Open(group), Some(Step::Close(group))))
    }

    fn named_capture(&mut self) -> Result<Part, Fault> {
        let name = self.name('>')?;
        if self.result.group_named(&name).is_some() {
            return Err(self.reader.fault(format!("redefinition of group name '{name}'")));
        }
        self.result.names.push((name, self.result.group_count + 1));
        self.capture()
    }

    fn name(&mut self, end: char) -> Result<String, Fault> {
        match self.reader.group_name(end)? {
            GroupName::Name(name) => Ok(name),
            GroupName::Number(_) => Err(self.reader.fault("bad character in group name")),
        }
    }

    fn look_around(&mut self, is_behind: bool, must_match: bool) -> Result<Part, Fault> {
        let body = self.nested(Self::alternatives)?;
        if is_behind && body.width.least != body.width.most {
            return Err(self.reader.fault("look-behind requires fixed-width pattern"));
        }
        let back = if is_behind { body.width.least } else { 0 };
        Ok(Part { width: Width::default(), ..body.apart(Apart::Look { back, must_match }) })
    }

    /// Reads `GROUP)YES|NO`.
    fn conditional(&mut self) -> Result<Part, Fault> {
        let group = match self.reader.group_name(')')? {
            GroupName::Name(name) => self.result.required_group(&name, &self.reader)?,
            GroupName::Number(0) => return Err(self.reader.fault("bad group number")),
            GroupName::Number(group) => group,
        };
        self.highest_condition = self.highest_condition.max(group);
        let yes = self.sequence()?;
        let no = if self.reader.eat('|') { self.sequence()? } else { Part::default() };
        Ok(Part::one_of(vec![yes, no], &|distance| Step::IfGroup(group, distance)))
    }

    /// Reads `im)`, which is for the whole pattern, or `im-sx:BODY)`.
    fn flags_group(&mut self) -> Result<Option<Part>, Fault> {
        let on = self.inline_flags();
        self.check_flags(on)?;
        if self.reader.eat(')') {
            if !self.is_at_start {
                return Err(self.reader.fault("global flags not at the start of the expression"));
            }
            self.flags = self.flags | on;
            return Ok(None);
        }
        let off = self.reader.eat('-').then(|| self.inline_flags());
        let is_wrong = |off: Flags| off == Flags::NONE || off.has(on | Flags::ALPHABETS);
        if off.is_some_and(is_wrong) || !self.reader.eat(':') {
            return Err(self.reader.fault("bad inline flags"));
        }
        let outer = self.flags;
        let replaced = off.unwrap_or_default() | Flags::ALPHABETS.when(on.has(Flags::ALPHABETS));
        self.flags = outer.without(replaced) | on;
        let body = self.nested(Self::alternatives)?;
        self.flags = outer;
        Ok(Some(body))
    }

    fn inline_flags(&mut self) -> Flags {
        let mut flags = Flags::NONE;
        while let Some(flag) = self.reader.peek().and_then(Flags::inline) {
            self.reader.position += 1;
            flags = flags | flag;
        }
        flags
    }
}
