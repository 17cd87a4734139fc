//! Reads a pattern by Python's grammar, and writes it for the engine. Flags are applied here, and
//! groups lose their names, so the result has neither.

use std::collections::BTreeMap;

use super::{
    Fault, Flags, MAX_GROUP_DEPTH,
    class::{self, Alphabet, Class},
    reader::{GroupName, Reader, Token},
};

const UNBOUNDED: u32 = u32::MAX;
/// Matches everywhere, but only the engine's backtracking part can run it.
const FORCE_BACKTRACKING: &str = "(?!(?!))";

#[derive(Clone, Debug, Default)]
pub(super) struct Translation {
    pub pattern: String,
    pub group_count: usize,
    pub names: BTreeMap<String, usize>,
    pub is_unicode: bool,
}

impl Translation {
    pub(super) fn group_named(&self, name: &str, reader: &Reader) -> Result<usize, Fault> {
        let group = self.names.get(name).copied();
        group.ok_or_else(|| reader.fault(format!("unknown group name '{name}'")))
    }
}

pub(super) fn translate(pattern: &str, flags: Flags, is_text: bool) -> Result<Translation, Fault> {
    let mut translator = Translator {
        reader: Reader::new(pattern, is_text),
        flags,
        result: Translation::default(),
        widths: BTreeMap::new(),
        highest_condition: 0,
        depth: 0,
        is_at_start: true,
    };
    let whole = translator.alternatives()?;
    translator.check_flags(translator.flags)?;
    if translator.reader.next().is_some() {
        return Err(translator.reader.fault("unbalanced parenthesis"));
    } else if translator.highest_condition > translator.result.group_count {
        let group = translator.highest_condition;
        return Err(translator.reader.fault(format!("invalid group reference {group}")));
    }
    let is_unicode = translator.alphabet().is_unicode;
    Ok(Translation { pattern: whole.text, is_unicode, ..translator.result })
}

/// The fewest and the most characters that a part can match.
#[derive(Clone, Copy, Default)]
struct Width {
    least: u32,
    most: u32,
    /// Whether the part has a lazy repeat, or an alternative after one that can be empty.
    is_reluctant: bool,
}

impl Width {
    fn or(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            is_reluctant: self.least == 0 || self.is_reluctant || other.is_reluctant,
        }
    }

    fn then(self, next: Self) -> Self {
        Self {
            least: self.least.saturating_add(next.least),
            most: self.most.saturating_add(next.most),
            is_reluctant: self.is_reluctant || next.is_reluctant,
        }
    }

    fn tries_empty_first(self) -> bool {
        self.least == 0 && self.is_reluctant
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Repeatable,
    Anchor,
    Repeat,
}

/// A translated part of the pattern.
#[derive(Default)]
struct Part {
    text: String,
    width: Width,
    kind: Kind,
}

impl Part {
    fn new(text: String, width: Width) -> Self {
        Self { text, width, kind: Kind::Repeatable }
    }

    fn character(text: impl Into<String>) -> Self {
        Self::new(text.into(), Width { least: 1, most: 1, is_reluctant: false })
    }

    fn anchor(text: impl Into<String>) -> Self {
        Self { text: text.into(), width: Width::default(), kind: Kind::Anchor }
    }

    fn enclosed(self, opening: &str) -> Self {
        Self::new(format!("{opening}{})", self.text), self.width)
    }
}

struct Translator {
    reader: Reader,
    flags: Flags,
    result: Translation,
    /// The width of each group that has been closed.
    widths: BTreeMap<usize, Width>,
    /// A condition may name a group that comes later, so it is checked at the end.
    highest_condition: usize,
    depth: usize,
    /// Whether flags for the whole pattern may still come.
    is_at_start: bool,
}

