include: [.two]
users: {ann: {uid: 1000}}
