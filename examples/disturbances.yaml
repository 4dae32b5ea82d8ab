# Success and force under each disturbance, on the same episodes.
name: disturbances
task: contour
evaluation:
  protocols: [completion]
  conditions:
    - {name: nominal}
    - {name: position 30 mm, position_range_mm: 30}
    - {name: part 1 mm higher, part_height_mm: 1}
    - {name: friction x3, friction_scale: 3}
    - {name: stiffness x4, stiffness_scale: 4}
    - {name: cameras moved, camera_shift_mm: 2, camera_turn_deg: 1}
    - {name: lighting x0.7, lighting_scale: 0.7}
    - {name: image noise 15, image_noise: 15}
    - {name: observations 2 steps late, observation_delay_steps: 2}
    - {name: actions 2 steps late, action_delay_steps: 2}
