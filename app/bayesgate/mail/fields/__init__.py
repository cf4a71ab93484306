"""Write the fields of a reading: the steps of the kernel that assembles it."""
