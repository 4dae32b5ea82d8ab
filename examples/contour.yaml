# Contour: ACT, its best fixed speed-up, PAC-ACT and PAC-ACT+.
name: contour
task: contour
methods: [act, act-fast, pac-act, pac-act-plus]
seeds: [22, 32, 42]
