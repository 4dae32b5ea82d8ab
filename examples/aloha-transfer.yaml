# ALOHA's cube transfer, from images. First run: pacact task install aloha
name: aloha-transfer
task: aloha-transfer
methods: [act, pac-act-plus]
