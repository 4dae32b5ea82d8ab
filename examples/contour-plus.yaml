# ACT and PAC-ACT+ on Contour at one seed, for timing.
name: contour-plus
task: contour
methods: [act, pac-act-plus]
