"""Running a function once on placeholders, and repeating what it did."""
