use proptest::{prelude::*, test_runner::RngSeed};
use skosh_data::yaml;

use super::{Kind::*, *};

const DATA: &str = "{os: Debian, cpus: 4, managed: true, roles: [Web, {db: main}], mac: 'aa:bb', \
    ipv4: [10.1.2.3], ipv6: ['fe80::1%eth0'], site: {row: {rack: B7}, 80: http}, name: Till One}";

const GROUPS: &str = "{ids: [db1, web1], either: 'web* or db*', nested: 'N@ids and G@os:Debian', \
    regex: 'web[12]', words: ['G@name:till one', and, 'w*'], ring: 'N@loop', loop: 'a or N@ring'}";

fn parse(kind: Kind, text: &str) -> Result<Target, Error> {
    let groups = yaml::load(GROUPS).unwrap();
    Target::parse(kind, &text.into(), ":", groups.as_map().unwrap())
}

/// Tries each target on the minion `web1`.
fn check(kind: Kind, hits: &[&str], misses: &[&str]) {
    let data = yaml::load(DATA).unwrap();
    for text in hits.iter().chain(misses) {
        let matched = parse(kind, text).unwrap().matches("web1", &data, &data);
        assert_eq!(matched, hits.contains(text), "{text}");
    }
}

#[test]
fn ids_match_by_glob_list_and_regex() {
    check(Glob, &["*", "web1", "web[0-9]"], &["web", "Web1"]);
    check(List, &["web1", "db1, web1", "db1 web1"], &["web", "web*", "web11,db1"]);
    check(Pcre, &["web", r"web\d$", "(?i)WEB", "(?!db)", "db|web"], &["eb", "web$", "x|eb1"]);
}

#[test]
fn grains_match_as_in_salt() {
    #[rustfmt::skip]
    let hits = [
        "os:deb*", "cpus:4", "managed:true", "roles:web", "roles:0:web", "roles:db:main", "mac:AA:bb",
        "site:row", "site:*", "site:row:rack:b?", "site:*:rack:b7", "site:80:http", "*:debian",
    ];
    check(Grain, &hits, &["OS:Debian", "os:deb", "none:*", "site:*:b7", "roles:1:web"]);
    check(GrainPcre, &["os:DEB", "os:(?:red|deb)", "site:*", r"cpus:\d"], &["os:bian"]);
    check(PillarExact, &["os:debian"], &["os:deb*"]);
}

#[test]
fn subnets_match_either_family() {
    let hits =
        ["10.1.2.3", "10.0.0.0/8", "10.1.0.0/255.255.0.0", "0.0.0.0/0", "FE80::/10", "fe80::1"];
    check(Ipcidr, &hits, &["10.1.2.4", "10.1.2.0/31", "2001:db8::/32"]);
}

#[test]
fn compounds_bind_as_python_does() {
    let hits =
        ["web* or db* and x", "not db* and w*", "w* not db*", "G|@site|row|rack|b7", "I@cpus:4"];
    check(Compound, &hits, &["( web* or db* ) and x", "not web* or db*", "X@web1", "L@a and E@w"]);
}

#[test]
fn a_nodegroup_is_one_unit() {
    check(Nodegroup, &["ids", "either", "nested", "regex", "words"], &[]);
    check(Compound, &["N@ids and N@ids"], &["N@either and G@os:Windows", "not N@either"]);
}

#[test]
fn a_target_tells_what_it_needs() {
    let needs = |text| parse(Compound, text).map(|t| (t.needs_grains(), t.needs_pillar()));
    assert_eq!(needs("a or L@b"), Ok((false, false)));
    assert_eq!(needs("N@nested"), Ok((true, false)));
    assert_eq!(needs("not J@a:b"), Ok((false, true)));
    let list = Target::parse(List, &yaml::load("[b, 7, b]").unwrap(), ":", &Map::new()).unwrap();
    assert_eq!(list.listed().unwrap(), ["7", "b"]);
    assert_eq!(parse(Glob, "a").unwrap().listed(), None);
    assert!(Kind::ALL.iter().all(|kind| kind.name().parse() == Ok(*kind)));
}

