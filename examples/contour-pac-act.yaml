# The paper's two methods on Contour.
name: contour-pac-act
task: contour
methods: [act, pac-act]
seeds: [22, 32, 42]
evaluation: {first_seed: 2000000}
