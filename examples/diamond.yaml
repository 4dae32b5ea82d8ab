# Diamond: ACT, PAC-ACT and PAC-ACT+.
name: diamond
task: diamond
seeds: [22, 32, 42]
evaluation: {first_seed: 3000000}
