password: only for servers
