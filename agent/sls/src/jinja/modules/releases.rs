//! `salt_version`, which compares the Salt that Skosh follows with a release's code name.

use std::cmp::Ordering;

use skosh_api::catalogue::SALT_VERSION;

use super::Function;
use crate::jinja::{
    error::Result,
    python::{Arguments, Value},
};

/// Salt names its releases after the elements, in their order.
const NAMES: &str = "hydrogen helium lithium beryllium boron carbon nitrogen oxygen fluorine neon \
                     sodium magnesium aluminium silicon phosphorus sulfur chlorine argon potassium \
                     calcium scandium titanium vanadium chromium manganese iron cobalt nickel copper \
                     zinc";
/// The first releases were numbered by their dates, and later ones count up from `FIRST_COUNTED`.
const DATED: [&str; 9] =
    ["2014.1", "2014.7", "2015.5", "2015.8", "2016.3", "2016.11", "2017.7", "2018.3", "2019.2"];
const FIRST_COUNTED: usize = 3000;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "salt_version.get_release_number" => |_, name| Ok(position(name)?.map(number).into()),
        "salt_version.equal" => |_, name| is(Ordering::Equal, name),
        "salt_version.greater_than" => |_, name| is(Ordering::Greater, name),
        "salt_version.less_than" => |_, name| is(Ordering::Less, name),
        _ => return None,
    })
}

fn position(arguments: Arguments) -> Result<Option<usize>> {
    let name = arguments.one("name")?.expect_str()?.to_lowercase();
    Ok(NAMES.split(' ').position(|it| it == name))
}

fn number(position: usize) -> String {
    let counted = || (FIRST_COUNTED + position - DATED.len()).to_string();
    DATED.get(position).map_or_else(counted, |it| (*it).into())
}

fn is(wanted: Ordering, arguments: Arguments) -> Result<Value> {
    let own = SALT_VERSION[0] as usize - FIRST_COUNTED + DATED.len();
    Ok(position(arguments)?.is_some_and(|other| own.cmp(&other) == wanted).into())
}
