"""A real Salt judges Skosh. `cargo xtask test` installs what that needs.

`salt_tests` runs Salt's own tests on Skosh, `differential` runs generated cases on both, and `trees`
renders other people's trees on both. They share `sandbox`, a private machine that states may
change, and `fleet`, Skosh's programs on it.
"""
