# The paper's four ablations, and step-wise PPO, all from one ACT and with one budget.
name: ablations
task: contour
evaluation: {first_seed: 6000000}
pretrain: {updates: 2500, validations: 2}
methods:
  - act
  - pac-act
  - {method: pac-act, label: critic keeps decoder, overrides: {posttrain: {critic_keeps_decoder: true}}}
  - {method: pac-act, label: actor samples latent, overrides: {posttrain: {actor_samples_latent: true}}}
  - {method: pac-act, label: sparse, overrides: {reward: {sparse: true}}}
  - {method: pac-act, label: sparse without beta1, overrides: {reward: {sparse: true}, posttrain: {beta1: 0}}}
  - step-ppo
