"""Renders checked-out state trees with Salt and with Skosh, and counts the files that would run.

`layout` finds a checkout's states and pillar, `products` renders them, and `verdicts` judges each
file. No state of a tree is applied, but its templates may run commands. So they are rendered on a
private machine whose root is read-only, and whose only network is loopback.
"""
