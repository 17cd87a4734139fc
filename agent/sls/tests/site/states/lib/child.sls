include: ['.']
