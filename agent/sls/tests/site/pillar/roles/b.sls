role: b
