//! `cargo xtask demo`: a small fleet on loopback, shown through the commands that an operator types.

use std::{
    fs,
    io::stdin,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

use crate::shell::{Execute, cargo};

const MINIONS: [(&str, &str); 3] = [("till-1", "till"), ("till-2", "till"), ("gateway", "gateway")];
/// How long any one step may take before the demo gives up.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn run(words: &[String]) -> Result<()> {
    let keep = match words {
        [] => false,
        [flag] if flag == "--keep" => true,
        _ => bail!(
            "Usage: cargo xtask demo [--keep]\n\n--keep leaves the fleet up to play with, until Enter is pressed."
        ),
    };
    cargo("build --locked --workspace --bins").run()?;
    let scratch = tempfile::Builder::new().prefix("skosh-demo-").tempdir()?;
    let mut fleet =
        Fleet { programs: programs()?, scratch: scratch.path().into(), daemons: Vec::new() };

    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    println!(
        "\nStarting a master on 127.0.0.1:{port} and three minions, in {}",
        scratch.path().display()
    );
    fleet.start("master", "master", &format!("interface: 127.0.0.1\nret_port: {port}\n"))?;
    fleet.wait_for(&["skosh-key", "-L"], "Keys", 4)?;
    for (id, role) in MINIONS {
        fleet.start(
            "minion",
            id,
            &format!("id: {id}\nmaster: 127.0.0.1:{port}\ngrains:\n  role: {role}\n"),
        )?;
    }
    fleet.wait_for(&["skosh-run", "manage.why", "--out=json"], "key pending", MINIONS.len())?;
    fleet.show("master", &["skosh-key", "-A", "-y"], true)?;
    fleet.wait_for(&["skosh", "-G", "role:*", "test.ping"], "True", MINIONS.len())?;
    fleet.show("master", &["skosh", "*", "cmd.run", "uname -a"], true)?;
    fleet.show(
        "master",
        &["skosh", "-G", "role:till", "grains.item", "os", "cpuarch", "--out=txt"],
        true,
    )?;

    println!("\nKilling till-2, as a power cut would.");
    fleet.daemons.retain(|daemon| daemon.name != "till-2");
    fleet.wait_for(&["skosh-run", "manage.down"], "till-2", 1)?;
    fleet.show("master", &["skosh", "-t", "1", "till-2", "test.ping"], false)?;
    fleet.show("till-2", &["skosh-minion", "status"], false)?;
    let jid = fleet.show(
        "master",
        &["skosh", "--async", "--queue", "2h", "till-2", "cmd.run", "echo better late"],
        true,
    )?;
    let lookup = [
        "skosh-run",
        "jobs.lookup_jid",
        jid.split_whitespace().last().context("no job id was printed")?,
    ];

    println!("\nStarting it again.");
    fleet.spawn("minion", "till-2")?;
    fleet.wait_for(&lookup, "better late", 1)?;
    fleet.show("master", &lookup, true)?;
    fleet.show("master", &["skosh-run", "manage.why"], true)?;
    fleet.show("till-2", &["skosh-minion", "log", "-n", "5"], true)?;

    if keep {
        println!("\nThe fleet is up. In another terminal:\n");
        println!(
            "  export PATH='{}':$PATH SKOSH_CONFIG_DIR='{}'",
            fleet.programs.display(),
            fleet.scratch.join("master").display()
        );
        println!("  skosh '*' sys.list_functions\n\nPress Enter to stop it.");
        // With no input to wait for, as in a script, it stays up until it is interrupted.
        while stdin().read_line(&mut String::new())? == 0 {
            thread::park();
        }
    }
    println!("\nStopping the fleet and removing its folder.");
    Ok(())
}

fn programs() -> Result<PathBuf> {
    let metadata: serde_json::Value =
        serde_json::from_str(&cargo("metadata --no-deps --format-version 1").read()?)?;
    Ok(Path::new(metadata["target_directory"].as_str().context("cargo names no target folder")?)
        .join("debug"))
}

struct Fleet {
    programs: PathBuf,
    /// Holds a folder for each daemon, by its name.
    scratch: PathBuf,
    daemons: Vec<Daemon>,
}

struct Daemon {
    name: String,
    process: Child,
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // An error means that the process has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Fleet {
    fn command(&self, name: &str, words: &[&str]) -> Command {
        let mut command = Command::new(self.programs.join(words[0]));
        command
            .args(&words[1..])
            .env("SKOSH_CONFIG_DIR", self.scratch.join(name))
            .stdin(Stdio::null());
        command
    }

    fn start(&mut self, role: &str, name: &str, settings: &str) -> Result<()> {
        let dir = self.scratch.join(name);
        fs::create_dir(&dir)?;
        fs::write(dir.join(role), format!("root_dir: .\n{settings}"))?;
        self.spawn(role, name)
    }

    fn spawn(&mut self, role: &str, name: &str) -> Result<()> {
        let output = fs::File::create(self.scratch.join(name).join("output"))?;
        let process = self.command(name, &[&format!("skosh-{role}")]).stderr(output).spawn()?;
        self.daemons.push(Daemon { name: name.into(), process });
        Ok(())
    }

    /// Runs a command on the master until it prints `text` at least `times` times.
    fn wait_for(&mut self, words: &[&str], text: &str, times: usize) -> Result<()> {
        let start = Instant::now();
        while String::from_utf8_lossy(&self.command("master", words).output()?.stdout)
            .matches(text)
            .count()
            < times
        {
            for Daemon { name, process } in &mut self.daemons {
                ensure!(
                    process.try_wait()?.is_none(),
                    "{name} ended: {}",
                    fs::read_to_string(self.scratch.join(&*name).join("output"))?
                );
            }
            ensure!(start.elapsed() < PATIENCE, "`{}` never printed `{text}`", words.join(" "));
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Prints a command as it would be typed on that machine, then its output, which it returns.
    fn show(&self, name: &str, words: &[&str], succeeds: bool) -> Result<String> {
        let typed = |word: &&str| {
            if word.contains([' ', '*']) { format!("'{word}'") } else { word.to_string() }
        };
        println!("\n{name}$ {}", words.iter().map(typed).collect::<Vec<_>>().join(" "));
        let output = self.command(name, words).output()?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        print!("{text}{}", String::from_utf8_lossy(&output.stderr));
        ensure!(output.status.success() == succeeds, "that ended with {}", output.status);
        Ok(text)
    }
}
