parent: test.nop
