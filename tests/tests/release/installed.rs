#[test]
fn what_cargo_installs_from_git_runs_the_main_job() {
    let programs = crate::given("SKOSH_TEST_PROGRAMS");
    crate::run_the_main_job("", &programs, &programs.join("skosh-minion"));
}
