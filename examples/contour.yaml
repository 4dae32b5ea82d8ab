# Contour: ACT, the two controls, PAC-ACT and PAC-ACT+. The last is tested under every disturbance in full.
name: contour
task: contour
seeds: [22, 32, 42]
evaluation: {first_seed: 6000000}
methods:
  - act
  - act-long
  - act-fast
  - pac-act
  - method: pac-act-plus
    overrides:
      evaluation:
        conditions:
          - {name: nominal}
          - {name: lighting x0.6, lighting_scale: 0.6}
          - {name: lighting x1.4, lighting_scale: 1.4}
          - {name: cameras moved 2 mm and 1 degree, camera_shift_mm: 2, camera_turn_deg: 1}
          - {name: position 30 mm, position_range_mm: 30}
          - {name: part 1 mm higher, part_height_mm: 1}
          - {name: part 1 mm lower, part_height_mm: -1}
          - {name: observations 2 steps late, observation_delay_steps: 2}
          - {name: actions 2 steps late, action_delay_steps: 2}
