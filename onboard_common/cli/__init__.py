"""The parts that the `dare` and `nao-detector` commands share."""
