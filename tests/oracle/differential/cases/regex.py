"""Regular expressions, through the filters that show what they match."""

COUNT = 400

ATOMS = r"a a b b c . [ab] [^a] [a-é] \w \W \s \d é É K \n ^ $ \b \B \Z \1".split()
GROUPS = "( ( ( (?: (?: (?= (?! (?<= (?> (?i:".split()
REPEATS = "* + ? {2} {0,2} {1,3} {2,}".split()


def _atom(random, depth):
    if depth and random.random() < 0.45:
        return f"{random.choice(GROUPS)}{_alternatives(random, depth - 1)})"
    return random.choice(ATOMS)


def _repeated(random, depth):
    atom = _atom(random, depth)
    if random.random() < 0.65 or atom in r"^ $ \b \B \Z".split():
        return atom
    return atom + random.choice(REPEATS) + random.choice(["", "", "?", "+"])


def _alternatives(random, depth):
    lengths = [random.randint(0, 3) for _ in range(random.choice([1, 1, 2, 3]))]
    return "|".join("".join(_repeated(random, depth) for _ in range(it)) for it in lengths)


def template(random):
    pattern = random.choice(["", "", "(?m)", "(?s)", "(?i)", "(?a)"]) + _alternatives(random, 2)
    texts = [
        "".join(random.choices("aaabbc \né1Ék\u212a", k=random.randint(0, 8))) for _ in range(9)
    ]
    shown = f"text | regex_replace({pattern!r}, '<\\\\g<0>>'), text | regex_search({pattern!r})"
    return f"{{% for text in {texts!r} %}}{{{{ ({shown}) }}}}\n{{% endfor %}}"
