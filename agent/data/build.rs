//! Takes the three sets of Unicode that patterns can name out of `regex-syntax`, whose own tables
//! cannot be linked apart and are fifteen times as large.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    #[cfg(feature = "regex")]
    for (name, class) in
        [("digits", r"\p{Nd}"), ("spaces", r"[\t-\r\x1c-\x1f\x85\p{Z}]"), ("word", r"[\pL\pN_]")]
    {
        use regex_syntax::hir::{Class, HirKind};
        let HirKind::Class(Class::Unicode(set)) = regex_syntax::parse(class)?.into_kind() else {
            return Err(format!("{class} is not a set of characters").into());
        };
        let ranges: Vec<_> = set.iter().map(|range| (range.start(), range.end())).collect();
        let path = std::path::Path::new(&std::env::var("OUT_DIR")?).join(format!("{name}.rs"));
        std::fs::write(path, format!("&{ranges:?}"))?;
    }
    Ok(std::io::Write::write_all(&mut std::io::stdout(), b"cargo::rerun-if-changed=build.rs\n")?)
}
