extended:
  test.succeed_without_changes: []
excluded:
  test.succeed_with_changes: []
