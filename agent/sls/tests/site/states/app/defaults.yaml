package: till
service: till
directory: {{ tpldir }}
limits: {files: 64, tasks: 8}
plugins: [scanner]
