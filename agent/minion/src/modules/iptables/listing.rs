//! Reads what `iptables-save` prints.

use skosh_data::{
    map,
    value::{Map, Value},
};

/// Salt's names for the options that `iptables-save` abbreviates.
const NAMES: [(&str, &str); 13] = [
    ("p", "protocol"),
    ("s", "source"),
    ("d", "destination"),
    ("j", "jump"),
    ("g", "goto"),
    ("i", "in-interface"),
    ("o", "out-interface"),
    ("f", "fragment"),
    ("m", "match"),
    ("sport", "source_port"),
    ("dport", "destination_port"),
    ("sports", "source-ports"),
    ("dports", "destination-ports"),
];

/// The rules of one chain, each without its leading `-A CHAIN `.
pub(super) fn rules<'a>(table: &'a str, chain: &str) -> Vec<&'a str> {
    let head = format!("-A {chain} ");
    table.lines().filter_map(|line| line.strip_prefix(&head)).collect()
}

/// The lines that count when two listings are compared: no comments, and no counters.
pub(super) fn substance(listing: &str) -> Vec<&str> {
    let lines = listing.lines().filter(|line| line.starts_with(['*', ':', '-']));
    lines
        .map(|line| {
            line.rsplit_once(" [").filter(|_| line.starts_with(':')).map_or(line, |it| it.0)
        })
        .collect()
}

pub(super) fn parse(listing: &str) -> Map {
    let mut tables = Map::new();
    for table in format!("\n{listing}").split("\n*").skip(1) {
        let mut chains = Map::new();
        for line in table.lines().filter_map(|line| line.strip_prefix(':')) {
            let mut words = line.split([' ', '[', ':', ']']).filter(|word| !word.is_empty());
            let [chain, policy, packets, bytes] =
                [(); 4].map(|()| words.next().unwrap_or_default());
            let rules: Vec<_> = rules(table, chain).into_iter().map(parse_rule).collect();
            let mut by_comment = Map::new();
            for rule in &rules {
                if let Some([comment, ..]) = rule.get("comment").and_then(Value::as_list) {
                    by_comment.insert(comment.clone(), rule.clone());
                }
            }
            chains.insert(
                chain,
                map! {
                    "policy" => policy, "packet count" => packets, "byte count" => bytes,
                    "rules" => rules, "rules_comment" => by_comment,
                },
            );
        }
        tables.insert(table.lines().next().unwrap_or_default(), chains);
    }
    tables
}

/// Each option of a rule, with a list of the values that it was given.
fn parse_rule(rule: &str) -> Value {
    let words = skosh_os::words::split(rule).unwrap_or_default();
    let (mut options, mut rest) = (Map::new(), &words[..]);
    while let Some((first, after)) = rest.split_first() {
        let (not, option, after) = match after {
            [option, after @ ..] if first == "!" => (&rest[..1], option, after),
            _ => (&[][..], first, after),
        };
        let count = after.iter().take_while(|word| *word != "!" && !word.starts_with('-')).count();
        let option = option.trim_start_matches('-');
        let name = NAMES.iter().find(|(short, _)| *short == option).map_or(option, |it| it.1);
        let mut values = options.get(name).and_then(Value::as_list).unwrap_or_default().to_vec();
        values.push([not, &after[..count]].concat().join(" ").into());
        options.insert(name, values);
        rest = &after[count..];
    }
    options.into()
}
