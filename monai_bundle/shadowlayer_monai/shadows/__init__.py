"""Shadow estimation after Yasutomi et al., Applied Sciences 11:1127 (2021). Equation numbers are theirs."""
