use skosh_data::{output::python_str, value::Value};

use super::*;

fn grains_of(files: &[(&str, Vec<u8>)]) -> (Map, io::Result<()>) {
    let mut grains = Map::new();
    let result = describe(&mut grains, "aarch64", &|path, _| {
        let file = files.iter().find(|(name, _)| *name == path);
        file.map(|(_, bytes)| bytes.clone()).ok_or_else(|| io::Error::other(format!("no {path}")))
    });
    (grains, result)
}

#[test]
fn distributions_get_the_names_that_salt_gives_them() {
    let names = "os os_family osfullname osrelease osmajorrelease oscodename osfinger";
    let samples: Vec<_> = include_str!("samples.txt").trim_end().split("\n\n").skip(1).collect();
    assert!(samples.len() > 20);
    for sample in samples {
        let (files, expected) = sample.rsplit_once('\n').unwrap();
        let files = files.lines().map(|line| line.split_once(": ").unwrap());
        let files: Vec<_> =
            files.map(|(path, text)| (path, text.replace("; ", "\n").into())).collect();
        let (grains, result) = grains_of(&files);
        result.unwrap();
        let values =
            names.split(' ').map(|name| python_str(grains.get(name).unwrap_or(&Value::Nil)));
        assert_eq!(values.collect::<Vec<_>>().join("|"), expected);
    }
}

#[test]
fn a_release_file_reads_the_same_however_it_was_saved() {
    let saved = "\u{feff}NAME='Alpine Linux'\r\n# a remark\r\n\r\n  VERSION_ID=3.20.3 \r\n";
    let clean = "NAME=\"Alpine Linux\"\nVERSION_ID=\"3.20.3\"\n";
    let (grains, _) = grains_of(&[("/usr/lib/os-release", saved.into())]);
    assert_eq!(grains, grains_of(&[("/etc/os-release", clean.into())]).0);
    assert_eq!(grains.get("osrelease_info"), Some(&[3, 20, 3].into_iter().collect()));
}

#[test]
fn a_system_with_no_release_file_is_plain_linux() {
    let (grains, result) = grains_of(&[]);
    assert_eq!(result.unwrap_err().to_string(), "no /etc/os-release");
    assert_eq!(grains.get("os"), Some(&"Linux".into()));
}

#[test]
fn debians_architecture_is_that_of_its_programs_and_not_the_kernels() {
    let osarch = |dpkg: &[u8]| {
        let files = [("/etc/os-release", b"NAME=Raspbian".into()), ("/usr/bin/dpkg", dpkg.into())];
        python_str(grains_of(&files).0.get("osarch").unwrap())
    };
    let mut header = [0; 64];
    header[..6].copy_from_slice(b"\x7fELF\x01\x01");
    header[18] = 40;
    header[36..40].copy_from_slice(&0x0500_0400_u32.to_le_bytes());
    assert_eq!(osarch(&header), "armhf");
    header[36..40].copy_from_slice(&0x0500_0200_u32.to_le_bytes());
    assert_eq!(osarch(&header), "armel");
    assert_eq!(osarch(&header[..20]), "aarch64");
    assert_eq!(osarch(b"#!/bin/sh"), "aarch64");
}
