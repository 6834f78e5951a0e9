"""What all detectors share: the result type, box geometry, heat-map decoding and tracking."""
