"""The five parts: parameters, packed players and likelihood kernels."""
