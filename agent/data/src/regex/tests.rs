//! Each expected value is what Python 3.11 gives.

use super::*;

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern, Flags::NONE).unwrap()
}

fn fault(pattern: &str) -> Fault {
    Regex::new(pattern, Flags::NONE).unwrap_err().fault
}

#[test]
fn patterns_match_what_they_match_in_python() {
    for (pattern, text, marked) in [
        ("a$", "a\na\n", "a\n<a>\n"),
        (r"a\Z", "a\na\n", "a\na\n"),
        (r"(?m)^a$|\Ab", "b\na\nb", "<b>\n<a>\nb"),
        (r"(?<=a)b(?!c)", "abc ab", "abc a<b>"),
        (r"(?P<q>['#])\w+(?P=q)", "'a' 'b# #c#", "<'a'> 'b# <#c#>"),
        (r"(<)?a(?(1)>|;)", "<a> a; <a;", "<<a>> <a;> <<a;>"),
        (r"(?i)(é)\1k", "éÉ\u{212a}", "<éÉ\u{212a}>"),
        ("(?i:a)b(?-i:c)", "Abc ABc", "<Abc> ABc"),
        ("(?x) a \\  b # c\n [ #]", "a b#", "<a b#>"),
        ("[]a[&&~~-]+", "x]a[&~-", "x<]a[&~->"),
        ("[[:digit:]]", "1 d]", "1 <d]>"),
        (r"a{,2}b{}c{1,x}\<", "aab{}c{1,x}<", "<aab{}c{1,x}<>"),
        (r"\101\0\x41[\b\7]", "A\0A\x08", "<A\0A\x08>"),
        (r"\w+", "é² e\u{301}", "<é²> <e>\u{301}"),
        (r"(?a)\b\w+", "éa", "é<a>"),
        (r"\be\b", "e\u{301} ée", "<e>\u{301} ée"),
        (r"\s", "\x1c\u{a0}\u{200b}", "<\x1c><\u{a0}>\u{200b}"),
        ("a*+a|(?>b*)b", "aabb", "aabb"),
        ("x*", "axb", "<>a<x><>b<>"),
        ("|a", "aé", "<><a><>é<>"),
        ("(?:a*|b)*", "ab", "<a><><b><>"),
        (r"\B", "", ""),
        ("(|a){0,2}b", "aab", "<aab>"),
        ("(?:^)*a", "aa", "<a><a>"),
        ("(.*)b|c", "acd", "a<c>d"),
        (r"(a*)b\1$", "aaba", "a<aba>"),
        ("(?i)[r-t]ß", "ſẞ", "<ſẞ>"),
    ] {
        assert_eq!(compiled(pattern).sub(r"<\g<0>>", text, 0).unwrap(), marked, "{pattern}");
    }
}

#[test]
fn a_pattern_for_bytes_knows_only_ascii() {
    let sub = |pattern, text: &[u8]| {
        Regex::for_bytes(pattern, Flags::IGNORECASE).unwrap().sub("_", text, 0).unwrap()
    };
    assert_eq!(sub(r"\w+", "aéB".as_bytes()), "_é_".as_bytes());
    assert_eq!(sub(".", "é".as_bytes()), b"__");
    assert_eq!(sub("é", "éÉ".as_bytes()), "_É".as_bytes());
    assert_eq!(sub(r"\xe9|[\xf0-\xff]|\bk", b"\xe9\xfeK\xc9"), b"___\xc9");
    assert!(Regex::for_bytes("a", Flags::UNICODE).is_err());
}