#[test]
fn a_wrong_target_is_named_with_its_fault() {
    let cases = [
        (Pcre, "", "it is empty"),
        (Pcre, "a)|(b", "not a usable regular expression"),
        (Pcre, r"\w{999}{999}", "not a usable regular expression"),
        (List, ",", "lists no id"),
        (Grain, "os", "needs a name and a value"),
        (Ipcidr, "10.1.2.3/8", "the subnet is 10.0.0.0/8"),
        (Ipcidr, "::/129", "from 0 to 128"),
        (Compound, "a AND b", "missing before 'AND'"),
        (Compound, "a or", "ends where a matcher should follow"),
        (Compound, "(a or b)", "needs spaces"),
        (Compound, "( a", "never closed"),
        (Compound, "R@%a", "no R@ matcher"),
        (Nodegroup, "eihter", "did you mean 'either'?"),
        (Nodegroup, "ring", "cycle: 'ring' -> 'loop' -> 'ring'"),
    ];
    for (kind, text, fault) in cases {
        let error = parse(kind, text).unwrap_err().to_string();
        assert!(error.contains(&format!("target '{text}'")) && error.contains(fault), "{error}");
    }
}

#[test]
fn every_bound_holds_at_its_edge() {
    let edges: [(usize, &dyn Fn(usize) -> String); 6] = [
        (MAX_LEN, &|n| format!("L@{}", "a".repeat(n - 2))),
        (MAX_PATTERN_LEN, &|n| "a".repeat(n)),
        (MAX_TERMS, &|n| vec!["a"; n].join(" or ")),
        (MAX_REGEXES, &|n| vec!["E@a"; n].join(" or ")),
        (MAX_DEPTH, &|n| format!("{}a{}", "( ".repeat(n), " )".repeat(n))),
        (MAX_DELIMITERS, &|n| format!("G@a{}", ":a".repeat(n))),
    ];
    for (most, text) in edges {
        assert!(parse(Compound, &text(most)).is_ok(), "{most}");
        assert!(parse(Compound, &text(most + 1)).is_err(), "{most}");
    }
    let explosive = parse(Pcre, r"(a|aa)*\1(?=b)").unwrap();
    assert!(!explosive.matches(&"a".repeat(128), &Value::Nil, &Value::Nil));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4507),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_a_target_or_an_error_that_names_it(
        text in r"([GPESNL]@|G\|@|ö|web|os|ids|10\.0\.0\.0|[:*|/8,()\[\]]| or | not | \( | \) ){0,8}",
    ) {
        let data = yaml::load(DATA).unwrap();
        let verdict = |kind, text: &str| parse(kind, text).map(|t| t.matches("web1", &data, &data));
        for kind in Kind::ALL {
            prop_assert!(verdict(kind, &text).err().is_none_or(|error| error.to_string().contains(&text)));
        }
        if let Ok(matched) = verdict(Compound, &text) {
            prop_assert_eq!(verdict(Compound, &format!("not ( {text} )")), Ok(!matched));
        }
    }
}

#[test]
fn in_a_top_file_a_mistake_matches_nobody_and_a_missing_feature_is_an_error() {
    let read = |text| {
        let (target, mistakes) = Target::parse_leniently(Kind::Compound, text, &Map::new())?;
        Ok((target.matches("web", &Value::Nil, &Value::Nil), mistakes.len()))
    };
    for text in ["G@osfullname:Some Other Linux", "N@gone", "web or N@gone", "not N@gone", "(web)"]
    {
        assert_eq!(read(text), Ok((false, 1)), "{text}");
    }
    for text in ["G@role or web", "not S@nonsense", "web or (db"] {
        assert_eq!(read(text), Ok((true, 1)), "{text}");
    }
    for text in ["R@%cluster", "E@("] {
        assert!(matches!(read(text), Err(Error::Wrong { .. })), "{text}");
    }
}
