"""Skeletons for images and volumes of any number of axes: splines, components, distances and regions."""
