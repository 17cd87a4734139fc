//! The states that the minion has, and what it does with each of Salt's arguments. It stands here
//! because the master foretells by it, and does not link the minion. The minion's tests tie it to
//! the minion's own tables.

use super::{StateSupport, Support};

pub const SUPPORT: Support = Support {
    states: STATES,
    common: StateSupport {
        name: "",
        honoured: "onlyif unless creates check_cmd retry failhard saltenv cwd env shell \
            prepend_path timeout success_retcodes cmd_opts_exclude reload_modules \
            reload_grains reload_pillar aggregate",
        refused: "parallel fire_event no_log runas runas_password umask provider onfail_stop",
    },
    functions: &include!("functions.in"),
};

const STATES: &[StateSupport] = &[
    StateSupport {
        name: "archive.extracted",
        honoured: "source source_hash source_hash_name source_hash_update skip_verify \
            skip_files_list_verify archive_format options list_options if_missing \
            overwrite force clean user group enforce_toplevel enforce_ownership_on \
            trim_output keep_source keep use_cmd_unzip use_etag",
        refused: "password clean_parent extract_perms signature source_hash_sig signed_by_any \
            signed_by_all keyring gnupghome sig_backend",
    },
    StateSupport {
        name: "cmd.run",
        honoured: "runas group clean_env umask stdin rstrip reset_system_locale success_stdout \
            success_stderr hide_output output_loglevel ignore_retcode redirect_stderr \
            stdin_raw_newlines stateful ignore_timeout bg",
        refused: "root password use_vt output_encoding encoded_cmd windows_codepage template",
    },
    StateSupport {
        name: "cmd.script",
        honoured: "source args runas group clean_env umask stdin rstrip reset_system_locale \
            success_stdout success_stderr hide_output output_loglevel ignore_retcode \
            redirect_stderr stdin_raw_newlines stateful ignore_timeout",
        refused: "root password use_vt output_encoding encoded_cmd windows_codepage bg",
    },
    StateSupport {
        name: "cmd.wait",
        honoured: "runas group clean_env umask stdin rstrip reset_system_locale success_stdout \
            success_stderr hide_output output_loglevel ignore_retcode redirect_stderr \
            stdin_raw_newlines stateful ignore_timeout bg",
        refused: "root password use_vt output_encoding encoded_cmd windows_codepage template",
    },
    StateSupport {
        name: "cmd.wait_script",
        honoured: "source args runas group clean_env umask stdin rstrip reset_system_locale \
            success_stdout success_stderr hide_output output_loglevel ignore_retcode \
            redirect_stderr stdin_raw_newlines stateful ignore_timeout",
        refused: "root password use_vt output_encoding encoded_cmd windows_codepage bg",
    },
    StateSupport {
        name: "cron.present",
        honoured: "user minute hour daymonth month dayweek special comment commented identifier",
        refused: "",
    },
    StateSupport { name: "file.absent", honoured: "", refused: "" },
    StateSupport {
        name: "file.append",
        honoured: "text source sources source_hash source_hashes makedirs ignore_whitespace \
            show_changes",
        refused: "",
    },
    StateSupport {
        name: "file.copy",
        honoured: "source force makedirs preserve user group mode dir_mode subdir",
        refused: "",
    },
    StateSupport {
        name: "file.directory",
        honoured: "user group mode dir_mode file_mode makedirs recurse max_depth clean \
            exclude_pat follow_symlinks force backupname children_only",
        refused: "allow_symlink win_owner win_perms win_deny_perms win_inheritance \
            win_perms_reset",
    },
    StateSupport { name: "file.exists", honoured: "", refused: "" },
    StateSupport {
        name: "file.managed",
        honoured: "source source_hash source_hash_name skip_verify contents contents_newline \
            allow_empty encoding user group mode makedirs dir_mode replace create \
            follow_symlinks show_changes show_diff tmp_dir tmp_ext keep_source use_etag",
        refused: "attrs backup selinux encoding_errors verify_ssl ignore_ordering \
            ignore_whitespace ignore_comment_characters new_file_diff win_owner \
            win_perms win_deny_perms win_inheritance win_perms_reset signature \
            source_hash_sig signed_by_any signed_by_all keyring gnupghome sig_backend",
    },
    StateSupport { name: "file.missing", honoured: "", refused: "" },
    StateSupport {
        name: "file.prepend",
        honoured: "text source sources source_hash source_hashes makedirs show_changes",
        refused: "header",
    },
    StateSupport {
        name: "file.recurse",
        honoured: "source user group dir_mode file_mode clean replace include_empty include_pat \
            exclude_pat maxdepth makedirs show_changes keep_source",
        refused: "sym_mode backup keep_symlinks force_symlinks merge win_owner win_perms \
            win_deny_perms win_inheritance win_perms_reset",
    },
    StateSupport { name: "file.rename", honoured: "source force makedirs", refused: "" },
    StateSupport {
        name: "file.replace",
        honoured: "pattern repl count flags append_if_not_found prepend_if_not_found \
            not_found_content backup show_changes ignore_if_missing backslash_literal \
            encoding bufsize",
        refused: "",
    },
    StateSupport {
        name: "file.shortcut",
        honoured: "target arguments working_dir description icon_location force backupname \
            makedirs",
        refused: "user",
    },
    StateSupport {
        name: "file.symlink",
        honoured: "target force backupname makedirs user group mode atomic \
            inherit_user_and_group follow_symlinks disallow_copy_and_unlink",
        refused: "win_owner win_perms win_deny_perms win_inheritance win_perms_reset",
    },
    StateSupport {
        name: "group.present",
        honoured: "gid system members addusers delusers non_unique",
        refused: "local",
    },
    StateSupport { name: "module.run", honoured: "*", refused: "returner" },
    StateSupport { name: "module.wait", honoured: "*", refused: "returner" },
    StateSupport {
        name: "pkg.installed",
        honoured: "pkgs sources version refresh hold install_recommends install_flags \
            skip_suggestions cache_valid_time",
        refused: "fromrepo skip_verify normalize ignore_epoch allow_updates pkg_verify \
            reinstall update_holds only_upgrade resolve_capabilities enablerepo \
            disablerepo",
    },
    StateSupport {
        name: "pkg.latest",
        honoured: "pkgs refresh install_recommends cache_valid_time",
        refused: "fromrepo skip_verify only_upgrade sources resolve_capabilities enablerepo \
            disablerepo",
    },
    StateSupport {
        name: "pkg.purged",
        honoured: "pkgs version",
        refused: "normalize ignore_epoch",
    },
    StateSupport {
        name: "pkg.removed",
        honoured: "pkgs version",
        refused: "normalize ignore_epoch",
    },
    StateSupport {
        name: "pkgrepo.managed",
        honoured: "file dist comps architectures signedby disabled enabled key_url key_text \
            clean_file refresh refresh_db humanname aptkey gpgcheck",
        refused: "ppa ppa_auth copr keyid keyserver consolidate baseurl mirrorlist comments",
    },
    StateSupport { name: "reg.absent", honoured: "vname use_32bit_registry", refused: "" },
    StateSupport {
        name: "reg.present",
        honoured: "vname vdata vtype use_32bit_registry",
        refused: "win_owner win_perms win_deny_perms win_inheritance win_perms_reset",
    },
    StateSupport {
        name: "service.dead",
        honoured: "enable init_delay",
        refused: "sig unmask unmask_runtime no_block full_restart",
    },
    StateSupport {
        name: "service.disabled",
        honoured: "",
        refused: "sig unmask unmask_runtime no_block full_restart",
    },
    StateSupport {
        name: "service.enabled",
        honoured: "",
        refused: "sig unmask unmask_runtime no_block full_restart",
    },
    StateSupport {
        name: "service.running",
        honoured: "enable reload force init_delay",
        refused: "sig unmask unmask_runtime no_block full_restart",
    },
    StateSupport { name: "sysctl.present", honoured: "value config", refused: "" },
    StateSupport {
        name: "test.configurable_test_state",
        honoured: "changes result comment warnings allow_test_mode_failure",
        refused: "",
    },
    StateSupport { name: "test.fail_with_changes", honoured: "*", refused: "" },
    StateSupport { name: "test.fail_without_changes", honoured: "*", refused: "" },
    StateSupport { name: "test.nop", honoured: "*", refused: "" },
    StateSupport { name: "test.show_notification", honoured: "text", refused: "" },
    StateSupport { name: "test.succeed_with_changes", honoured: "*", refused: "" },
    StateSupport { name: "test.succeed_without_changes", honoured: "*", refused: "" },
    StateSupport {
        name: "user.present",
        honoured: "uid gid usergroup groups optional_groups remove_groups home createhome \
            persist_home shell system unique fullname roomnumber workphone homephone \
            other password enforce_password empty_password allow_uid_change \
            allow_gid_change",
        refused: "hash_password password_lock loginclass date mindays maxdays inactdays \
            warndays expire nologinit local win_homedrive win_profile win_logonscript \
            win_description",
    },
];
