//! Real commands on Unix. None of these rests on how long anything takes: a command that must not
//! end by itself sleeps for longer than a test is waited for.

use std::{cell::Cell, env, fs, process::Command};

use skosh_data::map;
use smol::{
    block_on,
    future::{FutureExt, poll_once, yield_now, zip},
};

use super::*;
use crate::{
    job::workers::Workers,
    modules::tests::Minion,
    testing::{eventually, until},
};

impl Minion {
    /// Runs `script` in the test's folder with `cmd.run`.
    fn start_script(&self, script: &str, more: &[&str]) -> impl Future<Output = Return> + use<> {
        fs::write(self.path("script"), script).unwrap();
        let cwd = format!("cwd={}", self.dir.path().display());
        self.start("1", &[&["cmd.run", ". ./script", "shell=/bin/sh", &cwd], more].concat())
    }

    /// Runs `script` until it makes the file `ready`, and then calls `fun` on its job.
    fn interrupt(&self, script: &str, fun: &str) -> Return {
        let interruption = async {
            until(|| self.path("ready").exists()).await;
            self.start("2", &[fun, "1"]).await
        };
        block_on(zip(self.start_script(script, &[]), interruption)).0
    }
}

/// The state letter that `ps` gives a process, if it has one.
fn state(pid: &str) -> Option<char> {
    if cfg!(target_os = "linux") {
        return fs::read_to_string(format!("/proc/{pid}/stat"))
            .ok()?
            .rsplit_once(") ")?
            .1
            .chars()
            .next();
    }
    let output = Command::new("ps").args(["-o", "state=", "-p", pid]).output().unwrap();
    output.stdout.first().map(|&letter| letter.into())
}

/// An orphan stays a zombie where nothing reaps those, as in some containers.
fn has_ended(pid: &str) -> bool {
    matches!(state(pid), None | Some('Z'))
}

#[test]
fn each_function_returns_its_part_and_the_commands_retcode() {
    let minion = Minion::new("");
    let call = |fun| minion.call(&[fun, "echo out; echo err >&2; exit 3"]);
    let parts = [
        ("cmd.run", "out\nerr".into()),
        ("cmd.shell", "out\nerr".into()),
        ("cmd.run_stdout", "out".into()),
        ("cmd.run_stderr", "err".into()),
        ("cmd.retcode", 3.into()),
    ];
    for (fun, value) in parts {
        assert_eq!(call(fun), Return { value, retcode: 3 }, "{fun}");
    }
    let all = minion.call(&["cmd.run_all", "echo $$; echo err >&2; kill -9 $$"]);
    let pid = all.value.get("pid").and_then(Value::as_int).unwrap();
    let value =
        map! { "pid" => pid, "retcode" => -9, "stdout" => pid.to_string(), "stderr" => "err" };
    assert_eq!(all, Return { value, retcode: -9 });
    assert_eq!(state(&pid.to_string()), None, "a zombie was left");
}

#[test]
fn success_can_be_redefined() {
    let minion = Minion::new("");
    let call = |option| minion.call(&["cmd.retcode", "echo fine; echo odd >&2; exit 3", option]);
    for option in [
        "success_retcodes=[2, 3]",
        "success_retcodes=3",
        "success_stdout=no, in",
        "success_stderr=odd",
    ] {
        assert_eq!(call(option), Return { value: 0.into(), retcode: 0 }, "{option}");
    }
    assert_eq!(call("success_retcodes=2").retcode, 3);
    assert_eq!(call("ignore_retcode=True"), Return { value: 3.into(), retcode: 0 });
    assert_eq!(minion.error(&["cmd.run", "echo why; exit 3", "raise_err=True"]), "ERROR: why");
}

#[test]
fn output_can_be_kept_whole_split_or_hidden() {
    let minion = Minion::new("");
    let text = |option| minion.text(&["cmd.run", "echo ' a '; echo b >&2", option]);
    assert_eq!(text("rstrip=False"), " a \nb\n");
    assert_eq!(text("redirect_stderr=False"), " a");
    assert_eq!(text("hide_output=True"), "");
    assert_eq!(text("output_loglevel=quiet"), " a \nb");
}

#[test]
fn without_a_shell_nothing_is_expanded() {
    let minion = Minion::new("");
    assert_eq!(
        minion.text(&["cmd.run", "echo $HOME 'a  b';", "python_shell=False"]),
        "$HOME a  b;"
    );
    assert_eq!(minion.text(&["cmd.run", "[echo, '*', 7]", "python_shell=False"]), "* 7");
    let error = minion.error(&["cmd.run", "no-such-program secret", "python_shell=False"]);
    assert!(
        error.starts_with("ERROR: Unable to run command 'no-such-program', reason: "),
        "{error}"
    );
}

