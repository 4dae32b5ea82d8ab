# Diamond: ACT, PAC-ACT and PAC-ACT+.
name: diamond
task: diamond
seeds: [22, 32, 42]
