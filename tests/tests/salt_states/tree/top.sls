base:
  all:
    - match: nodegroup
    - system
  'I@shop:name:North and G@kernel:Linux':
    - file
    - command
    - requisite
