"""The diver pipeline on real frames, on spliced and rendered dives, and in a closed loop."""
