//! Every relative link in the README and the manual leads to a file, and to a heading if it names one.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use skosh_tests::sources::{ROOT, files};

/// The text outside fenced code, where `#` may begin a comment and brackets make no link.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// The destination of each inline link or image, without its title.
fn links(page: &str) -> Vec<String> {
    let text: String = prose(page).split('`').step_by(2).collect();
    let destination = |rest: &str| rest.split([')', ' ']).next().unwrap().to_owned();
    text.split("](").skip(1).map(destination).collect()
}

/// The anchors that GitHub gives the headings. It numbers those that repeat.
fn anchors(page: &str) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for heading in prose(page).lines().filter(|line| line.starts_with('#')) {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        let plain = words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "");
        let (mut anchor, mut repeats) = (plain.clone(), 0);
        while !anchors.insert(anchor) {
            repeats += 1;
            anchor = format!("{plain}-{repeats}");
        }
    }
    anchors
}

/// The file that a relative link in `page` leads to, or `None` if the link is broken.
fn follow(page: &Path, link: &str) -> Option<PathBuf> {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let file = if path.is_empty() { page.to_owned() } else { page.parent()?.join(path) };
    let file = file.canonicalize().ok()?;
    let has_anchor = || fs::read_to_string(&file).is_ok_and(|text| anchors(&text).contains(anchor));
    (anchor.is_empty() || has_anchor()).then_some(file)
}

fn relative_links(page: &Path) -> impl Iterator<Item = String> {
    links(&fs::read_to_string(page).unwrap()).into_iter().filter(|link| !link.contains("://"))
}

#[test]
fn every_relative_link_leads_somewhere() {
    let root = Path::new(ROOT);
    let (mut count, mut broken) = (0, Vec::new());
    for page in files(&root.join("docs"), "md").into_iter().chain([root.join("README.md")]) {
        for link in relative_links(&page) {
            count += 1;
            if follow(&page, &link).is_none() {
                broken.push(format!("{}: {link}", page.strip_prefix(root).unwrap().display()));
            }
        }
    }
    assert!(count > 200, "only {count} links were found");
    assert!(broken.is_empty(), "these links are broken: {broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Path::new(ROOT).join("README.md");
    let linked: Vec<_> = relative_links(&readme).filter_map(|it| follow(&readme, &it)).collect();
    let mut pages = files(&Path::new(ROOT).join("docs").canonicalize().unwrap(), "md");
    pages.retain(|page| !linked.contains(page));
    assert!(pages.is_empty(), "add these to the README's tables: {pages:#?}");
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let readme = Path::new(ROOT).join("README.md");
    for link in ["#skosh", "README.md#skosh", "docs"] {
        assert!(follow(&readme, link).is_some(), "{link}");
    }
    for link in ["#absent", "README.md#absent", "absent.md", "docs#skosh"] {
        assert_eq!(follow(&readme, link), None, "{link}");
    }
}

#[test]
fn code_holds_no_links_or_headings() {
    let page = "# The `ring`'s format\n[`a`](a.md#b) `x['y'](z)` ![c](c.svg \"title\")\n\
        ```sh\n# comment [d](d.md)\n```\n## 1. Again\n## 1. Again\n";
    assert_eq!(links(page), ["a.md#b", "c.svg"]);
    assert_eq!(Vec::from_iter(anchors(page)), ["1-again", "1-again-1", "the-rings-format"]);
}
