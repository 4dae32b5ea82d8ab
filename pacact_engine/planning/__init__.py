"""From a spec to its jobs: their graph, their ids, their cost and their memory."""
