#!jinja|json
{"part-a": {"test.nop": [{"n": {{ 1 + 1 }} }]}}
