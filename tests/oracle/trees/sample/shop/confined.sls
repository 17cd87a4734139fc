{# Each product would report something else if the root could be written. #}
confined:
  test.nop:
    - name: {{ salt['cmd.shell']('mktemp -p /etc 2>/dev/null || echo read-only') }}
