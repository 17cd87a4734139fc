"""Two suites in which a real Salt judges Skosh. `cargo xtask test` installs what they need.

`salt_tests` runs Salt's own tests on Skosh, and `differential` runs generated cases on both. They
share `sandbox`, a private machine that states may change, and `fleet`, Skosh's programs on it.
"""
