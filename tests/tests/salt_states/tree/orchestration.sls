apply:
  salt.state:
    - tgt: real,bridged
    - tgt_type: list
    - sls: [started]
    - pillar: {shop: {name: South}}
check:
  salt.function:
    - name: cmd.run
    - tgt: '*'
    - arg: [grep -q South /media/started]
    - require: [apply]
stop at a failure:
  salt.state:
    - tgt: '*'
    - sls: [failhard]
    - require: [check]
