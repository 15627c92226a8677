"""The avatar: one face, nobody's, drawn from controls and from nothing else."""
