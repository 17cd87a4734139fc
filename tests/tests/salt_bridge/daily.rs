//! What an operator does every day, with two devices.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, wait_for},
    relay::Relay,
    salt::{Salt, SaltMaster, printed},
};

use crate::{start_job, wait_at};

struct Site {
    /// `till-1`, and the relay that it connects through.
    front: Minion,
    relay: Relay,
    /// `till-2`.
    back: Minion,
    bridge: Master,
    /// Prints all that is on Salt's bus.
    bus: Process,
    salt: SaltMaster,
}

#[test]
fn devices_behind_a_bridge_are_ordinary_minions() {
    let Some(installed) = Salt::find() else { return };
    let mut site = Site::accepted_with_salt_key(&installed);
    site.each_target_type_reaches_only_what_it_matches();
    site.named_arguments_compound_commands_and_return_codes();
    site.a_batch_run_reaches_every_device();
    site.a_long_job_keeps_salt_waiting();
    site.refreshing_really_refreshes();
    site.a_schedule_from_salts_pillar_returns_to_salts_history();
    site.events_reach_the_bus_under_the_devices_own_id();
    site.bad_publishes_are_dropped_and_logged();
    site.an_async_job_is_vouched_for_through_a_drop_and_can_be_looked_up();
    site.a_device_that_is_off_is_down_and_can_have_jobs_queued();
}

impl Site {
    fn accepted_with_salt_key(installed: &Salt) -> Self {
        let salt = installed.master(json!({
            "nodegroups": {"fronts": "G@role:front"},
            "reactor": [{"salt/minion/till-*/start": ["salt://greet.sls"]}],
        }));
        salt.write(
            "states/greet.sls",
            "sync:\n  local.saltutil.sync_all:\n    - tgt: {{ data['id'] }}\n",
        );
        salt.write("pillar/top.sls", "base:\n  '*': [shop]\n");
        salt.write("pillar/shop.sls", "lane: lane-{{ grains['role'] }}\n");
        let mut listen = salt.command("salt-run", &["state.event"]);
        let bus = Process::spawn(listen.env("PYTHONUNBUFFERED", "1"), &salt.root().join("bus"));

        let bridge = salt.bridge("");
        let relay = Relay::to(bridge.port);
        let front =
            Minion::started("till-1", &relay.address(), "grains: {role: front, ipv4: [10.1.0.1]}");
        let back =
            Minion::started("till-2", &bridge.address(), "grains: {role: back, ipv4: [10.2.0.1]}");
        let status = front.wait_for_status("salt: pending in Salt");
        assert!(status.stdout.contains("`salt-key -a ID`") && !status.stdout.contains("skosh-key"));
        bridge.wait_for_row("till-2", "cause", "pending in Salt");
        assert_eq!(
            salt.json("salt-key", &["--list=pre"]),
            json!({"minions_pre": ["till-1", "till-2"]})
        );
        // The keys that ask again show on the bus, and so that its reader has begun.
        wait_for("the bus to be read", || bus.output().contains("salt/auth"));

        salt.accept_through(&bridge, &["till-1", "till-2"]);
        assert_eq!(bridge.keys()["minions"], json!(["till-1", "till-2"]));
        wait_for("a status without trouble", || !front.verb(&["status"]).stdout.contains("salt:"));
        let site = Self { front, relay, back, bridge, bus, salt };
        assert_eq!(site.event("salt/minion/till-1/start", |_| true)["id"], "till-1");
        site.event("/ret/till-2", |reaction| reaction["fun"] == "saltutil.sync_all");
        site
    }

