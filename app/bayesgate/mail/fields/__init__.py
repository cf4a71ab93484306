"""Write the fields of a reading: the steps of the second kernel that are not about HTML."""
