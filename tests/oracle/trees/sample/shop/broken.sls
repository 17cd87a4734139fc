{{ pillar.absent.name }}:
  test.nop: []