    /// Waits for an event whose tag ends in `tag`, and returns its data.
    #[track_caller]
    fn event(&self, tag: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("the event {tag}"), || {
            let output = self.bus.output();
            let events = output.lines().filter_map(|line| line.split_once('\t'));
            let mut data = events
                .filter(|(seen, _)| seen.ends_with(tag))
                .filter_map(|(_, data)| serde_json::from_str(data).ok());
            data.find(&wanted)
        })
    }

    fn each_target_type_reaches_only_what_it_matches(&self) {
        for (target, id) in [
            (&["till-[1]"][..], "till-1"),
            (&["-L", "till-2"], "till-2"),
            (&["-E", r"^t.*-1$"], "till-1"),
            (&["-G", "role:b*"], "till-2"),
            (&["-P", "role:fr.nt"], "till-1"),
            (&["-I", "lane:lane-back"], "till-2"),
            (&["-J", "lane:.*front"], "till-1"),
            (&["-S", "10.2.0.0/16"], "till-2"),
            (&["-N", "fronts"], "till-1"),
            (&["-C", "till-* and not ( G@role:front or I@lane:none )"], "till-2"),
        ] {
            let answers = self.salt.json("salt", &[target, &["test.echo", "here"]].concat());
            assert_eq!(answers, json!({id: "here"}), "{target:?}");
            // `salt` leaves when those it expects have answered, so it cannot show that no other did.
            let last = self.bridge.ask(&["jobs.last_run", "function=test.echo"]);
            let jid = last.as_object().unwrap().keys().next().unwrap();
            assert_eq!(
                self.bridge.ask(&["jobs.list_job", jid])["Minions"],
                json!([id]),
                "{target:?}"
            );
        }
    }

    fn named_arguments_compound_commands_and_return_codes(&self) {
        let failing = ["--out=json", "till-1", "cmd.run", "pwd; exit 3", "cwd=/"];
        let done = self.salt.run("salt", &failing);
        assert_eq!((done.status.code(), &printed(&done)["till-1"]), (Some(1), &json!("/")));

        // The second function must see what the first has done.
        let file = self.front.path("first").display().to_string();
        let (write, read) = (format!("sleep 1; echo one >{file}"), format!("cat {file}"));
        let compound = ["till-1", "cmd.retcode,cmd.run,test.ping", &write, ",", &read, ","];
        let expected = json!({"cmd.retcode": 0, "cmd.run": "one", "test.ping": true});
        assert_eq!(self.salt.json("salt", &compound), json!({"till-1": expected}));
    }

    fn a_batch_run_reaches_every_device(&self) {
        let answers =
            self.salt.json("salt", &["--batch=1", "--static", "till-*", "cmd.run", "echo ran"]);
        assert_eq!(answers, json!({"till-1": "ran", "till-2": "ran"}));
    }

    /// Unless `saltutil.find_job` is answered, `salt` gives up after 11 s.
    fn a_long_job_keeps_salt_waiting(&self) {
        wait_for("`salt` to sit out a job of 20 s", || {
            self.salt.json("salt", &["--timeout=1", "till-2", "test.sleep", "20"])
                == json!({"till-2": true})
        });
    }

    fn refreshing_really_refreshes(&self) {
        self.back.configure("grains: {role: cellar}");
        assert_eq!(
            self.salt.json("salt", &["till-2", "saltutil.refresh_grains"]),
            json!({"till-2": true})
        );
        let by_both = ["-C", "G@role:cellar and I@lane:lane-cellar", "test.ping"];
        assert_eq!(self.salt.json("salt", &by_both), json!({"till-2": true}));

        let refreshed_then_pinged = || {
            self.salt.python(
                "result = [client.cmd('till-2', f)['till-2'] for f in ['saltutil.refresh_pillar', 'test.ping']]",
            )
        };
        self.salt.write("pillar/shop.sls", "minion_blackout: True\n");
        assert!(refreshed_then_pinged()[1].as_str().unwrap().contains("blackout"));
        self.salt.write("pillar/shop.sls", "lane: any\n");
        assert_eq!(refreshed_then_pinged(), json!([true, true]));
    }

    fn a_schedule_from_salts_pillar_returns_to_salts_history(&self) {
        let entry = "{function: cmd.run, args: [echo counted], days: 1, metadata: {shift: late}}";
        self.salt.write("pillar/shop.sls", &format!("schedule:\n  count: {entry}\n"));
        // The agent did not ask, so it hears of the change from the bridge.
        assert!(self.back.verb(&["call", "saltutil.refresh_pillar"]).status.success());
        let event = self.event("/ret/till-2", |event| event["schedule"] == "count");
        assert_eq!((&event["fun"], &event["success"]), (&json!("cmd.run"), &json!(true)));
        let jid = event["jid"].as_str().unwrap();
        let job = wait_for("the job in Salt's history", || {
            let job = self.salt.json("salt-run", &["jobs.list_job", jid]);
            (job["Result"]["till-2"]["return"] == "counted").then_some(job)
        });
        assert_eq!(
            json!([job["Function"], job["Arguments"], job["Target"], job["Metadata"]]),
            json!(["cmd.run", ["echo counted"], "till-2", {"shift": "late"}])
        );
        assert_eq!(self.bridge.outcome(jid, "till-2"), "counted");
        self.salt.write("pillar/shop.sls", "lane: any\n");
    }

    fn events_reach_the_bus_under_the_devices_own_id(&self) {
        let sent =
            self.front.verb(&["call", "event.send", "shop/door", "{open: true, id: till-2}"]);
        assert!(sent.status.success(), "{sent:?}");
        let event = self.event("shop/door", |_| true);
        assert_eq!((&event["id"], &event["data"]["open"]), (&json!("till-1"), &json!(true)));

        let forged = self.front.verb(&["call", "event.send", "salt/minion/till-2/start"]);
        assert!(!forged.status.success() && forged.stderr.contains("another minion"), "{forged:?}");
    }

    fn bad_publishes_are_dropped_and_logged(&self) {
        let file = self.front.path("replayed").display().to_string();
        let answer = self.salt.python(&format!(
            "for _ in 1, 2: client.run_job('till-1', 'cmd.run', ['echo x >>{file}'], jid='20200101000000000001')\n\
             client.run_job('till-1', ['test.ping', 'test.true'], [[]])\n\
             result = client.cmd('till-1', 'test.ping')"
        ));
        assert_eq!(answer, json!({"till-1": true}));
        self.bridge.wait_for_log("is a replay");
        self.bridge.wait_for_log("is malformed");
        self.bridge.outcome("20200101000000000001", "till-1");
        assert_eq!(fs::read_to_string(file).unwrap(), "x\n");
    }

    fn an_async_job_is_vouched_for_through_a_drop_and_can_be_looked_up(&self) {
        let gate = self.front.path("gate");
        let jid = start_job(&self.salt, &["till-1", "cmd.run", &wait_at(&gate)]);
        self.front.wait_for_log(&format!("job {jid} (cmd.run) begins"));
        self.relay.swallow(true);
        let found = self.salt.json("salt", &["till-1", "saltutil.find_job", &jid]);
        assert_eq!(
            (&found["till-1"]["jid"], &found["till-1"]["fun"]),
            (&json!(jid), &json!("cmd.run"))
        );
        self.relay.swallow(false);
        fs::write(gate, "").unwrap();
        // What was swallowed has spoilt the connection, which this brings to light.
        self.bridge.start_job(&["till-1", "test.ping"]);
        self.event(&format!("{jid}/ret/till-1"), |_| true);
        wait_for("the result in Salt's job cache", || {
            self.salt.json("salt-run", &["jobs.lookup_jid", &jid]) == json!({"till-1": "through"})
        });
    }

    fn a_device_that_is_off_is_down_and_can_have_jobs_queued(&mut self) {
        self.back.stop();
        let down = self.event("skosh/minion/till-2/down", |_| true);
        assert_eq!(down["data"]["cause"], "stopped cleanly");
        wait_for("manage.status", || {
            let status = ["manage.status", "tgt=till-*", "timeout=3", "gather_job_timeout=3"];
            self.salt.json("salt-run", &status) == json!({"up": ["till-1"], "down": ["till-2"]})
        });

        let jid =
            start_job(&self.salt, &["--metadata={queue: 2h}", "till-2", "cmd.run", "echo late"]);
        let refused = self.salt.json("salt", &["--metadata={queue: soon}", "till-1", "test.ping"]);
        assert!(refused["till-1"].as_str().unwrap().contains("`queue: 'soon'`"), "{refused}");
        self.back.start();
        let late = self.event(&format!("{jid}/ret/till-2"), |_| true);
        assert_eq!((&late["return"], &late["metadata"]), (&json!("late"), &json!({"queue": "2h"})));
    }
}
