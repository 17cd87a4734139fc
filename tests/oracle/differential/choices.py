"""Picks a state's arguments, and reads them back from a case."""


def some(random, chance, **choices):
    """Gives each argument one of its values, with this chance."""
    return {
        key: random.choice(values) for key, values in choices.items() if random.random() < chance
    }


def arguments_of(difference):
    """The arguments of a case's last state. A case that is text has none."""
    if isinstance(difference.case.states, str):
        return {}
    *_, declaration = difference.case.states.values()
    [listed] = declaration.values()
    return {key: value for argument in listed for key, value in argument.items()}
