//! What `options` mean to Info-ZIP's unzip.

use lexopt::{Arg, Parser, ValueExt};

use super::{
    Modes, OldFiles, Options, Owners, Times,
    filter::{Pattern, Rules},
};
use crate::modules::archive::error::{Error, Result};

pub(super) fn parse(words: Vec<String>, mut options: Options) -> Result<Options> {
    let (mut members, mut exclusions, mut letters) = (Vec::new(), Vec::new(), String::new());
    let mut parser = Parser::from_args(words);
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Value(name) if letters.contains('x') => exclusions.push(name.string()?),
            Arg::Value(name) => members.push(name.string()?),
            Arg::Short('P') => options.password = Some(parser.value()?.string()?),
            Arg::Short(letter) if "bCDfjKLnoquWXx".contains(letter) => letters.push(letter),
            Arg::Short(letter) => return Err(unsupported(&format!("-{letter}"))),
            Arg::Long(long) => return Err(unsupported(&format!("--{long}"))),
        }
    }
    let count = |letter| letters.matches(letter).count();
    let has = |letter| count(letter) > 0;

    // Where unzip would ask whether to replace a file, it is replaced, so `-o` changes nothing.
    if has('n') {
        options.old_files = OldFiles::Keep;
    } else if has('u') || has('f') {
        options.old_files = OldFiles::ReplaceIfOlder;
    }
    options.only_refreshes = has('f');
    options.drops_folders = has('j');
    options.lowers_case = match count('L') {
        0 => false,
        1 => return Err(unsupported("-L")),
        _ => true,
    };
    options.times = match count('D') {
        0 => Times::Folders,
        1 => Times::Files,
        _ => Times::None,
    };
    options.modes = if has('K') { Modes::Exact } else { Modes::Plain };
    options.owners = if has('X') { Owners::ByNumber } else { Owners::Ignored };

    let rules = Rules { ignores_case: has('C'), wildcards_match_slash: !has('W'), ..Rules::WHOLE };
    let patterns = |texts: Vec<String>| -> Result<_> {
        texts.iter().map(|text| Pattern::new(text, rules)).collect()
    };
    (options.filter.members, options.filter.exclusions) =
        (patterns(members)?, patterns(exclusions)?);
    Ok(options)
}

fn unsupported(option: &str) -> Error {
    Error::Unsupported(format!("The unzip option '{option}'"))
}
