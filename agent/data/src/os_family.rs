//! Salt's families of operating systems, by the values of the grains `os` and `os_family`.

/// Each family, with the `os` of its other members. Any other system is a family of its own.
const FAMILIES: [(&str, &str); 9] = [
    (
        "Debian",
        "Ubuntu,Raspbian,Mint,Pop,Devuan,Kali,OSMC,Mendel,Linaro,Cumulus,TurnKey,Trisquel,Deepin,\
         antiX,Univention,Parrot OS,KDE neon,elementary OS",
    ),
    (
        "RedHat",
        "Fedora,CentOS,CentOS Stream,Rocky,AlmaLinux,Amazon,OEL,CloudLinux,ScientificLinux,Alinux,\
         Virtuozzo,openEuler,Sangoma,XCP-ng,XenServer",
    ),
    ("Suse", "SUSE,SLED,SLES_SAP,openSUSE,openSUSE Leap,openSUSE Tumbleweed"),
    ("Arch", "Arch ARM,Manjaro,EndeavourOS"),
    ("Alpine", ""),
    ("FreeBSD", ""),
    ("MacOS", ""),
    ("OpenWrt", ""),
    ("Windows", ""),
];

pub fn of(os: &str) -> &str {
    let has = |members: &str| members.split_terminator(',').any(|name| name == os);
    FAMILIES.iter().find(|(_, members)| has(members)).map_or(os, |(family, _)| family)
}

/// The name of a family or a system as Salt writes it, given in any case of letters.
pub fn spelling(name: &str) -> &str {
    let members = FAMILIES.iter().flat_map(|(_, members)| members.split_terminator(','));
    let known: Vec<_> = FAMILIES.iter().map(|(family, _)| *family).chain(members).collect();
    // `SUSE` is a system, and `Suse` its family.
    let exact = known.iter().find(|it| **it == name);
    exact.or(known.iter().find(|it| it.eq_ignore_ascii_case(name))).map_or(name, |it| it)
}
