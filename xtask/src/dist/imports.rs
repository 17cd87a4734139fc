//! Wine runs programs that Windows 7 would refuse to load, so imports are checked against a list.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::shell::{Execute, command};

const WINDOWS_7: &str = include_str!("windows7.txt");

pub fn check(program: &Path, target: &str) -> Result<()> {
    let processor = target.split('-').next().unwrap_or_default();
    let mut objdump = command(format!("{processor}-w64-mingw32-objdump"));
    judge(&objdump.env("LC_ALL", "C").arg("-p").arg(program).read()?)
}

fn judge(dump: &str) -> Result<()> {
    let (mut count, mut strangers) = (0, Vec::new());
    for table in dump.split("DLL Name: ").skip(1) {
        let mut lines = table.lines().take_while(|line| !line.trim().is_empty());
        let library = lines.next().unwrap_or_default().to_lowercase();
        let section = WINDOWS_7.split("\n[").find_map(|it| it.strip_prefix(&format!("{library}]")));
        for line in lines.skip(1) {
            let name = line.split_whitespace().last().unwrap_or_default();
            count += 1;
            if !section.unwrap_or_default().split_whitespace().any(|known| known == name) {
                strangers.push(format!("{name} from {library}"));
            }
        }
    }
    ensure!(count > 0, "objdump showed no imports");
    ensure!(
        strangers.is_empty(),
        "the program imports {}; if Windows 7 SP1 has them, add them to xtask/src/dist/windows7.txt",
        strangers.join(", ")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_call_a_later_library_and_an_unread_dump_all_fail() {
        let dump = |library: &str, name: &str| {
            judge(&format!("\tDLL Name: {library}\n\tvma:  Hint/Ord\n\t102d18\t   81  {name}\n\nx"))
        };
        dump("KERNEL32.dll", "CloseHandle").unwrap();
        for (library, name) in [
            ("kernel32.dll", "GetSystemTimePreciseAsFileTime"),
            ("kernel32.dll", "malloc"),
            ("bcryptprimitives.dll", "ProcessPrng"),
            ("api-ms-win-core-synch-l1-2-0.dll", "WaitOnAddress"),
            ("ucrtbase.dll", "malloc"),
        ] {
            assert!(dump(library, name).unwrap_err().to_string().contains(name));
        }
        judge("").unwrap_err();
    }
}
