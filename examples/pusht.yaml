# PushT, from images. First run: pacact task install pusht
name: pusht
task: pusht
methods: [act, pac-act-plus]
seeds: [0, 1, 2]
