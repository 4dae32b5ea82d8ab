# robosuite's Square, from images. First run: pacact task install robosuite
name: robosuite-square
task: robosuite-square
methods: [act, pac-act-plus]
