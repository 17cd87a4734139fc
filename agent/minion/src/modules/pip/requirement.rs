//! A package as pip's command line names it.

use skosh_data::version::python;

use super::command::normalised;
use crate::{job::plain_word, system::Result};

pub(super) struct Requirement {
    pub text: String,
    /// The normalised name. It is empty for a path or a URL that does not tell it.
    pub name: String,
    /// Such as `>=1.2,<2`.
    pub conditions: String,
}

impl Requirement {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let bare = plain_word("package", text.trim())?.split(';').next().unwrap_or_default();
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let (mut name, rest) = bare.split_at(bare.find(|c| !is_in_name(c)).unwrap_or(bare.len()));
        let after_extras = rest.trim_start().strip_prefix('[').and_then(|it| it.split_once(']'));
        let mut conditions = after_extras.map_or(rest, |(_, it)| it).replace(['(', ')', ' '], "");
        if conditions.starts_with('@') {
            conditions.clear();
        } else if bare.contains(['/', '\\']) || bare.starts_with('.') || bare.ends_with(".whl") {
            (name, conditions) = located(bare);
        } else if name.is_empty() || python::satisfies("0", &conditions).is_none() {
            let advice = match text.contains('=') && !text.contains("==") {
                true => " '=' is not supported, use '==' instead.",
                false => "",
            };
            return Err(format!("Invalid version specification in package {text}.{advice}").into());
        }
        Ok(Self { text: text.trim().into(), name: normalised(name), conditions })
    }

    pub(super) fn accepts(&self, version: &str) -> bool {
        python::satisfies(version, &self.conditions) == Some(true)
    }
}

/// The name and the conditions that a path or a URL tells: a wheel's own, or the name after `#egg=`.
fn located(place: &str) -> (&str, String) {
    let file = place.split('#').next().and_then(|path| path.rsplit(['/', '\\']).next());
    let mut parts = file.filter(|file| file.ends_with(".whl")).unwrap_or_default().split('-');
    match (parts.next(), parts.next(), place.split_once("egg=")) {
        (Some(name), Some(version), _) => (name, format!("=={version}")),
        (.., Some((_, egg))) => (egg.split(['&', '[', '=']).next().unwrap_or(egg), String::new()),
        _ => ("", String::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_tells_its_name_and_its_conditions() {
        for (text, name, conditions) in [
            ("Till_Tools[a,b] >= 1, <2 ; os_name == 'posix'", "till-tools", ">=1,<2"),
            ("till @ file:///srv/till.zip", "till", ""),
            ("/srv/till_tools-1.0-py3-none-any.whl", "till-tools", "==1.0"),
            ("git+file:///srv/r@v1#egg=till&subdirectory=x", "till", ""),
            ("git+file:///srv/r", "", ""),
        ] {
            let found = Requirement::parse(text).unwrap();
            assert_eq!((&*found.name, &*found.conditions), (name, conditions));
        }
        for bad in ["till=1", "--pre", "till 1", "==1", "a\nb", ""] {
            assert!(Requirement::parse(bad).is_err(), "{bad}");
        }
    }
}