impl Translator {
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
        let mut all = self.sequence()?;
        while self.reader.eat('|') {
            self.is_at_start = false;
            let next = self.sequence()?;
            all.text.extend(["|", &next.text]);
            all.width = all.width.or(next.width);
        }
        Ok(all)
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
        let mut all = Part::default();
        for part in parts {
            all.text += &part.text;
            all.width = all.width.then(part.width);
        }
        Ok(all)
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
    fn repeat_counts(&mut self, character: char) -> Result<Option<(u32, u32)>, Fault> {
        match character {
            '?' => Ok(Some((0, 1))),
            '*' => Ok(Some((0, UNBOUNDED))),
            '+' => Ok(Some((1, UNBOUNDED))),
            '{' if self.reader.peek() != Some('}') => self.counts_in_braces(),
            _ => Ok(None),
        }
    }

    /// A brace that opens no counts is an ordinary character.
    fn counts_in_braces(&mut self) -> Result<Option<(u32, u32)>, Fault> {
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

    fn repeat(&mut self, body: Option<Part>, (least, most): (u32, u32)) -> Result<Part, Fault> {
        let body = body.filter(|body| body.kind != Kind::Anchor);
        let body = body.ok_or_else(|| self.reader.fault("nothing to repeat"))?;
        if body.kind == Kind::Repeat {
            return Err(self.reader.fault("multiple repeat"));
        }
        let manner = String::from_iter(self.reader.next_if(|next| "?+".contains(next)));
        let text = if body.width.most == 0 {
            // The engine refuses to loop over this, and one turn is as good as many.
            match (body.text, manner.as_str()) {
                (text, _) if least > 0 => text,
                (text, _) if most == 0 => format!("(?:(?!){text}|)"),
                (text, "?") => format!("(?:|{text})"),
                (text, "+") => format!("(?>{text}|)"),
                (text, _) => format!("(?:{text}|)"),
            }
        } else if body.width.tries_empty_first() && most - least > 1 && most != UNBOUNDED {
            return Err(Fault::Unsupported("a counted repeat of what prefers to match nothing"));
        } else {
            // Python ends a loop at an empty turn. The engine does so only when it backtracks, and
            // only in a loop that has no upper count.
            let force = if body.width.least == 0 { FORCE_BACKTRACKING } else { "" };
            let most = if most == UNBOUNDED { String::new() } else { most.to_string() };
            format!("(?:{}{force}){{{least},{most}}}{manner}", body.text)
        };
        let width = Width {
            least: body.width.least.saturating_mul(least),
            most: body.width.most.saturating_mul(most),
            is_reluctant: body.width.is_reluctant || manner == "?",
        };
        Ok(Part { text, width, kind: Kind::Repeat })
    }

    /// Reads what `character` begins. A comment, and flags for the whole pattern, give no part.
    fn atom(&mut self, character: char) -> Result<Option<Part>, Fault> {
        let (alphabet, is_multiline) = (self.alphabet(), self.flags.has(Flags::MULTILINE));
        Ok(Some(match character {
            '(' => return self.group(),
            '\\' => self.escape()?,
            '[' => Part::character(Class::parse(&mut self.reader, alphabet)?.spell(alphabet)),
            '.' if self.flags.has(Flags::DOTALL) => Part::character("(?s:.)"),
            '.' => Part::character("."),
            '^' if is_multiline => Part::anchor("(?m:^)"),
            '^' => Part::anchor(r"\A"),
            '$' if is_multiline => Part::anchor("(?m:$)"),
            '$' => Part::anchor(r"(?=\n?\z)"),
            _ => Part::character(class::literal(character, alphabet)),
        }))
    }

    fn escape(&mut self) -> Result<Part, Fault> {
        let (letter, alphabet) = (self.reader.escaped()?, self.alphabet());
        if let Some(category) = class::category(letter, alphabet) {
            return Ok(Part::character(category));
        }
        let token = match letter {
            'A' => return Ok(Part::anchor(r"\A")),
            'Z' => return Ok(Part::anchor(r"\z")),
            'b' => return Ok(Part::anchor(self.word_boundary())),
            // Python finds no `\B` in an empty text.
            'B' => return Ok(Part::anchor(format!(r"(?!{}|\A\z)", self.word_boundary()))),
            '0'..='9' => self.reader.numbered_escape(letter)?,
            _ => Token::Character(self.reader.character_escape(letter)?),
        };
        match token {
            Token::Character(character) => Ok(Part::character(class::literal(character, alphabet))),
            Token::Group(group) => self.back_reference(group),
        }
    }

    /// On text the engine's own `\b` has other letters than Python's, such as combining marks.
    fn word_boundary(&self) -> String {
        match class::category('w', self.alphabet()) {
            Some(word) if self.reader.is_text => {
                format!("(?:(?<={word})(?!{word})|(?<!{word})(?={word}))")
            }
            _ => r"\b".into(),
        }
    }

    fn back_reference(&self, group: usize) -> Result<Part, Fault> {
        let flag = if self.flags.has(Flags::IGNORECASE) { "i" } else { "" };
        match self.widths.get(&group) {
            Some(width) => Ok(Part::new(format!(r"(?{flag}:\k<{group}>)"), *width)),
            None if group > self.result.group_count => {
                Err(self.reader.fault(format!("invalid group reference {group}")))
            }
            None => Err(self.reader.fault("cannot refer to an open group")),
        }
    }

    /// Reads a group, after its `(`.
    fn group(&mut self) -> Result<Option<Part>, Fault> {
        const UNFINISHED: &str = "unexpected end of pattern";
        if !self.reader.eat('?') {
            return self.capture().map(Some);
        }
        Ok(Some(match self.reader.require(UNFINISHED)? {
            ':' => self.nested(Self::alternatives)?.enclosed("(?:"),
            '>' => self.nested(Self::alternatives)?.enclosed("(?>"),
            '=' => self.look_around("(?=")?,
            '!' => self.look_around("(?!")?,
            '<' if self.reader.eat('=') => self.look_around("(?<=")?,
            '<' if self.reader.eat('!') => self.look_around("(?<!")?,
            '(' => self.nested(Self::conditional)?,
            'P' if self.reader.eat('<') => self.named_capture()?,
            'P' if self.reader.eat('=') => {
                let name = self.name(')')?;
                self.back_reference(self.result.group_named(&name, &self.reader)?)?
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
        let body = self.nested(Self::alternatives)?;
        self.widths.insert(group, body.width);
        Ok(body.enclosed("("))
    }

    fn named_capture(&mut self) -> Result<Part, Fault> {
        let name = self.name('>')?;
        if self.result.names.insert(name.clone(), self.result.group_count + 1).is_some() {
            return Err(self.reader.fault(format!("redefinition of group name '{name}'")));
        }
        self.capture()
    }

    fn name(&mut self, end: char) -> Result<String, Fault> {
        match self.reader.group_name(end)? {
            GroupName::Name(name) => Ok(name),
            GroupName::Number(_) => Err(self.reader.fault("bad character in group name")),
        }
    }

    fn look_around(&mut self, opening: &str) -> Result<Part, Fault> {
        let body = self.nested(Self::alternatives)?;
        if opening.contains('<') && body.width.least != body.width.most {
            return Err(self.reader.fault("look-behind requires fixed-width pattern"));
        }
        Ok(Part { width: Width::default(), ..body.enclosed(opening) })
    }

    /// Reads `GROUP)YES|NO`.
    fn conditional(&mut self) -> Result<Part, Fault> {
        let group = match self.reader.group_name(')')? {
            GroupName::Name(name) => self.result.group_named(&name, &self.reader)?,
            GroupName::Number(0) => return Err(self.reader.fault("bad group number")),
            GroupName::Number(group) => group,
        };
        self.highest_condition = self.highest_condition.max(group);
        let yes = self.sequence()?;
        let no = if self.reader.eat('|') { self.sequence()? } else { Part::default() };
        // To the engine a condition with two empty branches is a test that can fail.
        let text = format!("(?({group}){}{FORCE_BACKTRACKING}|{})", yes.text, no.text);
        Ok(Part::new(text, yes.width.or(no.width)))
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
        Ok(Some(body.enclosed("(?:")))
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
