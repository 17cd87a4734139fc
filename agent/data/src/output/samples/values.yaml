till-2: "first line\n\nthird line, Köln"
till-1:
  numbers: [0, -5, 1.0, 1.5e-7, 1.0e+16, .inf]
  words: ['', 'no', '0644', '2026-01-02', "it's", 'a: b', ' lead', "tab\there", 😀]
  nests: [[1, [2]], {b: ~, a: true}, [], {}]
  ports: {80: web, 9: discard}
  mixed: {b: 1, 2: a}
  bytes: !!binary aGVsbG8=
  long: a sentence that runs on well past the eightieth column of the page, so that it has to be folded
till-3: true
