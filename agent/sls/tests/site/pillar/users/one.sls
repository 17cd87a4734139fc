cat: {shell: {{ shell }}}