#[test]
fn each_kind_of_search_has_its_own_anchors() {
    let regex = compiled("a|ab|(c)");
    assert_eq!(regex.search("xab").unwrap().unwrap().span(), 1..2);
    assert!(regex.match_start("xab").unwrap().is_none());
    assert_eq!(regex.fullmatch("ab").unwrap().unwrap().whole(), "ab");
    assert!(regex.fullmatch("ab\n").unwrap().is_none());
    assert_eq!(regex.findall("ac").unwrap(), [[""], ["c"]]);
    let pieces = [Some("1"), None, Some("2"), Some("c"), Some("3a")];
    assert_eq!(regex.split("1a2c3a", 2).unwrap(), pieces);
    assert_eq!(escape("a.b c_é"), r"a\.b\ c_é");
}

#[test]
fn replacements_have_pythons_escapes() {
    let sub = |template| compiled("(?P<n>a)(b)?").sub(template, "aa", 1);
    assert_eq!(sub(r"\1\2\g<n>\g<1>0\n\\\.\101\0").unwrap(), "aaa0\n\\\\.A\0a");
    for wrong in [r"\3", r"\10", r"\g<m>", r"\g", r"\d", "\\", r"\777"] {
        assert!(matches!(sub(wrong).unwrap_err().fault, Fault::Replacement(_)), "{wrong}");
    }
}

#[test]
fn what_python_refuses_is_refused() {
    let wrong = r"( ) [a a** *a ^* \1 (a\1) \p{L} \z \h [z-a] [\w-a] a(?i) (?<n>a) (?<=a+) a{2,1} \x1
        (?P<n>a)(?P<n>b) (?(2)a) (a)(?(1)a|b|c) (?L)a (?au)a (?-i)a \";
    for pattern in wrong.split_whitespace() {
        assert!(matches!(fault(pattern), Fault::Syntax { .. }), "{pattern}");
    }
    for pattern in [r"\N{DASH}", r"\ud800"] {
        assert!(matches!(fault(pattern), Fault::Unsupported(_)), "{pattern}");
    }
}

#[test]
fn flags_are_read_by_name_and_by_number() {
    assert_eq!(Flags::named("m"), Flags::named("Multiline"));
    assert_eq!(Flags::from_number(10), Some(Flags::IGNORECASE | Flags::MULTILINE));
    assert_eq!((Flags::named("no"), Flags::from_number(1024)), (None, None));
}

#[test]
fn each_bound_has_its_error() {
    let nested = |depth| "(".repeat(depth) + "a" + &")*".repeat(depth);
    assert_eq!(compiled(&nested(MAX_GROUP_DEPTH)).group_count(), MAX_GROUP_DEPTH);
    assert_eq!(fault(&nested(MAX_GROUP_DEPTH + 1)), Fault::TooDeep);
    assert!(compiled(&"a".repeat(MAX_PATTERN_LEN)).search("a").unwrap().is_none());
    assert_eq!(fault(&"a".repeat(MAX_PATTERN_LEN + 1)), Fault::TooLarge);

    // Each turn of this loop keeps three choices.
    let turns = |count| compiled("(?:ab)*").match_start(&"ab".repeat(count)).map(drop);
    assert_eq!(turns(MAX_CHOICES / 3 - 2), Ok(()));
    assert_eq!(turns(MAX_CHOICES / 3).unwrap_err().fault, Fault::TooMuchBacktracking);

    let linear = Regex::<str>::bounded("(.*)x", Flags::NONE, 0).unwrap();
    assert!(linear.search(&"a".repeat(10_000)).unwrap().is_none());
    let explosive = Regex::<str>::bounded(r"(a|aa)*\1b", Flags::NONE, MAX_STEPS / 1000).unwrap();
    assert_eq!(explosive.search(&"a".repeat(60)).unwrap_err().fault, Fault::TooMuchBacktracking);

    let (regex, text) = (compiled("a+"), "a".repeat(MAX_REPLACED_LEN / 4096));
    assert_eq!(regex.sub(&r"\g<0>".repeat(4096), &text, 0).unwrap().len(), MAX_REPLACED_LEN);
    let error = regex.sub(&r"\g<0>".repeat(4097), &text, 0).unwrap_err();
    assert_eq!(error.fault, Fault::ResultTooLong);
}
