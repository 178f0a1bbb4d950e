"""A module for each file format, and one for each library that several of them share."""
