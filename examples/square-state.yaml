# Square Assembly, with the true state in place of images.
name: square-state
task: square
scene: {observe: true-state}
seeds: [22, 32, 42]
