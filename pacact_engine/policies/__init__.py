"""ACT, the actor and critic made from it, and their checkpoints."""