#[test]
fn the_environment_is_the_agents_in_the_c_locale_with_additions() {
    let minion = Minion::new("");
    let script = "echo $LC_MESSAGES $LANGUAGE $A $B ${CARGO_PKG_NAME}";
    assert_eq!(
        minion.text(&["cmd.run", script, "env={A: 1, LANGUAGE: de}"]),
        "C de 1 skosh-minion"
    );
    assert_eq!(
        minion.text(&["cmd.run", script, "env=[{A: x}, {B: y}]", "clean_env=True"]),
        "C C x y"
    );
    let bare = [
        "cmd.run",
        "/usr/bin/env",
        "python_shell=False",
        "clean_env=True",
        "reset_system_locale=False",
    ];
    assert_eq!(minion.text(&bare), "");
    assert_eq!(minion.text(&["cmd.run", "echo ${A-unset}x", "env=[A]"]), "x");
    let path = ["cmd.run", "echo $PATH", "prepend_path=/first", "env={PATH: /bin}"];
    assert_eq!(minion.text(&path), "/first:/bin");
}

#[test]
fn folder_shell_and_umask_can_be_chosen() {
    let minion = Minion::new("");
    let home = env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or("/".into());
    assert_eq!(minion.text(&["cmd.run", "pwd -P"]), home.to_str().unwrap());
    assert_eq!(minion.text(&["cmd.run", "pwd", "/usr"]), "/usr");
    assert_eq!(minion.text(&["cmd.run", "echo $0", "shell=/bin/sh"]), "/bin/sh");
    assert_eq!(minion.text(&["cmd.run", "umask", "umask=027"]), "0027");
}

#[test]
fn a_bad_option_is_named_and_nothing_runs() {
    let minion = Minion::new("");
    let script = format!("touch {}", minion.path("ran").display());
    let cases = [
        ("cwd=usr", "ERROR: Specified cwd 'usr' either not absolute or does not exist"),
        ("shell=/no/sh", "ERROR: The shell /no/sh is not available"),
        ("runas=no-such-user", "ERROR: User 'no-such-user' is not available"),
        ("group=no-such-group", "ERROR: Group 'no-such-group' is not available"),
        ("umask=9", "ERROR: Invalid umask: '9'"),
        ("timeout=soon", "'timeout' must be a number"),
        ("env=A", "'env' must be a map"),
        ("env={'A=B': c}", "'env' cannot set a variable named 'A=B'"),
        ("bg=maybe", "'bg' must be True or False"),
        ("success_retcodes=x", "success_retcodes must be a list of integers"),
        ("output_loglevel=loud", "'output_loglevel'"),
        ("timout=3", "The following keyword arguments are not valid: timout=3"),
    ];
    for (option, message) in cases {
        let error = minion.error(&["cmd.run", &script, option]);
        assert!(error.contains(message), "{error}");
    }
    assert!(!minion.path("ran").exists());
}

#[test]
fn runas_takes_the_users_ids_groups_and_home_or_says_that_it_needs_root() {
    let minion = Minion::new("");
    let call = ["cmd.run", "id; echo $USER $HOME", "runas=nobody", "shell=/bin/sh"];
    if skosh_os::user_name().as_deref() == Some("root") {
        assert_eq!(minion.text(&call), minion.text(&["cmd.run", "id nobody; echo nobody ~nobody"]));
        assert_eq!(minion.text(&["cmd.run", "id -gn", "runas=nobody", "group=daemon"]), "daemon");
        let at_login = minion.text(&["cmd.run", "su -s /bin/sh - nobody -c 'echo $PATH' 2>&-"]);
        let path = minion.text(&["cmd.run", "echo $PATH", "runas=nobody", "shell=/bin/sh"]);
        assert_eq!(path, at_login);
    } else {
        assert_eq!(
            minion.error(&call),
            "ERROR: Cannot run as 'nobody': the minion does not run as root"
        );
    }
}

#[test]
fn input_reaches_the_command_and_is_otherwise_empty() {
    let minion = Minion::new("");
    assert_eq!(minion.text(&["cmd.run", "cat"]), "");
    assert_eq!(minion.text(&["cmd.run", "cat", r"stdin=a\nb"]), "a\nb");
    assert_eq!(minion.text(&["cmd.run", "cat", r"stdin=a\nb", "stdin_raw_newlines=True"]), r"a\nb");
}

