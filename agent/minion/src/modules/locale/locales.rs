//! The locales that a Linux machine has, and the one that it uses.

use std::path::Path;

use crate::{
    job::{JobContext, plain_word},
    system::{
        Error, Result,
        files::{Text, has_program},
    },
};

/// A name such as `de_DE.UTF-8@euro UTF-8`, in its parts.
struct Locale<'a> {
    place: &'a str,
    codeset: &'a str,
    modifier: &'a str,
    charmap: &'a str,
}

impl<'a> Locale<'a> {
    fn parse(name: &'a str) -> Self {
        let split = |text: &'a str, mark| text.split_once(mark).unwrap_or((text, ""));
        let (name, charmap) = split(name.trim(), ' ');
        let (name, modifier) = split(name, '@');
        let (place, codeset) = split(name, '.');
        Self { place, codeset, modifier, charmap }
    }

    /// The C library takes `UTF-8` and `utf8` for the same.
    fn is(&self, other: &Self) -> bool {
        let plain = |codeset: &str| codeset.to_lowercase().replace('-', "");
        self.place.eq_ignore_ascii_case(other.place)
            && (plain(self.codeset), self.modifier) == (plain(other.codeset), other.modifier)
    }
}

/// The name goes into a file that shells read.
pub(super) fn valid(name: &str) -> Result<&str> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.@- ".contains(letter);
    match plain_word("locale", name)?.chars().all(is_plain) {
        true => Ok(name),
        false => Err(format!("'{name}' is not a valid locale").into()),
    }
}

fn has_systemd() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

fn settings_file() -> Result<&'static Path> {
    if Path::new("/etc/debian_version").exists() {
        return Ok("/etc/default/locale".as_ref());
    }
    let [new, old] = ["/etc/locale.conf", "/etc/sysconfig/i18n"].map(Path::new);
    let found = if new.exists() || has_systemd() { Some(new) } else { old.exists().then_some(old) };
    found.ok_or_else(|| {
        Error::unsupported("A system locale is not supported by Skosh on this system".into())
    })
}

pub(super) fn current() -> Result<String> {
    let text = Text::read(settings_file()?, None)?.body;
    let name = text.lines().rev().find_map(|line| line.strip_prefix("LANG="));
    Ok(name.unwrap_or_default().trim().trim_matches(['"', '\'']).into())
}

/// Puts a line in the place of each that `is_old`, or else at the end.
fn set_line(path: &Path, new: &str, is_old: &dyn Fn(&str) -> bool) -> Result<()> {
    let text = Text::read(path, None)?;
    let mut lines = Vec::from_iter(text.body.lines().map(|it| if is_old(it) { new } else { it }));
    if !lines.contains(&new) {
        lines.push(new);
    }
    text.write(path, &(lines.join("\n") + "\n"))
}

pub(super) fn set(job: &JobContext, name: &str) -> Result<()> {
    let (path, setting) = (settings_file()?, format!("LANG={}", valid(name)?));
    if has_systemd()
        && job.tool(&["localectl", "set-locale", &setting]).is_ok()
        && current()? == name
    {
        return Ok(());
    } else if !path.exists() && has_program("update-locale") {
        // This makes the file, with Debian's heading.
        job.try_tool(&["update-locale"])?;
    }
    set_line(path, &format!("LANG=\"{name}\""), &|line| line.starts_with("LANG="))
}

pub(super) fn available(job: &JobContext) -> Result<Vec<String>> {
    Ok(job.tool(&["locale", "-a"])?.lines().map(Into::into).collect())
}

pub(super) fn is_available(job: &JobContext, name: &str) -> Result<bool> {
    Ok(available(job)?.iter().any(|other| Locale::parse(other).is(&Locale::parse(name))))
}

pub(super) fn generate(job: &JobContext, name: &str) -> Result<()> {
    let (wanted, list) = (Locale::parse(valid(name)?), Path::new("/etc/locale.gen"));
    let short = name.split(' ').next().unwrap_or_default();
    if !list.exists() || !has_program("locale-gen") {
        let charmap = if wanted.charmap.is_empty() { wanted.codeset } else { wanted.charmap };
        let source =
            [wanted.place, if wanted.modifier.is_empty() { "" } else { "@" }, wanted.modifier];
        let mut words = vec!["localedef", "--quiet", short, "-i"];
        let source = source.concat();
        words.push(&source);
        words.extend(["-f", charmap].into_iter().filter(|_| !charmap.is_empty()));
        return Ok(job.tool(&words).map(drop)?);
    }
    let supported = Text::read("/usr/share/i18n/SUPPORTED".as_ref(), None)?.body;
    let fits = |it: Locale<'_>| it.is(&wanted) && ["", it.charmap].contains(&wanted.charmap);
    let line = supported.lines().find(|line| fits(Locale::parse(line)));
    let line = line.ok_or("It is not in /usr/share/i18n/SUPPORTED")?;
    set_line(list, line, &|old| old.trim_start_matches(['#', ' ', '\t']).trim_end() == line)?;
    Ok(job.tool(&["locale-gen"]).map(drop)?)
}
