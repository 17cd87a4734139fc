//! The names that a program in `modules.d` cannot take over: those that version 0.1.0 had built in.
//!
//! A site may have written a program for any other name. That program must keep its calls when the
//! name is built in later, so nothing is ever added here.

const FUNCTIONS: &str = "\
    agent.configure agent.restart agent.update cmd.powershell cmd.retcode cmd.run cmd.run_all \
    cmd.run_stderr cmd.run_stdout cmd.script cmd.shell config.get cp.get_dir cp.get_file \
    cp.get_url cp.push disk.usage environ.get event.send file.directory_exists file.file_exists \
    file.get_hash file.mkdir file.read file.remove file.stats file.write grains.get grains.item \
    grains.items grains.ls grains.setval log.tail network.interfaces network.ip_addrs pillar.get \
    pillar.item pillar.items pkg.install pkg.list_pkgs pkg.remove pkg.version reg.delete_value \
    reg.read_value reg.set_value saltutil.find_job saltutil.kill_job saltutil.refresh_grains \
    saltutil.refresh_pillar saltutil.running saltutil.sync_all saltutil.term_job schedule.list \
    service.available service.disable service.disabled service.enable service.enabled \
    service.force_reload service.get_all service.missing service.reload service.restart \
    service.start service.status service.stop state.apply state.highstate state.show_highstate \
    state.show_sls state.show_top state.single state.sls status.loadavg status.meminfo \
    status.uptime sys.doc sys.list_functions system.reboot test.arg test.echo test.false test.ping \
    test.sleep test.true test.version user.info";

const STATES: &str = "\
    archive.extracted cmd.run cmd.script cmd.wait cmd.wait_script cron.present file.absent \
    file.append file.copy file.directory file.exists file.managed file.missing file.prepend \
    file.recurse file.rename file.replace file.shortcut file.symlink group.present module.run \
    module.wait pkg.installed pkg.latest pkg.purged pkg.removed pkgrepo.managed reg.absent \
    reg.present service.dead service.disabled service.enabled service.running sysctl.present \
    test.configurable_test_state test.fail_with_changes test.fail_without_changes test.nop \
    test.show_notification test.succeed_with_changes test.succeed_without_changes user.present";

pub fn is_fixed_function(name: &str) -> bool {
    FUNCTIONS.split(' ').any(|fixed| fixed == name)
}

pub fn is_fixed_state(name: &str) -> bool {
    STATES.split(' ').any(|fixed| fixed == name)
}
