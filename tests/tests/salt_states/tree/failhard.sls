fail-hard:
  test.fail_with_changes:
    - failhard: True
/media/never:
  file.managed:
    - contents: never
