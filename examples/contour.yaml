# ACT, then PAC-ACT, on Contour, for three training seeds. Minutes for each seed on two cores.
name: contour-quick
task: contour
preset: quick
methods: [act, pac-act]
seeds: [22, 32, 42]
