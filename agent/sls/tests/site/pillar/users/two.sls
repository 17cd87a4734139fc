users: {ann: {uid: 1, home: /home/ann}, bob: {uid: 1001}}
