# Collects and pretrains once, post-trains three times, and tests each policy under two conditions.
name: beta1-sweep
task: contour
sweep:
  posttrain.beta1: [0, 1, 3]
evaluation:
  conditions:
    - {name: nominal}
    - {name: part 1 mm higher, part_height_mm: 1}
