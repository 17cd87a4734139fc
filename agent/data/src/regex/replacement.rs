//! The template that `sub` puts in place of each match.

use super::{
    Fault, MAX_REPLACED_LEN, Match, Subject, len_of,
    program::Program,
    reader::{GroupName, Reader, Token, control},
};

pub(super) struct Replacement(Vec<Token>);

impl Replacement {
    pub(super) fn parse(source: &str, pattern: &Program) -> Result<Self, Fault> {
        let (mut reader, mut pieces) = (Reader::new(source, pattern.is_text), Vec::new());
        while let Some(character) = reader.next() {
            let piece = match character {
                '\\' => escape(&mut reader, pattern)?,
                _ => Token::Character(character),
            };
            if let Token::Group(group) = piece
                && group > pattern.group_count
            {
                return Err(reader.fault(format!("invalid group reference {group}")));
            }
            pieces.push(piece);
        }
        Ok(Self(pieces))
    }

    pub(super) fn expand<T: Subject + ?Sized>(
        &self,
        found: &Match<'_, T>,
        out: &mut T::Owned,
    ) -> Result<(), Fault> {
        for piece in &self.0 {
            match piece {
                Token::Character(character) => T::push_char(out, *character),
                Token::Group(group) => {
                    T::push(out, found.group(*group).unwrap_or(&found.text[0..0]))
                }
            }
            if len_of::<T>(out) > MAX_REPLACED_LEN {
                return Err(Fault::ResultTooLong);
            }
        }
        Ok(())
    }
}

fn escape(reader: &mut Reader, pattern: &Program) -> Result<Token, Fault> {
    match reader.escaped()? {
        'g' if reader.eat('<') => match reader.group_name('>')? {
            GroupName::Number(group) => Ok(Token::Group(group)),
            GroupName::Name(name) => pattern.required_group(&name, reader).map(Token::Group),
        },
        digit @ '0'..='9' => reader.numbered_escape(digit),
        '\\' => Ok(Token::Character('\\')),
        letter if letter.is_ascii_alphabetic() => {
            control(letter).map(Token::Character).ok_or_else(|| reader.bad_escape(letter))
        }
        // Before any other character the backslash is kept.
        _ => {
            reader.position -= 1;
            Ok(Token::Character('\\'))
        }
    }
}
