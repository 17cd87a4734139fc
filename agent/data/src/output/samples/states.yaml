till-1:
  cmd_|-restart_|-service till restart_|-run:
    {__run_num__: 1, result: false, comment: "It failed\nbadly", changes: {retcode: 1}, start_time: '04:00:01.5', duration: 1200.25}
  file_|-/etc/motd_|-/etc/motd_|-managed:
    __run_num__: 0
    result: true
    comment: File updated
    changes: {diff: "-old\n+new"}
    start_time: '04:00:00.1'
    duration: 3.5
    warnings: ["'dirmode' is not an argument that this well-known state takes, so it has been passed over"]
  test_|-later_|-later_|-nop: {__run_num__: 2, result: ~, comment: Would run, changes: {}}
till-2: ["No matching sls found for 'till' in env 'base'"]
till-3: Minion did not return. [Not connected]
till-4: {os: Debian, site: {rack: 4}}
