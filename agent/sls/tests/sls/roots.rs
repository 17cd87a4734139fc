use skosh_sls::{Files, MAX_FOLDER_DEPTH, Roots};

use crate::Tree;

#[test]
fn the_first_root_wins_and_a_changed_file_has_a_new_hash() {
    let (first, second) = (Tree::of(&[("a", "1")]), Tree::of(&[("a", "2"), ("d/b", "3")]));
    let roots =
        Roots::new(vec![("base".into(), vec![first.0.path().into(), second.0.path().into()])]);
    assert_eq!(roots.list("base").unwrap(), ["a", "d/b"]);
    assert_eq!(roots.read("base", "a").unwrap(), Some(b"1".to_vec()));
    assert_eq!(roots.read("dev", "a").unwrap(), None);
    let before = roots.hash("base", "a").unwrap();
    first.write("a", "4");
    assert_ne!(roots.hash("base", "a").unwrap(), before);
}

#[cfg(unix)]
#[test]
fn the_depth_of_folders_is_bounded() {
    let tree = |depth: usize| Tree::of(&[(&("d/".repeat(depth - 1) + "f"), "")]);
    assert_eq!(tree(MAX_FOLDER_DEPTH).roots().list("base").unwrap().len(), 1);
    let error = tree(MAX_FOLDER_DEPTH + 1).roots().list("base").unwrap_err();
    assert!(error.to_string().contains("nest deeper"));
}

#[cfg(unix)]
#[test]
fn only_regular_files_inside_the_roots_are_served() {
    let tree = Tree::of(&[("outside/secret", "x"), ("root/d/file", "y")]);
    let root = tree.0.path().join("root");
    for (link, target) in [
        ("out", "../outside"),
        ("leak", "../outside/secret"),
        ("alias", "d/file"),
        ("d/loop", ".."),
        ("broken", "no"),
    ] {
        std::os::unix::fs::symlink(target, root.join(link)).unwrap();
    }
    let _socket = std::os::unix::net::UnixListener::bind(root.join("socket")).unwrap();
    let roots = Roots::new(vec![("base".into(), vec![root])]);
    assert_eq!(roots.list("base").unwrap(), ["alias", "d/file"]);
    assert_eq!(roots.read("base", "alias").unwrap(), Some(b"y".to_vec()));
    let absolute = tree.0.path().join("outside/secret");
    for path in [
        "../outside/secret",
        "d/../../outside/secret",
        "out/secret",
        "leak",
        "socket",
        "d",
        absolute.to_str().unwrap(),
    ] {
        assert_eq!(
            (roots.read("base", path).unwrap(), roots.hash("base", path).unwrap()),
            (None, None),
            "{path}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_listing_is_bounded() {
    // Links multiply a few files into many paths.
    let (tree, side) = (Tree::of(&[]), (skosh_sls::MAX_FILES as f64).cbrt() as usize + 1);
    for n in 0..side {
        tree.write(&format!("a/b/{n}"), "");
        std::os::unix::fs::symlink("b", tree.0.path().join(format!("a/{n}"))).unwrap();
        std::os::unix::fs::symlink("a", tree.0.path().join(n.to_string())).unwrap();
    }
    assert_eq!(
        tree.roots().list("base").unwrap_err().to_string(),
        "the roots hold more than 200000 files"
    );
}
