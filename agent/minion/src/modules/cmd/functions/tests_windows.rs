//! Real commands on Windows. Scripts are kept to what Wine's cmd.exe can do too.

use std::{fs, os::windows::fs::OpenOptionsExt};

use smol::{block_on, future::zip};

use super::*;
use crate::{
    modules::tests::Minion,
    testing::{eventually, until},
};

/// Says that it runs, and then waits until it is told to go on or the test's folder is gone.
const WAITER: &str = "echo waiting& echo.>ready
    :wait
    ping -n 2 127.0.0.1 >nul
    if exist minion if not exist go goto wait
    echo late&& echo.>survived";

impl Minion {
    fn write_script(&self, name: &str, script: &str) {
        fs::write(self.path(name), format!("@echo off\n{script}\n").replace('\n', "\r\n")).unwrap();
    }

    fn cwd(&self) -> String {
        format!("cwd={}", self.dir.path().display())
    }
}

#[test]
fn a_command_returns_its_streams_and_its_retcode() {
    let result = Minion::new("").call(&["cmd.run_all", "echo out& echo err>&2& exit 3"]);
    assert_eq!(result.retcode, 3);
    assert_eq!(result.value.get("stdout"), Some(&"out".into()));
    assert_eq!(result.value.get("stderr"), Some(&"err".into()));
}

#[test]
fn a_quoted_script_in_a_folder_with_a_space_gets_its_quoted_arguments_intact() {
    let minion = Minion::new("");
    fs::create_dir(minion.path("a b")).unwrap();
    minion.write_script(r"a b\show it.cmd", "echo [%1] [%2]");
    let script = minion.path(r"a b\show it.cmd").display().to_string();
    let line = format!(r#"cmd=call "{script}" "c & d" e"#);
    assert_eq!(minion.text(&["cmd.run", &line]), r#"["c & d"] [e]"#);
    assert_eq!(minion.text(&["cmd.run", &line.replace("call ", "")]), r#"["c & d"] [e]"#);
    assert_eq!(minion.text(&["cmd.run", &format!("['{script}', c d]")]), r#"["c d"] []"#);
}

#[test]
fn without_a_shell_the_line_reaches_the_program_as_it_was_typed() {
    let minion = Minion::new("");
    assert_eq!(
        minion.text(&["cmd.run", r#"cmd /c echo "a  b""#, "python_shell=False"]),
        r#""a  b""#
    );
}

#[test]
fn output_in_the_consoles_code_page_is_decoded() {
    assert_eq!(Minion::new("").text(&["cmd.run", "echo Datenträger"]), "Datenträger");
}

#[test]
fn folder_variables_and_input_reach_the_command_whatever_its_path() {
    let minion = Minion::new("");
    assert_eq!(minion.text(&["cmd.run", "cd", &minion.cwd()]), minion.dir.path().to_str().unwrap());
    assert_eq!(minion.text(&["cmd.run", "echo %A%", "env={A: b, PATH: ''}"]), "b");
    minion.write_script("read.cmd", "set /p line=\necho [%line%]");
    assert_eq!(minion.text(&["cmd.run", "read.cmd", &minion.cwd(), r"stdin=a\n"]), "[a]");
}

#[test]
fn large_input_does_not_deadlock_whether_or_not_it_is_read() {
    let minion = Minion::new("");
    let stdin = format!("stdin={}end", format!("{}\\n", "x".repeat(99)).repeat(3000));
    assert_eq!(minion.text(&["cmd.run", "echo deaf", &stdin]), "deaf");
    assert_eq!(minion.text(&["cmd.run", r#"find "end""#, &stdin]), "end");
}

#[test]
fn a_32_bit_agent_starts_the_machines_own_shell() {
    let architecture = Minion::new("").text(&["cmd.run", "echo %PROCESSOR_ARCHITECTURE%"]);
    assert_eq!(architecture == "x86", std::env::var_os("ProgramW6432").is_none());
}

#[test]
fn what_windows_lacks_is_refused_by_name() {
    let minion = Minion::new("");
    assert!(minion.error(&["cmd.run", "echo a", "runas=ann"]).contains("'runas' is not supported"));
    assert_eq!(
        minion.error(&["cmd.run", "echo a", "shell=bash"]),
        "ERROR: unsupported shell type: bash"
    );
    assert!(minion.error(&["cmd.powershell", "1", "shell=cmd"]).contains("'shell' must be"));
}

#[test]
fn a_child_that_holds_the_pipe_does_not_hang_the_job_and_can_still_write() {
    let minion = Minion::new("");
    minion.write_script("wait.cmd", WAITER);
    assert!(
        minion
            .text(&["cmd.run", "start /b cmd /c wait.cmd& echo started", &minion.cwd()])
            .contains("started")
    );
    fs::write(minion.path("go"), "").unwrap();
    eventually(|| minion.path("survived").exists());
}

#[test]
fn a_kill_ends_the_whole_tree_orphans_too_and_the_output_so_far_comes_back() {
    let minion = Minion::new("");
    minion.write_script("wait.cmd", WAITER);
    // The orphan has a file open for as long as it lives.
    let is_held =
        || fs::File::options().read(true).share_mode(0).open(minion.path("held")).is_err();
    minion.write_script("orphan.cmd", "start /b cmd /c \"wait.cmd 2>held\"");
    minion.write_script("main.cmd", "cmd /c orphan.cmd\necho.>orphaned\ncmd /c wait.cmd");
    let operator = async {
        until(|| ["ready", "held", "orphaned"].iter().all(|name| minion.path(name).exists())).await;
        assert!(is_held());
        minion.start("2", &["saltutil.kill_job", "1"]).await
    };
    let (result, _) =
        block_on(zip(minion.start("1", &["cmd.run", "main.cmd", &minion.cwd()]), operator));
    assert!(
        result.retcode == 9 && arguments::text(&result.value).contains("waiting"),
        "{result:?}"
    );
    eventually(|| !is_held());
}

#[test]
fn a_timeout_ends_the_command() {
    let minion = Minion::new("");
    minion.write_script("wait.cmd", WAITER);
    let error = minion.error(&["cmd.run", "wait.cmd", &minion.cwd(), "timeout=2"]);
    assert!(error.contains("Timed out"), "{error}");
}
