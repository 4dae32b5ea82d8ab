# Square Assembly from images. Finding the handle at 48 px takes longer training.
name: square
task: square
pretrain: {updates: 8000}
teaching: {steps: 500000, validations: 4}
