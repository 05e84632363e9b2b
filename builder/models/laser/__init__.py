"""The LASER2 and LASER3 sentence encoders, loaded from Meta's checkpoints."""
