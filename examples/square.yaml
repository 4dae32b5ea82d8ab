# Square Assembly from images. Threading the nut at 48 px takes longer training.
name: square
task: square
pretrain: {updates: 8000}
teaching: {steps: 600000, epochs: 3, validations: 3}
plus: {budget_share: 1}
