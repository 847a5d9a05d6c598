"""The genome: gene map, builds, chromosome arms, panels, and the normalization of calls."""
