name: paper-table
task: contour
seeds: [22, 32, 42]
methods: [act, pac-act, pac-act-plus, diffusion, fact]