#[test]
fn large_input_does_not_deadlock_whether_or_not_it_is_read() {
    let minion = Minion::new("");
    let input = "x".repeat(900_000);
    let stdin = format!("stdin={input}");
    assert!(minion.text(&["cmd.run", "cat", &stdin]) == input);
    assert_eq!(minion.text(&["cmd.run", "echo deaf", &stdin]), "deaf");
}

#[test]
fn no_bytes_fail_a_job() {
    let result = block_on(Minion::new("").start_script(r"printf 'a\377\000\303\251\303'", &[]));
    assert_eq!(result, Return { value: "a\u{fffd}\0é\u{fffd}".into(), retcode: 0 });
}

#[test]
fn output_past_the_limit_keeps_its_head_and_tail() {
    let minion = Minion::new("max_output: 4096");
    let text = minion.text(&["cmd.run", "echo first; head -c 20000000 /dev/zero; echo last"]);
    assert!(text.starts_with("first\n") && text.ends_with("\0last") && text.len() < 4200);
    assert!(text.contains(&format!("\n[... {} bytes cut", 20_000_011 - 4096)));
}

#[test]
fn a_flood_leaves_room_for_other_tasks_and_can_be_killed() {
    let minion = Minion::new("max_output: 4096");
    let turns = Cell::new(0);
    let other_task = async {
        until(|| minion.path("ready").exists()).await;
        while turns.replace(turns.get() + 1) < 1000 {
            yield_now().await;
        }
        minion.start("2", &["saltutil.kill_job", "1"]).await
    };
    let flood = minion.start_script("yes | head -c 100000; touch ready; exec yes", &[]);
    let (result, _) = block_on(zip(flood, other_task));
    assert_eq!(result.retcode, -9);
    assert!(result.value.as_str().unwrap().contains("bytes cut"));
}

#[test]
fn a_child_that_holds_the_pipe_does_not_hang_the_job_and_can_still_write() {
    let minion = Minion::new("");
    let script = "(while [ ! -e go ] && [ -e script ]; do sleep 0.05; done
        head -c 200000 /dev/zero && touch survived) &
        echo started";
    assert_eq!(block_on(minion.start_script(script, &[])).value, "started".into());
    fs::write(minion.path("go"), "").unwrap();
    eventually(|| minion.path("survived").exists());
}

#[test]
fn a_pipe_past_the_most_that_are_drained_is_refused_and_the_others_are_kept() {
    static DRAINS: Workers = Workers::new("drains", 1);
    let line = Line::Text("read go; echo late".into());
    let launch = Launch {
        line,
        through_shell: true,
        has_input: true,
        output: Output::Together,
        ..Launch::default()
    };
    let [(mut drained, first), (mut closed, second)] = [(); 2].map(|()| launch.spawn().unwrap());
    crate::system::process::stream::drain(&DRAINS, first.stdout.unwrap()).unwrap();
    let refusal =
        crate::system::process::stream::drain(&DRAINS, second.stdout.unwrap()).unwrap_err();
    assert_eq!(refusal.to_string(), "1 drains have not ended yet");
    drop((first.stdin, second.stdin));
    assert!(drained.wait().unwrap().success());
    closed.wait().unwrap();
}

#[test]
fn a_background_command_returns_at_once_lives_on_and_leaves_no_zombie() {
    let minion = Minion::new("");
    let script =
        format!("cd {}; while [ -e minion ]; do sleep 0.05; done", minion.dir.path().display());
    let result = minion.ok(&["cmd.run_all", &script, "bg=True", "timeout=0.001"]);
    let pid = result.get("pid").and_then(Value::as_int).unwrap();
    assert_eq!(
        result,
        map! { "pid" => pid, "retcode" => Value::Nil, "stdout" => "", "stderr" => "" }
    );
    assert!(!has_ended(&pid.to_string()));
    fs::remove_file(minion.path("minion")).unwrap();
    eventually(|| state(&pid.to_string()).is_none());
}

/// Prints the pids of a child, an orphan, and on Linux a child in a session of its own that has
/// cleared its environment, and a daemon.
const FAMILY: &str = r#"
    sleep 300 & echo $!
    (sleep 300 & echo $!)
    if [ -d /proc/self ]; then
        env -i setsid sh -c 'echo $$; touch a; exec sleep 300' &
        (setsid sh -c 'echo $$; touch b; exec sleep 300 >&- 2>&-' &)
        while [ ! -e a ] || [ ! -e b ]; do sleep 0.01; done
    fi
    touch ready
    wait"#;

