//! Packs the entries of functions into text while the program is compiled, and reads them back.
//!
//! As they are written, each parameter takes 64 bytes and more, which would be a twelfth of the minion.
//! An entry is read where it lies, so nothing is kept in memory.
//!
//! ```text
//! function  = name FIELD flags FIELD summary {FIELD parameter} RECORD
//! parameter = kind support name PART default
//! ```
//!
//! The reason why a parameter has no effect is left out, since only the manual gives it.

use skosh_data::output::Format;

use super::{Function, GrainsNeeded, Module, State, Systems, modules::ALL};
use crate::bind::{Kind, Literal, Parameter, Support};

const RECORD: char = '\x1e';
const FIELD: char = '\x1f';
const PART: char = '\x1d';

/// A module whose functions are packed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packed {
    pub name: &'static str,
    pub functions: &'static str,
    pub states: &'static [State],
}

#[allow(long_running_const_eval)]
static TEXT: [u8; pack::<0>(ALL).len] = pack(ALL).bytes;

#[allow(long_running_const_eval)]
pub(super) static MODULES: [Packed; ALL.len()] = {
    let mut modules = [Packed { name: "", functions: "", states: &[] }; ALL.len()];
    let (mut rest, mut index) = (TEXT.as_slice(), 0);
    while index < ALL.len() {
        let Module { name, states, .. } = ALL[index];
        let (own, later) = rest.split_at(pack::<0>(&[ALL[index]]).len);
        if let Ok(functions) = str::from_utf8(own) {
            modules[index] = Packed { name, functions, states };
        }
        (rest, index) = (later, index + 1);
    }
    modules
};

/// It counts what does not fit, so that one of no size can measure the text.
struct Writer<const SIZE: usize> {
    bytes: [u8; SIZE],
    len: usize,
}

const fn pack<const SIZE: usize>(mut modules: &[Module]) -> Writer<SIZE> {
    let mut writer = Writer { bytes: [0; SIZE], len: 0 };
    while let [module, later @ ..] = modules {
        let mut functions = module.functions;
        while let [function, rest @ ..] = functions {
            writer.function(function);
            functions = rest;
        }
        modules = later;
    }
    writer
}

impl<const SIZE: usize> Writer<SIZE> {
    const fn text(&mut self, text: &str) -> &mut Self {
        if let Some((_, free)) = self.bytes.split_at_mut_checked(self.len)
            && let Some((room, _)) = free.split_at_mut_checked(text.len())
        {
            room.copy_from_slice(text.as_bytes());
        }
        self.len += text.len();
        self
    }

    const fn letter(&mut self, letter: char) -> &mut Self {
        self.text(letter.encode_utf8(&mut [0; 4]))
    }

    const fn flag(&mut self, letter: char, is_set: bool) -> &mut Self {
        if is_set { self.letter(letter) } else { self }
    }

    const fn number(&mut self, number: u32) {
        if number >= 10 {
            self.number(number / 10);
        }
        self.letter((b'0' + (number % 10) as u8) as char);
    }

    const fn function(&mut self, function: &Function) {
        self.text(function.name).letter(FIELD);
        self.flag('r', function.read_only).flag('u', function.urgent);
        self.flag('m', function.needs_master).flag('b', function.restarts);
        self.flag('n', matches!(function.grains, GrainsNeeded::None));
        self.flag('a', matches!(function.grains, GrainsNeeded::All));
        self.flag('h', matches!(function.outputter, Format::Highstate));
        self.flag('U', matches!(function.systems, Systems::Unix));
        self.flag('W', matches!(function.systems, Systems::Windows));
        self.letter(FIELD).text(function.summary);
        let mut groups = function.parameters;
        while let [group, later @ ..] = groups {
            let mut parameters = *group;
            while let [parameter, rest @ ..] = parameters {
                self.letter(FIELD).parameter(parameter);
                parameters = rest;
            }
            groups = later;
        }
        self.letter(RECORD);
    }

    const fn parameter(&mut self, parameter: &Parameter) {
        self.letter(match parameter.kind {
            Kind::Required => '!',
            Kind::NamedOnly => '*',
            Kind::Rest => '[',
            Kind::Extra => '{',
            Kind::Optional(Literal::Nil) => 'N',
            Kind::Optional(Literal::Bool(true)) => 'T',
            Kind::Optional(Literal::Bool(false)) => 'F',
            Kind::Optional(Literal::Int(_)) => '#',
            Kind::Optional(Literal::Text(_)) => '"',
        });
        self.letter(match parameter.support {
            Support::Honoured => '+',
            Support::NoEffect(_) => '0',
            Support::Refused => '-',
        });
        self.text(parameter.name).letter(PART);
        match parameter.kind {
            Kind::Optional(Literal::Int(it)) => self.flag('-', it < 0).number(it.unsigned_abs()),
            Kind::Optional(Literal::Text(text)) => _ = self.text(text),
            _ => {}
        }
    }
}

/// The records of a module's packed functions.
pub(super) fn records(functions: &'static str) -> impl Iterator<Item = &'static str> {
    functions.split_terminator(RECORD)
}

pub(super) fn is_named(record: &str, name: &str) -> bool {
    record.strip_prefix(name).is_some_and(|rest| rest.starts_with(FIELD))
}

pub(super) fn function(record: &'static str) -> Function {
    let mut fields = record.splitn(4, FIELD);
    let [name, flags, summary, packed_parameters] = [(); 4].map(|()| fields.next().unwrap_or(""));
    let has = |letter: u8| flags.as_bytes().contains(&letter);
    Function {
        name,
        summary,
        parameters: &[],
        packed_parameters,
        read_only: has(b'r'),
        urgent: has(b'u'),
        needs_master: has(b'm'),
        restarts: has(b'b'),
        grains: match (has(b'n'), has(b'a')) {
            (true, _) => GrainsNeeded::None,
            (_, true) => GrainsNeeded::All,
            _ => GrainsNeeded::Local,
        },
        outputter: if has(b'h') { Format::Highstate } else { Format::Nested },
        systems: match (has(b'U'), has(b'W')) {
            (true, _) => Systems::Unix,
            (_, true) => Systems::Windows,
            _ => Systems::All,
        },
    }
}

pub(super) fn parameters(packed: &'static str) -> impl Iterator<Item = Parameter> {
    packed.split_terminator(FIELD).filter_map(parameter)
}

fn parameter(field: &'static str) -> Option<Parameter> {
    let (marks, rest) = field.split_at_checked(2)?;
    let (name, default) = rest.split_once(PART)?;
    let kind = match marks.as_bytes()[0] {
        b'!' => Kind::Required,
        b'*' => Kind::NamedOnly,
        b'[' => Kind::Rest,
        b'{' => Kind::Extra,
        b'T' => Kind::Optional(Literal::Bool(true)),
        b'F' => Kind::Optional(Literal::Bool(false)),
        b'#' => Kind::Optional(Literal::Int(default.parse().ok()?)),
        b'"' => Kind::Optional(Literal::Text(default)),
        _ => Kind::Optional(Literal::Nil),
    };
    let support = match marks.as_bytes()[1] {
        b'0' => Support::NoEffect(""),
        b'-' => Support::Refused,
        _ => Support::Honoured,
    };
    Some(Parameter { name, kind, support })
}
