"""Runs Salt's own tests on Skosh. They come from Salt's source archive, in the tool cache.

Each file in `areas` names some of Salt's test files, and every test in them that does not pass:

    files = ["functional/states/file/test_copy.py"]

    [missing]
    "what the test needs" = ["test_copy.py::test_a", "test_copy.py::test_b[True]"]

A name without its brackets stands for all its variants. The tables are those of `area.KINDS`. A
test that fails and is not listed fails the suite, and so does a listed test that passes.
An area may also have `prepare`, which names a module whose `prepare()` sets up the machine.
"""
