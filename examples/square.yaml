# Square Assembly from images. Threading the nut at 48 px takes longer training.
name: square
task: square
methods: [act, act-long, act-fast, pac-act, pac-act-plus]
seeds: [22, 32, 42]
evaluation: {first_seed: 6000000}
pretrain: {updates: 8000}
teaching: {steps: 600000, epochs: 3, validations: 3}
posttrain: {steps: 120000}
