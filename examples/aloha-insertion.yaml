# ALOHA's peg insertion, from images. First run: pacact task install aloha
name: aloha-insertion
task: aloha-insertion
methods: [act, pac-act-plus]