#[test]
fn a_signal_ends_the_whole_tree_and_the_output_so_far_comes_back() {
    for (fun, retcode) in [("saltutil.term_job", -15), ("saltutil.kill_job", -9)] {
        let result = Minion::new("").interrupt(FAMILY, fun);
        assert_eq!(result.retcode, retcode);
        let pids: Vec<_> = result.value.as_str().unwrap().lines().collect();
        assert_eq!(pids.len(), if cfg!(target_os = "linux") { 4 } else { 2 }, "{pids:?}");
        eventually(|| pids.iter().all(|pid| has_ended(pid)));
    }
}

#[test]
fn a_timeout_ends_the_whole_tree_and_the_output_so_far_comes_back() {
    // A slow machine may need longer to start all of these processes.
    for seconds in [1, 8, 64] {
        let minion = Minion::new("");
        let result = block_on(minion.start_script(FAMILY, &[&format!("timeout={seconds}")]));
        assert_eq!(result.retcode, 1);
        if minion.path("ready").exists() {
            let (pids, notice) = result.value.as_str().unwrap().rsplit_once('\n').unwrap();
            assert_eq!(notice, format!(". ./script : Timed out after {seconds} seconds"));
            return eventually(|| pids.lines().all(has_ended));
        }
    }
    panic!("the family never started");
}

#[test]
fn a_command_that_catches_the_request_to_end_goes_on_until_it_is_killed() {
    let minion = Minion::new("");
    let script = "trap 'touch asked' TERM; touch ready; while [ -e script ]; do sleep 0.05; done";
    let operator = async {
        until(|| minion.path("ready").exists()).await;
        minion.start("2", &["saltutil.term_job", "1"]).await;
        until(|| minion.path("asked").exists()).await;
        minion.start("3", &["saltutil.kill_job", "1"]).await;
        std::future::pending().await
    };
    assert_eq!(block_on(minion.start_script(script, &[]).or(operator)).retcode, -9);
}

#[test]
fn a_signal_that_comes_while_the_command_is_starting_reaches_it() {
    let minion = Minion::new("");
    let mut job = minion.start("1", &["cmd.run", "sleep 300"]);
    assert_eq!(block_on(poll_once(&mut job)), None);
    minion.ok(&["saltutil.term_job", "1"]);
    assert_eq!(block_on(job), Return { value: "".into(), retcode: -15 });
}

#[test]
fn killing_one_job_spares_what_another_left_behind() {
    let minion = Minion::new("");
    let pid = minion.text(&["cmd.run", "sleep 300 >&- 2>&- & echo $!"]);
    minion.interrupt("touch ready; sleep 300", "saltutil.kill_job");
    assert!(matches!(state(&pid), Some('S' | 'R' | 'D')));
    minion.ok(&["cmd.run", &format!("kill {pid}")]);
}

/// Runs itself again in a process that was started as badly as an agent can be.
#[cfg(target_os = "linux")]
#[test]
fn a_command_inherits_no_files_signals_or_session_and_needs_no_path() {
    const INNER: &str = "SKOSH_TEST_BAD_START";
    if env::var_os(INNER).is_none() {
        let name = std::thread::current().name().unwrap().to_owned();
        let start = "exec 7</dev/null; trap '' HUP INT CHLD; PATH= exec \"$0\" --exact \"$1\"";
        let mut inner = Command::new("/bin/sh");
        inner.args(["-c", start]).arg(env::current_exe().unwrap()).arg(name);
        inner.envs([(INNER, "1"), ("SHELL", "/usr/sbin/nologin"), ("NOTIFY_SOCKET", "x")]);
        let report = String::from_utf8(inner.output().unwrap().stdout).unwrap();
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    skosh_os::block_signals_for_a_test();
    let _socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let minion = Minion::new("");
    assert_eq!(minion.text(&["cmd.run", "ls /proc/$$/fd; echo $NOTIFY_SOCKET"]), "0\n1\n2");
    assert_eq!(minion.call(&["cmd.run", "exit 3"]).retcode, 3);

    let status = minion.text(&["cmd.run", "cat /proc/self/status", "python_shell=False"]);
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
    assert_eq!(field("NSsid:"), field("NSpid:"));
    // The C library keeps signals 32 to 34 to itself.
    for name in ["SigBlk:", "SigIgn:"] {
        assert_eq!(u128::from_str_radix(field(name), 16).unwrap() & !(0b111 << 31), 0, "{name}");
    }
}
