# Square Assembly, with the true state in place of images.
name: square-state
task: square
scene: {observe: true-state}
methods: [act, act-long, act-fast, pac-act, pac-act-plus]
seeds: [22, 32, 42]
evaluation: {first_seed: 6000000}
