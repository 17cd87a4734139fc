//! One of apt's sources.

use std::fmt;

/// A source as a line has it: `deb [options] uri dist comps... #comment`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Source {
    pub is_disabled: bool,
    pub kind: String,
    /// Each is `name=value`.
    options: Vec<String>,
    pub uri: String,
    pub dist: String,
    pub comps: Vec<String>,
    pub comment: String,
}

/// The fields of a `.sources` file, and the options of a line that say the same.
const FIELDS: [(&str, &str); 3] =
    [("Architectures", "arch"), ("Signed-By", "signed-by"), ("Trusted", "trusted")];

fn sorted(words: &[String]) -> Vec<&String> {
    let mut words = Vec::from_iter(words);
    words.sort_unstable();
    words
}

impl Source {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let bare = line.strip_prefix('#').unwrap_or(line);
        let (entry, comment) = bare.split_once('#').unwrap_or((bare, ""));
        let (kind, rest) = entry.trim().split_once([' ', '\t'])?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => ("", rest),
        };
        // The label of a disc, as in `cdrom:[Debian 12]/`, has spaces in it.
        let rest = rest.trim_start();
        let label_end = rest.find(']').filter(|_| rest.starts_with("cdrom:")).unwrap_or(0);
        let (uri, rest) = rest.split_at(label_end + rest[label_end..].find([' ', '\t'])?);
        let mut words = rest.split_whitespace().map(String::from);
        ["deb", "deb-src"].contains(&kind).then_some(Self {
            is_disabled: bare.len() < line.len(),
            kind: kind.into(),
            options: options.split_whitespace().map(Into::into).collect(),
            uri: uri.into(),
            dist: words.next()?,
            comps: words.collect(),
            comment: comment.into(),
        })
    }

    /// Every source in the paragraphs of a `.sources` file.
    pub(super) fn parse_paragraphs(text: &str) -> Vec<Self> {
        let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        let mut sources = Vec::new();
        for paragraph in lines.split(|line| line.trim().is_empty()) {
            let field = |name: &str| -> Vec<String> {
                let mut fields = paragraph.iter().filter_map(|line| line.split_once(':'));
                let found = fields.find(|(key, _)| key.eq_ignore_ascii_case(name));
                found
                    .iter()
                    .flat_map(|(_, value)| value.split_whitespace())
                    .map(Into::into)
                    .collect()
            };
            let is_disabled =
                field("Enabled").iter().any(|word| ["no", "false"].contains(&&**word));
            let mut shared = Self { is_disabled, comps: field("Components"), ..Self::default() };
            for (name, option) in FIELDS {
                shared.set_option(option, &field(name).join(","));
            }
            for kind in field("Types") {
                for uri in field("URIs") {
                    let source = |dist| Self {
                        kind: kind.clone(),
                        uri: uri.clone(),
                        dist,
                        ..shared.clone()
                    };
                    sources.extend(field("Suites").into_iter().map(source));
                }
            }
        }
        sources
    }

    pub(super) fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    /// An option keeps its place. An empty value changes nothing.
    pub(super) fn set_option(&mut self, name: &str, value: &str) {
        let option = format!("{name}={value}");
        match self.options.iter_mut().find(|other| other.split('=').next() == Some(name)) {
            _ if value.is_empty() => {}
            Some(old) => *old = option,
            None => self.options.push(option),
        }
    }

    /// Whether `self` is an entry for the repository that `wanted` names. The components count too,
    /// since a distribution lists one address several times with different ones.
    pub(super) fn is_entry_for(&self, wanted: &Self) -> bool {
        (&self.kind, &self.dist) == (&wanted.kind, &wanted.dist)
            && self.uri.trim_end_matches('/') == wanted.uri.trim_end_matches('/')
            && (self.comps.is_empty() || self.comps.iter().any(|it| wanted.comps.contains(it)))
    }

    /// Whether `self` is an entry for an address and a distribution that `wanted` names with no
    /// component.
    pub(super) fn is_for_any_of(&self, wanted: &Self) -> bool {
        wanted.comps.is_empty() && Self { comps: Vec::new(), ..self.clone() }.is_entry_for(wanted)
    }

    /// The source as a paragraph of a `.sources` file. `None` if it has an option that is not among
    /// those that are read from there.
    pub(super) fn paragraph(&self) -> Option<String> {
        let mut text = format!("Types: {}\nURIs: {}\nSuites: {}\n", self.kind, self.uri, self.dist);
        if !self.comps.is_empty() {
            text += &format!("Components: {}\n", self.comps.join(" "));
        }
        for (option, value) in self.options.iter().filter_map(|option| option.split_once('=')) {
            let (name, _) = FIELDS.iter().find(|(_, other)| *other == option)?;
            text += &format!("{name}: {}\n", value.replace(',', " "));
        }
        Some(if self.is_disabled { text + "Enabled: no\n" } else { text })
    }

    /// Whether the two say the same, in whatever order and with whatever comment.
    pub(super) fn means_the_same(&self, other: &Self) -> bool {
        (self.is_disabled, &self.kind, &self.uri, &self.dist)
            == (other.is_disabled, &other.kind, &other.uri, &other.dist)
            && sorted(&self.options) == sorted(&other.options)
            && sorted(&self.comps) == sorted(&other.comps)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { is_disabled, kind, options, uri, dist, comps, comment } = self;
        let mark = if *is_disabled { "# " } else { "" };
        let options =
            if options.is_empty() { String::new() } else { format!(" [{}]", options.join(" ")) };
        let comment = if comment.is_empty() { String::new() } else { format!(" #{comment}") };
        let line = format!("{mark}{kind}{options} {uri} {dist} {}{comment}", comps.join(" "));
        out.write_str(line.trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_written_in_salts_spacing() {
        let respaced = |line| Source::parse(line).map(|source| source.to_string());
        let disc = "deb [arch=amd64] cdrom:[Debian GNU/Linux 12]/ stable main";
        assert_eq!(respaced(disc).unwrap(), disc);
        assert_eq!(
            respaced("#deb\t[ a=b ]  file:/r  d  c# why").unwrap(),
            "# deb [a=b] file:/r d c # why"
        );
        assert_eq!(
            ["## deb file:/r d", "deb file:/r", "# a note"].map(respaced),
            [None, None, None]
        );
    }

    #[test]
    fn a_paragraph_stands_for_each_of_its_combinations() {
        let text = "Types: deb\n# note\nURIs: file:/r\nSuites: a b\nComponents: c\nSigned-By: /k\n\n\
                    Types: deb-src\nURIs: file:/r\nSuites: a\nEnabled: no\n";
        let lines: Vec<_> = Source::parse_paragraphs(text).iter().map(Source::to_string).collect();
        let expected = [
            "deb [signed-by=/k] file:/r a c",
            "deb [signed-by=/k] file:/r b c",
            "# deb-src file:/r a",
        ];
        assert_eq!(lines, expected);
    }
}
