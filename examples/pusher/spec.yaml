task: pusher
seeds: [22, 32, 42]
methods: [act, pac-act]
