# Written by agent.configure, format 1. It wins over the other settings.
id: '0777'
master:
- '[::1]:4507'
- skosh.example.com
