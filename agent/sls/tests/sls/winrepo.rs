//! The definitions of Windows' packages, and the comparisons of versions that they use.

use skosh_api::winrepo::{Reply, Subject};
use skosh_data::value::Value;
use skosh_sls::Options;

use crate::{Tree, value};

const TILL: &str = "till:
{% for version in ['1.10', 'latest', '1.9'] %}
  '{{ version }}':
    full_name: Till {{ 'Classic' if salt['pkg.compare_versions'](version, '<', '1.10') else 'Pro' }}
    installer: salt://till/{{ version }}.exe
{% endfor %}";

fn ask(subject: Subject) -> Reply {
    let tree = Tree::of(&[
        ("win/repo-ng/all/till/init.sls", TILL),
        ("win/repo-ng/all/.git/old.sls", "{{"),
        ("win/repo-ng/misnamed.sls", "scale: {'2': {full_name: Scale}}"),
        ("win/repo-ng/number.sls", "number: {1.0: {full_name: Number}}"),
        ("win/repo-ng/recursive.sls", "{{ salt['pkg.version']('till') }}"),
        ("win/repo-ng/twice.sls", "till: {'1': {full_name: Other}}"),
    ]);
    tree.compiler(Options::default()).winrepo(&subject).unwrap()
}

#[test]
fn a_package_is_found_in_its_own_file_and_has_its_versions_in_order() {
    let reply = ask(Subject::Named(vec!["till".into()]));
    let expected = "till: {'1.9': Till Classic, '1.10': Till Pro, latest: Till Pro}";
    assert_eq!((Value::from(reply.packages), reply.total), (value(expected), 1));
}

#[test]
fn a_package_in_another_file_is_found_too() {
    let reply = ask(Subject::Definition { name: "scale".into(), version: "2".into() });
    assert_eq!(Value::from(reply.packages), value("scale: {'2': {full_name: Scale}}"));
}

#[test]
fn a_file_with_a_mistake_is_named_and_keeps_no_other_from_working() {
    let reply = ask(Subject::Installed(vec!["Scale".into(), "Number".into()]));
    assert_eq!((Value::from(reply.packages), reply.total), (value("scale: {'2': Scale}"), 5));
    for (path, reason) in [
        ("number.sls", "is not a string"),
        ("recursive.sls", "not supported in the definition"),
        ("twice.sls", "already defined"),
    ] {
        assert!(format!("{:?}", reply.errors.get(path)).contains(reason), "{:?}", reply.errors);
    }
}
