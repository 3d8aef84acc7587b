"""The default method: several rankings make a shortlist and seed a memetic search within it."""
