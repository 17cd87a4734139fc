//! The logger is global to its process, so this test has one to itself.

use skosh_host::logger::{self, Settings};

#[test]
fn macros_and_panics_reach_the_file_at_the_level_set() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("log");
    let mut settings =
        Settings { file: file.clone(), size: 16 << 10, level: log::LevelFilter::Info };
    logger::start(&settings);
    log::debug!("hidden");
    log::info!("shown");
    settings.level = log::LevelFilter::Off;
    logger::start(&settings);
    log::error!("hidden");
    std::thread::spawn(|| panic!("out of range")).join().unwrap_err();

    logger::flush();
    let mut out = Vec::new();
    logger::print(&file, None, false, &mut out).unwrap();
    let lines = logger::tail(&file, 10).unwrap();
    assert_eq!(String::from_utf8(out).unwrap(), lines.join("\n") + "\n");
    let [shown, panic] = &lines[..] else { panic!("{lines:?}") };
    assert!(shown.ends_with(" INFO shown"), "{shown}");
    assert!(panic.contains(" PANIC panicked at ") && panic.ends_with(": out of range"), "{panic}");
    assert_eq!(logger::trouble(), None);
}
