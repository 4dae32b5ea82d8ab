name: paper-table
task: contour
evaluation: {first_seed: 6000000}
seeds: [22, 32, 42]
methods: [act, pac-act, pac-act-plus, diffusion, fact]
