"""The generators, one for each state or kind of template."""
