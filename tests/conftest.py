from hypothesis import settings

# Seeded, and with no deadline because a first call may compile kernels.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
