role: a
