app: {port: 8080, hosts: [c]}
