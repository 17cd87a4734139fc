greet:
  local.state.apply:
    - tgt: {{ data.id }}
    - args:
      - mods: started
      - queue: True
